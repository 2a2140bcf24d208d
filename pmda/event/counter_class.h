/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which kind of counter an event takes. Whether events fit together is for the kernel to say. */
#pragma once

#include "machine/machine.h"

enum {
    INTEL_SLOTS = 0x0400
};

enum counter_class {
    COUNTER_GENERAL, /* a general-purpose counter */
    COUNTER_FIXED,   /* a counter that can count nothing else */
    COUNTER_PSEUDO,  /* none, but it must be in a group led by slots: Intel's topdown events */
    COUNTER_NONE,    /* software and free-running events */
    COUNTER_CLASSES
};

enum counter_class counter_class_of(const struct machine *machine, const struct pmu *pmu,
                                    const struct encoding *encoding);
/* As `check -v` prints it. */
const char *counter_class_name(enum counter_class counter_class);
/* The leader that a pseudo event needs. */
struct encoding slots_for(const struct encoding *pseudo);
/* Whether it is a level 2 pseudo event on a PMU that has only level 1. */
bool pseudo_event_is_missing(const struct pmu *pmu, const struct encoding *pseudo);
