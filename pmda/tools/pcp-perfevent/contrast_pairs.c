/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/contrast_pairs.h"

#include <sys/param.h>

#include "machine/cgroup_identity.h"

/* A row with less than this share of its load at the other time has come, or gone. */
#define REMNANT 0.1

/* One side of a comparison. */
struct side {
    const struct selection *selection;
    const struct history_rows *rows;
    struct moments absent[ROW_MEASURES]; /* of a row that never ran */
};

static struct side side_of(const struct selection *selection, enum history_kind kind)
{
    struct side side = {selection, .rows = &selection->history->rows[kind]};

    for (enum row_measure measure = 0; measure < ROW_MEASURES; measure++)
        side.absent[measure] = history_moments(
            selection->history, &(struct timeline){.outside = side.rows->outside[measure]}, NULL,
            selection->ranges, selection->count);
    return side;
}

/* The part of it in which a timeline has values. */
static struct selection clipped(struct selection selection, const struct timeline *timeline)
{
    for (struct range *range = selection.ranges; range < selection.ranges + selection.count;
         range++)
        *range = (struct range){MAX(range->first, timeline->first),
                                MIN(range->end, timeline->first + timeline->values.count)};
    return selection;
}

/*
 * `row` may be NULL, for one that the side lacks. Most rows live briefly, so the zeros outside a
 * row's life are taken together.
 */
static struct moments moments_of(const struct side *side, const struct history_row *row,
                                 enum row_measure measure)
{
    const struct timeline *own = row ? &row->timelines[measure] : NULL;
    struct selection life;
    struct moments moments, absent;
    double zeros, share;

    if (!own)
        return side->absent[measure];
    life = clipped(*side->selection, own);
    moments = history_moments(life.history, own, NULL, life.ranges, life.count);
    absent = history_moments(life.history, &(struct timeline){.outside = own->outside}, NULL,
                             life.ranges, life.count);
    zeros = side->absent[measure].weight - absent.weight;
    if (!own->outside || side->absent[measure].count == absent.count)
        return moments;
    if (!moments.count)
        return side->absent[measure];
    share = moments.weight / (moments.weight + zeros);
    moments.deviation =
        sqrt(share * (pow(moments.deviation, 2) + (1 - share) * pow(moments.mean, 2)));
    moments.mean *= share;
    return moments;
}

/* Both are taken over the same intervals, as one of the two may have been shed in some. */
static double ipc_of(const struct side *side, const struct history_row *row)
{
    struct selection life =
        row ? clipped(*side->selection, &row->timelines[ROW_CYCLES]) : (struct selection){0};
    double instructions = 0, cycles = 0;

    for (size_t range = 0; range < life.count; range++) {
        for (size_t i = life.ranges[range].first; i < life.ranges[range].end; i++) {
            struct time_span interval = life.history->intervals.at[i];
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
static const struct history_row *counterpart(const struct history_rows *rows,
                                             const struct history_row *row)
{
    return table_get_text(&rows->by_instance, row->instance)
               ?: table_get_text(&rows->by_name, row->name);
}

/* Jobs of one family may run any programs, but pods and containers of one run the same. */
static bool is_deployed(struct pool *pool, const struct history_row *row)
{
    struct cgroup_identity identity = cgroup_identify(pool, row->instance);

    return identity.pod_uid || identity.container_id;
}

struct departure {
    const struct history_row *row;
    double load; /* that it had */
};

typedef LIST(struct departure) departure_list;

static departure_list find_departures(struct pool *pool, const struct side *usual,
                                      const struct side *period, enum row_measure load)
{
    departure_list departures = {0};

    list_each (row, &usual->rows->list) {
        double before, after;

        if (!lives_in(&(*row)->timelines[load], usual->selection))
            continue;
        after = moments_of(period, counterpart(period->rows, *row), load).mean;
        before = moments_of(usual, *row, load).mean;
        if (after < REMNANT * before)
            list_add(pool, &departures, {*row, before});
    }
    return departures;
}

/* The one of its family that had the load most like its own. NULL if there is none. */
static const struct history_row *predecessor(const departure_list *departures,
                                             const struct history_row *row, double load)
{
    const struct history_row *found = NULL;
    double nearest = INFINITY;

    list_each (other, departures) {
        if (fabs(other->load - load) < nearest && strcmp(other->row->family, row->family) == 0) {
            nearest = fabs(other->load - load);
            found = other->row;
        }
    }
    return found;
}

pair_list pair_rows(struct pool *pool, const struct selection *usual,
                    const struct selection *period, enum history_kind kind)
{
    const struct side before = side_of(usual, kind), now = side_of(period, kind);
    enum row_measure load = now.rows->load;
    departure_list departures = find_departures(pool, &before, &now, load);
    pair_list pairs = {0};

    list_each (row, &now.rows->list) {
        const struct history_row *usual_row;
        struct pair pair = {.row = *row};

        if (!lives_in(&(*row)->timelines[load], period))
            continue;
        for (enum row_measure measure = 0; measure <= ROW_LLC_MISSES; measure++)
            pair.now[measure] = moments_of(&now, *row, measure);
        usual_row = counterpart(before.rows, *row);
        if (kind == HISTORY_CGROUPS && departures.count &&
            moments_of(&before, usual_row, load).mean < REMNANT * pair.now[load].mean &&
            is_deployed(pool, *row))
            pair.replaced = predecessor(&departures, *row, pair.now[load].mean);
        usual_row = pair.replaced ?: usual_row;
        for (enum row_measure measure = 0; measure <= ROW_LLC_MISSES; measure++)
            pair.usual[measure] = moments_of(&before, usual_row, measure);
        pair.usual_ipc = ipc_of(&before, usual_row);
        pair.ipc = ipc_of(&now, *row);
        list_add(pool, &pairs, pair);
    }
    return pairs;
}
