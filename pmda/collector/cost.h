/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the lines under [metrics] take of the counters, as planned. */
#pragma once

#include "collector/collector.h"

struct line_cost {
    struct origin origin;
    size_t formulas;
    size_t events;      /* distinct ones, however many boxes count each */
    size_t groups;      /* that hold them, on the PMU and CPU that has the most */
    double duty_cycle;  /* the least that is expected of any */
    const char *pmu;    /* where that is */
    bool uses_counters; /* which can run out, so that a dry run cannot know the groups */
};

typedef LIST(struct line_cost *) line_cost_list;

/* In the order of the lines. A formula that two lines choose counts for the first. */
line_cost_list cost_by_line(const struct collector *collector, struct pool *pool);
/* Warns of the lines whose values will be poor. */
void cost_report(const struct collector *collector, struct problems *problems);
