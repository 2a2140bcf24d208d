/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A formula over counters that may have been logged: from its help text, or from a bundle file. */
#pragma once

#include "common/idset.h"
#include "config/bundle.h"
#include "event/formula.h"

/* An instance of a formula whose counters are by CPU. With no CPUs listed it sums them all. */
struct summed_instance {
    const char *name;
    struct idset cpus;
};

/* Its inputs have the counters' whole names. */
struct period_part {
    struct program program;
    double scale;
    LIST(struct summed_instance) instances; /* none if they are those of its counters */
};

struct period_formula {
    LIST(struct period_part) parts; /* none if the counters cannot give its value */
    const char *online;             /* the CPUs that must be online for it to hold, or NULL */
    const char *event;              /* its instance in perfevent.status.event, or NULL */
    double checksum;                /* which that has while it holds */
    const char *unit;               /* of a bundle file's ratio, or NULL */
};

/* A bundle's output NAME is logged as the counter PREFIX NAME SUFFIX. */
struct bundle_counters {
    const struct bundle *bundle;
    const struct bundle_variant *variant; /* may be NULL */
    const char *prefix, *suffix;
};

/* From the lines that collector/program_text.c writes. */
struct period_formula period_formula_parse(struct pool *pool, const char *lines);
struct period_formula period_formula_of_ratio(struct pool *pool,
                                              const struct bundle_counters *counters,
                                              const char *ratio);
/* Its increase a second. */
struct period_formula period_formula_of_counter(struct pool *pool, const char *counter);
