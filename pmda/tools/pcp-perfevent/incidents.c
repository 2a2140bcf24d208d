/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Merges the excursions of all signals, since one incident moves several. */
#include "tools/pcp-perfevent/incidents.h"

#include <sys/param.h>

#include "common/clock.h"
#include "tools/pcp-perfevent/excursions.h"
#include "tools/pcp-perfevent/signals.h"

#define MINUTES(count) ((int64_t)SECOND * 60 * (count))
/* For so long, what was usual on one side of an incident can stand for the whole of it. */
#define DRIFT_TIME MINUTES(60)

static const struct {
    int64_t window;     /* the longest over which a change may creep in */
    double gap_minutes; /* in which the day's cycle can move it by the least change that matters */
} drifts[] = {[DRIFT_FAST] = {MINUTES(10), 30},
              [DRIFT_SLOW] = {MINUTES(40), 240},
              [DRIFT_NONE] = {MINUTES(180), INFINITY}};

enum {
    WIDEST_MIN = 8,
    BRIEF = 5,     /* intervals */
    SAME_STEP = 2, /* intervals, by which two signals may differ on where a step is */
    COMPARED = 20  /* intervals on each side of a step */
};

/* In the history's intervals. */
struct candidate {
    struct excursion excursion;
    const struct signal *signal;
};

typedef LIST(struct candidate) candidate_list;

static void add_candidates(struct pool *pool, const struct history *history,
                           const struct signal *signal, candidate_list *candidates)
{
    struct pool scratch = {0};
    size_t count = history->intervals.count;
    size_t *places = pool_alloc(&scratch, count, sizeof(*places));
    float *values = pool_alloc(&scratch, count, sizeof(*values));
    float *gaps = pool_alloc(&scratch, count, sizeof(*gaps));
    int64_t earlier_end = INT64_MAX;
    struct sequence sequence = {
        values, gaps, 0, signal->least,
        (size_t)MAX(drifts[signal->drift].window / history->interval, WIDEST_MIN)};
    excursion_list excursions;

    for (size_t i = 0; i < count; i++) {
        struct time_span interval = history->intervals.at[i];

        values[sequence.count] = (float)timeline_at(&signal->timeline, i);
        if (!isfinite(values[sequence.count]))
            continue;
        if (interval.start > earlier_end)
            gaps[sequence.count] = (float)((double)(interval.start - earlier_end) /
                                           (double)MINUTES(1) / drifts[signal->drift].gap_minutes);
        places[sequence.count++] = i;
        earlier_end = interval.end;
    }
    excursions = find_excursions(&scratch, &sequence, signal->worse);
    list_each (excursion, &excursions) {
        excursion->first = places[excursion->first];
        excursion->end = places[excursion->end - 1] + 1;
        list_add(pool, candidates, {*excursion, signal});
    }
    pool_free(&scratch);
}

/* One that was seen both to begin and to end says best how long an incident was. */
static double rank_of(const struct excursion *excursion)
{
    return excursion->score * (excursion->steps_in && excursion->steps_out ? 4 : 1);
}

static int by_rank(const void *a, const void *b)
{
    const struct excursion *left = a, *right = b;

    return THREE_WAY(rank_of(right), rank_of(left)) ?: THREE_WAY(left->first, right->first);
}

static bool is_same_step(size_t a, size_t b, size_t width)
{
    return MAX(a, b) - MIN(a, b) <= MAX(SAME_STEP, width / 2);
}

/* Whether another of the chosen ones has a step at that place. */
static bool is_known_step(const struct excursion *own, size_t place, const candidate_list *chosen)
{
    list_each (candidate, chosen) {
        const struct excursion *other = &candidate->excursion;

        if (other != own && ((other->steps_in && is_same_step(place, other->first, own->width)) ||
                             (other->steps_out && is_same_step(place, other->end, own->width))))
            return true;
    }
    return false;
}

static bool has_own_start(const struct excursion *excursion, const candidate_list *chosen)
{
    return excursion->steps_in && !is_known_step(excursion, excursion->first, chosen);
}

static bool has_own_end(const struct excursion *excursion, const candidate_list *chosen)
{
    return excursion->steps_out && !is_known_step(excursion, excursion->end, chosen);
}

static bool is_same_incident(const struct excursion *a, const struct excursion *b)
{
    size_t width = MAX(a->width, b->width);
    size_t first = MAX(a->first, b->first), end = MIN(a->end, b->end);

    if (end <= first)
        return false;
    return 2 * (end - first) >= MAX(a->end, b->end) - MIN(a->first, b->first) ||
           (a->steps_in && b->steps_in && is_same_step(a->first, b->first, width)) ||
           (a->steps_out && b->steps_out && is_same_step(a->end, b->end, width));
}

static bool is_known(const struct excursion *excursion, const candidate_list *chosen)
{
    list_each (other, chosen)
        if (is_same_incident(excursion, &other->excursion))
            return true;
    return !has_own_start(excursion, chosen) && !has_own_end(excursion, chosen);
}

