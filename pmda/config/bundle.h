/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bundle files, parsed: named outputs, and a variant per platform that says how to count them. */
#pragma once

#include "config/alternatives.h"
#include "config/definition.h"

enum unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_NANOSECONDS,
    UNIT_JOULES
};

struct bundle_output {
    const char *name, *help;
    enum unit unit;
};

/* "read = ...", or "hwcounters.NAME = ..." */
struct bundle_definition {
    struct origin origin;
    const char *name;
    bool hwcounter;
    struct alternatives alternatives;
};

/* How instances are named: "iMC{socket}/{box}". */
struct instance_template {
    const char *text;
    text_list stacks; /* the values of {stack} */
};

struct bundle_variant {
    struct origin origin;
    const char *name;
    text_list models;
    entry_list needs, lacks; /* "needs = A !B": what the machine must have, and must not */
    struct instance_template instances;
    LIST(struct bundle_definition *) definitions;
    struct definitions ratios; /* "ratios.NAME = ...", in place of the bundle's own formulas */
    bool uses_tables;          /* "tables = yes", whatever [bundle] says */
    bool is_ungrouped;         /* "group = no": its events form no weak groups */
    bool broken;               /* one of its lines was unusable */
};

struct bundle {
    const char *name, *about;
    bool without_tables;   /* "tables = no": its names are never looked up in the vendors' tables */
    bool never_zero;       /* an event of it that stays at 0 is dead */
    text_list may_be_zero; /* the events that are excepted from that, as its terms write them */
    LIST(struct bundle_output) outputs;
    struct definitions ratios;
    LIST(struct bundle_variant *) variants;
};

struct bundle *bundle_load(struct problems *problems, const char *name, const char *path);
const struct bundle_output *bundle_output(const struct bundle *bundle, const char *name);
struct bundle_definition *bundle_definition(const struct bundle_variant *variant, const char *name,
                                            bool hwcounter);
