/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One source of events, with its formats and aliases. */
#pragma once

#include "machine/alias.h"
#include "machine/format.h"
#include "machine/quirks.h"
#include "machine/uncore.h"

/* The kernel allows 2,045, but then fetching one metric would pay for reading all of them. */
enum {
    GROUP_MAX = 256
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
    bool present; /* in sysfs now; false also for a placeholder made for a bare type */
    int error;    /* errno from reading which CPUs it serves */
    uint32_t type;

    unsigned flags;           /* enum pmu_flag */
    unsigned group_max;       /* the most events in one group */
    unsigned read_interval_s; /* the longest time between reads, or 0 for no limit */
    uint64_t unprobed;        /* a bit for each config that is listed even where it is stuck at 0 */
    unsigned rotation_ms;     /* perf_event_mux_interval_ms */
    const char *fault; /* NULL, or why its driver's counts would be wrong, as "cause; cure" */
    const char *system_id_path; /* of a file that changes when the partition migrates, or NULL */
    bool needs_stopwatch;       /* in each of a cgroup's groups; see monitor/stopwatch.h */

    bool cpus_known; /* the next two have been read at least once */
    bool has_cpus, has_cpumask;
    bool cpumask_is_implied;  /* sysfs has no such file, but the PMU counts for the whole machine */
    bool has_had_a_cpu;       /* a core type can be listed although all its cores are disabled */
    bool several_per_package; /* two of its instances are in one package */
    const char *cpu_list;     /* the last good text of either file */
    struct idset cpus;        /* if has_cpus */
    uncore_instance_list instances; /* if has_cpumask */

    struct sysfs_cache *cache; /* holds all that follows, until the next reload */
    struct name_index alias_index, format_index;
    struct table aliases;               /* those read so far, by name */
    LIST(struct alias *) sysfs_aliases; /* those of them that came from sysfs */
};

static inline bool pmu_has(const struct pmu *pmu, enum pmu_flag flag)
{
    return pmu->flags & flag;
}

/*
 * The kernel reads a group where the reader runs, if that is in the right package and every member
 * allows it. A software event does not, so with one in the group the read goes to the right die.
 */
static inline bool pmu_needs_software_sibling(const struct pmu *pmu)
{
    return pmu_has(pmu, PMU_READS_OWN_DIE) && pmu->several_per_package;
}

/* N of a box named FAMILY_N, or -1. */
int pmu_box(const struct pmu *pmu);
/* The text of a file in the PMU's directory, or NULL. */
const char *pmu_file(struct pmu *pmu, const char *path_format, ...) PRINTF_LIKE(2);
/* Call it when the cache has been cleared. */
void pmu_forget_cached(struct pmu *pmu);
/* Brings the aliases that have been read up to date, in place. */
void pmu_reread_aliases(struct pmu *pmu);

/* In the look-ups below, an exact match wins over one that differs in case or in '-' and '_'. */

const text_list *pmu_alias_names(struct pmu *pmu);
bool pmu_has_alias(struct pmu *pmu, const char *name);
/* NULL if there is none. */
const struct alias *pmu_alias(struct pmu *pmu, const char *name);

const text_list *pmu_term_names(struct pmu *pmu);
/* The PMU's own spelling of the term, or NULL. */
const char *pmu_term(struct pmu *pmu, const char *name);
/* False if there is no such term, or its file makes no sense. */
bool pmu_format(struct pmu *pmu, const char *term, struct format *format);