static bool borrows_a_step(const struct excursion *excursion, const candidate_list *chosen)
{
    return excursion->steps_in != has_own_start(excursion, chosen) ||
           excursion->steps_out != has_own_end(excursion, chosen);
}

/* The `length` intervals that end at a step, or begin at it, but none beyond another step. */
static struct range beside(const candidate_list *chosen, size_t step, ptrdiff_t length,
                           size_t count)
{
    struct range range = {step, MIN(step + (size_t)length, count)};

    if (length < 0)
        range = (struct range){step - MIN(step, (size_t)-length), step};
    list_each (other, chosen) {
        const size_t steps[] = {other->excursion.first, other->excursion.end};

        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            if (length < 0 && steps[i] > range.first && steps[i] + 1 < step)
                range.first = steps[i];
            if (length > 0 && steps[i] < range.end && steps[i] > step + 1)
                range.end = steps[i];
        }
    }
    return range;
}

/* An interval next to a step may have a little of what lies beyond it. */
static struct range trimmed(struct range range)
{
    return range.end - range.first > 2 ? (struct range){range.first + 1, range.end - 1} : range;
}

static void select_range(struct selection *selection, struct range range)
{
    if (range.end > range.first)
        selection->ranges[selection->count++] = range;
}

/*
 * Of a long incident only the intervals near its steps are compared, since the day's cycle would
 * pass for a part of it.
 */
static struct incident incident_of(const struct history *history, const struct candidate *own,
                                   const candidate_list *chosen)
{
    const struct excursion *excursion = &own->excursion;
    size_t first = excursion->first, end = excursion->end, count = history->intervals.count;
    ptrdiff_t length = (ptrdiff_t)MAX(COMPARED, 2 * excursion->width);
    struct incident incident = {
        {first, end},
        {.history = history},
        {.history = history},
        excursion->score,
        &own->signal->timeline,
        .is_gradual = first > 0 && (!excursion->steps_in || excursion->width > WIDEST_MIN)};
    struct time_span span = history_span(history, incident.range);

    /* Beyond a step that it shares lies another incident, and not what is usual. */
    if (has_own_start(excursion, chosen) ||
        (excursion->steps_in && !has_own_end(excursion, chosen)))
        select_range(&incident.usual, trimmed(beside(chosen, first, -length, count)));
    if (has_own_end(excursion, chosen) || !incident.usual.count)
        select_range(&incident.usual, trimmed(beside(chosen, end, length, count)));
    if (end - first <= 3 * (size_t)length ||
        span.end - span.start <= (int64_t)incident.usual.count * DRIFT_TIME) {
        select_range(&incident.during, incident.range);
        return incident;
    }
    if (excursion->steps_in)
        select_range(&incident.during, beside(chosen, first, length, count));
    if (excursion->steps_out)
        select_range(&incident.during, beside(chosen, end, -length, count));
    return incident;
}

/* A brief incident must be twice as large, and so must one in which the machine did better. */
static bool is_large_enough(const struct incident *incident, const struct signal *signal)
{
    const struct selection *usual = &incident->usual, *during = &incident->during;
    double before =
        history_moments(usual->history, &signal->timeline, NULL, usual->ranges, usual->count).mean;
    double value =
        history_moments(during->history, &signal->timeline, NULL, during->ranges, during->count)
            .mean;
    double least = least_change_between(signal->least, before, value);
    bool is_doubtful = incident->range.end - incident->range.first <= BRIEF ||
                       (!signal->row && (value - before) * signal->worse < 0);

    return fabs(value - before) >= (is_doubtful ? 1.5 : 0.75) * least;
}

/*
 * Where two incidents overlap, a signal that both move pairs the start of one with the end of the
 * other. So those that share a step with a chosen one wait until all the others have been tried.
 */
static void choose(struct pool *pool, const struct history *history,
                   const candidate_list *candidates, bool may_borrow, candidate_list *chosen)
{
    list_each (candidate, candidates) {
        struct incident incident;

        if (is_known(&candidate->excursion, chosen) ||
            (!may_borrow && borrows_a_step(&candidate->excursion, chosen)))
            continue;
        incident = incident_of(history, candidate, chosen);
        if (is_large_enough(&incident, candidate->signal))
            list_add(pool, chosen, *candidate);
    }
}

static int by_start(const void *a, const void *b)
{
    const struct range *left = a, *right = b;

    return THREE_WAY(left->first, right->first) ?: THREE_WAY(right->end, left->end);
}

incident_list find_incidents(struct pool *pool, const struct history *history)
{
    signal_list signals = signals_of(pool, history);
    candidate_list candidates = {0}, chosen = {0};
    incident_list incidents = {0};

    list_each (signal, &signals)
        add_candidates(pool, history, signal, &candidates);
    list_sort(&candidates, by_rank);
    choose(pool, history, &candidates, false, &chosen);
    choose(pool, history, &candidates, true, &chosen);
    list_each (candidate, &chosen)
        list_add(pool, &incidents, incident_of(history, candidate, &chosen));
    list_sort(&incidents, by_start);
    return incidents;
}
