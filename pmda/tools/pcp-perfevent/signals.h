/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The timelines of a history that are searched for changes, and how large a change must be. */
#pragma once

#include "tools/pcp-perfevent/change_points.h"
#include "tools/pcp-perfevent/history.h"

/* How much the day's cycle moves a signal, which limits how slow a change can be told from that. */
enum drift {
    DRIFT_FAST, /* a load */
    DRIFT_SLOW, /* a ratio that depends on the mix of work */
    DRIFT_NONE
};

struct signal {
    struct timeline timeline;
    struct least_change least;
    int worse; /* 1 if trouble raises it, and -1 if trouble lowers it */
    enum drift drift;
    const struct history_row *row; /* NULL for the machine */
};

typedef LIST(struct signal) signal_list;

signal_list signals_of(struct pool *pool, const struct history *history);
struct least_change least_change_of(const struct history *history, enum history_measure measure);
bool measure_is_ratio(enum history_measure measure);

/* The load of one busy CPU. For cycles that is only a rough figure, to scale the limits by. */
double load_of_a_cpu(enum row_measure load);
/* The ratios of an idle machine are those of its housekeeping. Either argument may be NAN. */
bool is_idle(const struct history *history, double busy, double cycles);
