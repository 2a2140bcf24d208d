/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What perfevent.status says, read from the current context. */
#pragma once

#include <stdint.h>

#include "tools/pcp-perfevent/commands.h"

struct event_status {
    const char *name, *state, *reason;
    double duty_cycle; /* that is expected, or NAN */
    bool is_skipped;   /* optional, and refused */
};

struct problem_status {
    const char *severity, *text;
};

struct state_count {
    const char *state; /* "skipped" stands for optional and refused */
    size_t events;
};

struct agent_status {
    const char *version, *config_file, *section;
    uint64_t active, errors, warnings;
    struct {
        uint64_t open, needed, limit;
    } descriptors;
    struct {
        bool are_wanted;
        uint64_t counted, omitted, finished, dropped;
        const char *method, *reason;
    } cgroups;
    struct {
        double seconds;   /* of CPU time so far; NAN unless BPF counts by cgroup or process */
        double overhead;  /* its share of the machine's CPU time just now, or NAN */
        const char *shed; /* NULL if no event is */
    } attribution;
    bool is_paused;
    uint64_t pause_seconds;
    text_list holders;
    LIST(struct event_status) events;
    LIST(struct state_count) states; /* that some event is in, from the best to the worst */
    LIST(struct problem_status) problems;
    text_list lacks;    /* of the machine */
    text_list concerns; /* none if the agent counts all that it can */
};

struct agent_status agent_status_read(struct pool *pool);
/* Fills in the overhead, which takes a moment. */
void agent_status_measure(struct pool *pool, struct agent_status *status);

static inline const char *event_status_state(const struct event_status *event)
{
    return event->is_skipped ? "skipped" : event->state;
}
