/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Make-believe PMUs for a guest that has none. The drivers only say what fits and how fast it
 * counts. Scheduling, rotation, group reads and hotplug are the kernel's own.
 */
#ifndef LAB_H
#define LAB_H

#include <linux/perf_event.h>

#define COUNTERS_MAX 64

enum scope {
    SCOPE_EVERY_CPU,
    SCOPE_BIG_CPUS,    /* the lower half of the CPUs */
    SCOPE_LITTLE_CPUS, /* the upper half */
    SCOPE_SOCKET,
    SCOPE_MACHINE,
};

struct unit;

struct driver {
    const char *name;
    int boxes; /* 0 for a single PMU with no number in its name */
    enum scope scope;
    const struct attribute_group *const *directories;
    /* Checks an event, and sets its rate and its counters. */
    int (*decode)(struct unit *unit, struct perf_event *event);
    /* Fills in the callbacks that count. */
    void (*equip)(struct pmu *pmu);
};

/* The events that hold a PMU's counters on one CPU. */
struct bank {
    int used;
    struct perf_event *events[COUNTERS_MAX];
};

/* One registered PMU. */
struct unit {
    struct pmu pmu;
    const struct driver *driver;
    int box;
    struct cpumask cpus;
    struct bank __percpu *banks;
    const struct attribute_group *directories[8];
    char name[32];
    struct list_head link;
};

#define unit_of(base) container_of(base, struct unit, pmu)
/* Counts in four microseconds. */
#define event_rate(event) ((event)->hw.config_base)
/* A bit for each counter that can serve the event, or 0 if it needs none. */
#define event_counters(event) ((event)->hw.event_base)

extern const struct driver core_driver, big_core_driver, little_core_driver;
extern const struct driver imc_driver, imc_free_driver, iio_driver, upi_driver, rapl_driver;
extern const struct driver hv_24x7_driver, hv_gpci_driver;

/* unit.c */
int units_start(const struct driver *const *drivers);
void units_stop(void);

/* counters.c */
bool counters_fit_group(struct perf_event *event);
void counters_equip(struct pmu *pmu);

/* rate.c */
unsigned rate_weight(u64 config, u64 config1);
void rate_set(struct perf_event *event, unsigned weight, unsigned place);
u64 rate_count(const struct perf_event *event, u64 nanoseconds);
void rate_advance(struct perf_event *event, u64 raw);

/* tally.c */
enum tally {
    TALLY_OPENS,
    TALLY_READS,
    TALLY_HELD,
    TALLY_CALLS,
    TALLIES
};
int tally_start(void);
void tally_stop(void);
void tally_add(enum tally tally, int cpu, int amount);

#endif
