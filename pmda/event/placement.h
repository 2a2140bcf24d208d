/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides on which CPUs an event is opened. */
#pragma once

#include "event/event.h"
#include "event/request.h"

struct placer {
    struct problems *problems; /* the CPU maps live in its pool */
    const struct topology *topology;
    const struct idset *allowed_cpus; /* from [agent] cpus; empty for all */
    struct table choices;             /* events that ask for the same CPUs share one map */
};

bool placer_allows(const struct placer *placer, int cpu);
/* Gives each of the event's evsels its CPUs. Returns NULL, or "cause; cure". */
const char *placer_assign(struct placer *placer, const struct request *request,
                          struct event *event);
/* Warns where the lines that share a metric give it one uncore count under several CPUs. */
void placer_check_output(struct placer *placer, const struct output *output);
