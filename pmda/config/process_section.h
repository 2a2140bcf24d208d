/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The [processes] section, and what is counted for a client that asks for every process. */
#pragma once

#include "config/cgroup_section.h"

enum {
    PROCESSES_MAX = 4096
};

struct process_section {
    /* These have one section each, or none. Their events, formulas and linger are as a cgroup's. */
    cgroup_section_list configured, on_demand;
    text_list commands; /* shell patterns; with none, every command matches */
    uint64_t top;       /* 0 if it is not given */
    bool threads;
};

void process_section_open(struct process_section *processes, struct problems *problems,
                          struct origin origin);
void process_section_set(struct process_section *processes, struct bundle_path *bundle_path,
                         struct origin origin, const char *key, char *value);
/* Reports a section that counts nothing, and prepares `on_demand`, which is left empty. */
void process_section_finish(struct process_section *processes, const cgroup_section_list *cgroups,
                            struct bundle_path *bundle_path, struct origin file);

/* Shows or hides the one section of `on_demand`. */
static inline void process_section_demand(struct process_section *processes, bool is_demanded)
{
    processes->on_demand.count = is_demanded ? 1 : 0;
}
