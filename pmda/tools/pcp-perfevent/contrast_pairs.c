/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/contrast_pairs.h"

#include "machine/cgroup_identity.h"
#include "tools/pcp-perfevent/signals.h"

/* A row with less than this share of its load at the other time has come, or gone. */
#define REMNANT 0.1

/* `row` may be NULL, for one that the selection's history lacks. */
static struct moments moments_of(const struct selection *selection, enum history_kind kind,
                                 const struct history_row *row, enum row_measure measure)
{
    const struct timeline absent = {.outside = selection->history->rows[kind].outside[measure]};

    return history_moments(selection->history, row ? &row->timelines[measure] : &absent, NULL,
                           selection->ranges, selection->count);
}

/* Both are taken over the same intervals, as one of the two may have been shed in some. */
static double ipc_of(const struct selection *selection, const struct history_row *row)
{
    double instructions = 0, cycles = 0;

    for (size_t range = 0; row && range < selection->count; range++) {
        for (size_t i = selection->ranges[range].first; i < selection->ranges[range].end; i++) {
            struct time_span interval = selection->history->intervals.at[i];
            double time = (double)(interval.end - interval.start);
            double dividend = timeline_at(&row->timelines[ROW_INSTRUCTIONS], i);
            double divisor = timeline_at(&row->timelines[ROW_CYCLES], i);

            if (dividend > 0 && divisor > 0) {
                instructions += time * dividend;
                cycles += time * divisor;
            }
        }
    }
    return cycles > 0 ? instructions / cycles : NAN;
}

static bool lives_in(const struct timeline *load, const struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        if (load->first < selection->ranges[i].end &&
            load->first + load->values.count > selection->ranges[i].first)
            return true;
    return false;
}

/* NULL if there is none. On another host, a pod of the same name has another path. */
static const struct history_row *counterpart(const struct selection *selection,
                                             enum history_kind kind, const struct history_row *row)
{
    const struct history_rows *rows = &selection->history->rows[kind];

    return table_get_text(&rows->by_instance, row->instance)
               ?: table_get_text(&rows->by_name, row->name);
}

/* Jobs of one family may run any programs, but pods and containers of one run the same. */
static bool is_deployed(struct pool *pool, const struct history_row *row)
{
    struct cgroup_identity identity = cgroup_identify(pool, row->instance);

    return identity.pod_uid || identity.container_id;
}

/* The one of its family that has gone, and had the load most like its own. NULL if there is none.
 */
static const struct history_row *predecessor(const struct selection *usual,
                                             const struct selection *period,
                                             const struct history_row *row, enum row_measure load)
{
    double own = moments_of(period, HISTORY_CGROUPS, row, load).mean, nearest = INFINITY;
    const struct history_row *found = NULL;

    list_each (other, &usual->history->rows[HISTORY_CGROUPS].list) {
        double before, now;

        if (!lives_in(&(*other)->timelines[load], usual) ||
            strcmp((*other)->family, row->family) != 0)
            continue;
        before = moments_of(usual, HISTORY_CGROUPS, *other, load).mean;
        now =
            moments_of(period, HISTORY_CGROUPS, counterpart(period, HISTORY_CGROUPS, *other), load)
                .mean;
        if (now < REMNANT * before && fabs(before - own) < nearest) {
            nearest = fabs(before - own);
            found = *other;
        }
    }
    return found;
}

pair_list pair_rows(struct pool *pool, const struct selection *usual,
                    const struct selection *period, enum history_kind kind)
{
    enum row_measure load = load_measure(&period->history->rows[kind]);
    pair_list pairs = {0};

    list_each (row, &period->history->rows[kind].list) {
        const struct history_row *usual_row;
        struct pair pair = {.row = *row};

        if (!lives_in(&(*row)->timelines[load], period))
            continue;
        usual_row = counterpart(usual, kind, *row);
        if (kind == HISTORY_CGROUPS &&
            moments_of(usual, kind, usual_row, load).mean <
                REMNANT * moments_of(period, kind, *row, load).mean &&
            is_deployed(pool, *row))
            pair.replaced = predecessor(usual, period, *row, load);
        usual_row = pair.replaced ?: usual_row;
        for (enum row_measure measure = 0; measure <= ROW_LLC_MISSES; measure++) {
            pair.usual[measure] = moments_of(usual, kind, usual_row, measure);
            pair.now[measure] = moments_of(period, kind, *row, measure);
        }
        pair.usual_ipc = ipc_of(usual, usual_row);
        pair.ipc = ipc_of(period, *row);
        list_add(pool, &pairs, pair);
    }
    return pairs;
}
