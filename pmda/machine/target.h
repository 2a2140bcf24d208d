/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whose work an event counts, and every way in which the kinds of target differ. */
#pragma once

#include "config/cgroup_section.h"
#include "machine/pmu.h"

enum target_kind {
    TARGET_SYSTEM,
    TARGET_CGROUP,
    TARGET_PROCESS, /* those that [processes] chooses */
    TARGET_TASK,    /* every process, and perhaps every thread, while a client asks for them */
    TARGET_KINDS
};

struct target {
    enum target_kind kind;
    const char *name;     /* for a cgroup, its path from the root of the hierarchy */
    const char *path;     /* the directory that perf_event_open is given, or NULL */
    uint64_t id;          /* 0 for the system; a cgroup that is made again gets a new one */
    section_set sections; /* that choose it; all for the system */
    int instance_id;      /* of its row */
};

typedef LIST(struct target) target_list;

#define ALL_SECTIONS (~(section_set)0)

extern const struct target system_target;

struct target_rules {
    /* Begins the names of its outputs. */
    const char *name_prefix;
    /* Of its rows' instance domain. The state file refers to it, so it must not change. */
    const char *indom_key;
    /* Each target is one instance, summed over the CPUs. Otherwise each CPU is. */
    bool is_instance;
    /*
     * Its events are enabled on a CPU only while one of its tasks runs there. A time_enabled that
     * stands still is then no sign of hotplug, and an event that has never run has truly counted 0.
     */
    bool intermittent;
    /* It can be removed just as its events are being opened, which gives ENODEV. */
    bool removable;
    /* What to try after EACCES or ENOENT from perf_event_open, or NULL for nothing special. */
    const char *eacces_cure, *enoent_cure;
};

const struct target_rules *target_rules(enum target_kind kind);

static inline bool target_needs_bpf(enum target_kind kind)
{
    return kind == TARGET_PROCESS || kind == TARGET_TASK;
}

/* NULL if the PMU can count for such a target, else "cause; cure". */
const char *target_check_pmu(struct pool *pool, enum target_kind kind, const struct pmu *pmu);
/* How many of the targets can be running on one CPU at once. */
unsigned targets_running_at_once(const target_list *targets);
