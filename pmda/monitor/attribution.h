/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the monitor's user sets for the BPF method, and may ask of it. */
#pragma once

#include "monitor/bpf.h"
#include "plan/plan.h"

struct attribution {
    /* The caller sets these before a plan. */
    unsigned cpus;       /* one more than the highest that can come online */
    double allowed_cpus; /* as in struct overhead */
    uint64_t choice_id;  /* changes when the config chooses other cgroups */

    struct loaded_program *program; /* NULL while nothing is attributed */
    int error;                      /* errno, if the program could not be loaded or run */
    uint32_t cgroup_slots, task_slots;
    uint64_t overflows;      /* how often a cgroup could not be counted by itself */
    bool has_overflowed;     /* since the program was loaded, or the config */
    uint64_t task_overflows; /* these two are the same for tasks */
    bool has_overflowed_tasks;
    bool is_shedding;
    /* These two include the programs that have been replaced. */
    uint64_t spent_ns, skipped_switches;
};

/* The events that are shed, dearest first. */
text_list attribution_shed_events(const struct attribution *attribution, struct pool *pool);
