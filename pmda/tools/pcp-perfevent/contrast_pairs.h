/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each cgroup or process in a period, beside itself or its predecessor at the usual time. */
#pragma once

#include "tools/pcp-perfevent/incidents.h"

struct pair {
    const struct history_row *row;
    const struct history_row *replaced; /* the pod or container that it took over from, or NULL */
    struct moments usual[ROW_MEASURES], now[ROW_MEASURES];
    double usual_ipc, ipc;
};

typedef LIST(struct pair) pair_list;

/* For the rows that ran in `period`. */
pair_list pair_rows(struct pool *pool, const struct selection *usual,
                    const struct selection *period, enum history_kind kind);
