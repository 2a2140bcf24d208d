/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What sysfs does not say about a PMU. Only quirks.c knows a PMU by its name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In perf's syntax this means every core PMU, also where none has that name. */
#define CORE_PMU_NAME "cpu"
/* perf lets this be left off a PMU's name. */
#define OPTIONAL_PMU_PREFIX "uncore_"
#define RAPL_PMU_NAME "power"
#define SOFTWARE_PMU_NAME "software"
/* Came into Intel's uncore driver together with the fault of PMU_MAY_BE_LINK_0. */
#define LINK_0_FAULT_SYMBOL "uncore_find_add_unit"

enum pmu_flag {
    /* Counts a CPU's own work, on that CPU's counters. */
    PMU_CORE = 1 << 0,
    /* Counts for a package or more, even where sysfs gives no cpumask. */
    PMU_UNCORE = 1 << 1,
    /* Has no counters to run out of. */
    PMU_UNLIMITED = 1 << 2,
    /* The kernel's software, tracepoint or breakpoint type. */
    PMU_KERNEL_TYPE = 1 << 3,
    /* Counts perf's generic software events, such as context-switches. */
    PMU_SOFTWARE_EVENTS = 1 << 4,
    /* Its events may join a group of any other PMU. */
    PMU_JOINS_ANY_GROUP = 1 << 5,
    /* Gives the same machine-wide counts on any CPU. */
    PMU_ANY_CPU = 1 << 6,
    /* POWER's hypervisor keeps the counters, and grants the right to read them. */
    PMU_HYPERVISOR = 1 << 7,
    /* A failed read returns a raw count of 0 and no error. */
    PMU_ZERO_ON_FAILURE = 1 << 8,
    /* Before Linux 6.6, refuses its type in the upper half of a generic event's config. */
    PMU_NO_EXTENDED_TYPE = 1 << 9,
    /* Intel's slots counter, which leads the topdown pseudo events. */
    PMU_SLOTS = 1 << 10,
    /* Ice Lake opens the level 2 topdown codes without an error, and counts something else. */
    PMU_TOPDOWN_LEVEL_1 = 1 << 11,
    PMU_TOPDOWN_LEVEL_2 = 1 << 12,
    /* Which events have a fixed counter; see event/counter_class.c. */
    PMU_FIXED_INTEL_CORE = 1 << 13,
    PMU_FIXED_INTEL_UNCORE = 1 << 14,
    PMU_FIXED_ARM = 1 << 15,
    PMU_FIXED_POWER = 1 << 16,
    /* The NMI watchdog, where it is on, keeps a pinned cycles event on it. */
    PMU_WATCHDOG = 1 << 17,
    /* Its 48-bit counters stop at the top, and only a new event clears one. */
    PMU_SATURATES = 1 << 18,
    /* A read from another die of the package gets that die's register. */
    PMU_READS_OWN_DIE = 1 << 19,
    /* Counts for a whole package, though some kernels list each die in its cpumask. */
    PMU_PACKAGE_SCOPE = 1 << 20,
    /* One member without a result fails the read of its whole group. */
    PMU_MEMBER_FAILS_GROUP = 1 << 21,
    /* Each CPU of its cpumask counts for one core, and not for a package. */
    PMU_CORE_SCOPE = 1 << 22,
    /* Ice Lake to Granite Rapids, whose slots counter a hypervisor may withhold. */
    PMU_MODEL_HAS_SLOTS = 1 << 23,
    PMU_AMD_UNCORE = 1 << 24,
    /* A generic hardware event has the code of the alias of its name. */
    PMU_GENERIC_ALIASES = 1 << 25,
    PMU_IGNORES_EXCLUDE_HV = 1 << 26,
    /* See driver_faults.c for these two. */
    PMU_MAY_BE_LINK_0 = 1 << 27,
    PMU_CLEARED_BY_OPEN = 1 << 28,
};

struct pmu;

/* Sets the PMU's flags, and the fields that follow them. `model` is the topology's. */
void quirks_apply(struct pmu *pmu, const char *model);
/* The PMU that always has this perf_event_attr type, or NULL. */
const char *quirks_name_of_type(uint32_t type);
/* The PMUs that a table's Unit, in lower case, stands for. NULL for the core. */
const char *quirks_pmu_of_unit(const char *unit);
/* Whether it is the name of a PMU that some machine has, so not of an event. */
bool quirks_know_pmu(const char *name);
