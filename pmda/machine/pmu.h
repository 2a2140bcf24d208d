/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One source of events, with its formats and aliases. */
#pragma once

#include "machine/format.h"
#include "machine/sysfs.h"
#include "machine/uncore.h"

enum {
    /* The kernel allows 2,045, but then fetching one metric would pay for reading all of them. */
    GROUP_MAX = 256,
    /* hv_24x7 accepts more, and then fails every read or drops the results past one page. */
    HYPERVISOR_GROUP_MAX = 64,
};

/* The files of one of a PMU's directories, listed on first use. */
struct name_index {
    bool listed;
    text_list names;
    struct table exact, folded;
};

/* It lasts as long as the machine, even if it leaves sysfs. */
struct pmu {
    unsigned id;
    const char *name;
    const char *path;
    bool present; /* in sysfs now; a stand-in for a bare type is not */
    int error;    /* errno from reading which CPUs it serves */
    uint32_t type;

    bool core;      /* counts a CPU's own work on that CPU's counters */
    bool unlimited; /* has no counters to run out of */
    bool any_cpu;   /* gives the same machine-wide counts on any CPU */
    unsigned group_max;
    unsigned rotation_ms;

    bool cpus_known; /* the next two have been found out at least once */
    bool has_cpus, has_cpumask;
    const char *cpu_list;           /* the last good text of either file */
    struct idset cpus;              /* if has_cpus */
    uncore_instance_list instances; /* if has_cpumask */

    struct sysfs_cache *cache;
    struct name_index aliases, formats;
};

/* Sets what follows from the name and the type. */
void pmu_classify(struct pmu *pmu);
bool pmu_is_software(const struct pmu *pmu);
/* N of a box named FAMILY_N, or -1. */
int pmu_box(const struct pmu *pmu);

const char *pmu_file(struct pmu *pmu, const char *path_format, ...) PRINTF_LIKE(2);
const text_list *pmu_aliases(struct pmu *pmu);
const text_list *pmu_formats(struct pmu *pmu);
/* These give the PMU's own spelling, or NULL. An exact match wins over one that is only alike. */
const char *pmu_alias(struct pmu *pmu, const char *name);
const char *pmu_term(struct pmu *pmu, const char *name);

/* False if there is no such term, or its file makes no sense. */
bool pmu_format(struct pmu *pmu, const char *term, struct format *format);
/* 0 if the alias has no .scale file, NAN if the file is unusable. */
double pmu_alias_scale(struct pmu *pmu, const char *alias);
/* A one-line description from the firmware's catalogue, or NULL. */
const char *pmu_alias_summary(struct pmu *pmu, const char *alias);
