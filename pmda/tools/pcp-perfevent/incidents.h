/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The periods in which a machine behaved differently. */
#pragma once

#include "tools/pcp-perfevent/history.h"

/* The intervals whose means stand for a period, or for what was usual around it. */
struct selection {
    const struct history *history;
    struct range ranges[2];
    size_t count;
};

static inline struct moments selection_moments(const struct selection *selection,
                                               enum history_measure measure)
{
    return history_machine_moments(selection->history, measure, selection->ranges,
                                   selection->count);
}

struct incident {
    struct range range;
    struct selection usual, during;
    double score; /* how far it stands out from the noise */
    const struct timeline *found_in;
    bool is_gradual; /* its start is known only roughly */
};

typedef LIST(struct incident) incident_list;

/* In order. */
incident_list find_incidents(struct pool *pool, const struct history *history);
