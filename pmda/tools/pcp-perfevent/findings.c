/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/findings.h"

#include <sys/param.h>

#include "tools/pcp-perfevent/recurrence.h"

enum {
    FLAPS_MIN = 3,
    REPEATS_MIN = 5
};

/* Whether `next` goes with those from `first` to `last`. */
typedef bool finding_match(const struct finding *first, const struct finding *last,
                           const struct finding *next);

static size_t length_of(const struct finding *finding)
{
    return finding->range.end - finding->range.first;
}

static const char *family_of_culprit(const struct finding *finding)
{
    return finding->contrast.grew.count ? finding->contrast.grew.at[0].row->family : "";
}

static bool are_alike(const struct finding *a, const struct finding *b)
{
    return a->contrast.load == b->contrast.load && a->contrast.speed == b->contrast.speed &&
           strcmp(family_of_culprit(a), family_of_culprit(b)) == 0;
}

static bool is_same_day_after_day(const struct finding *first, const struct finding *last,
                                  const struct finding *next)
{
    (void)last;
    return next->days && strcmp(family_of_culprit(first), family_of_culprit(next)) == 0 &&
           (first->contrast.grew.count || are_alike(first, next)) &&
           recurrence_has_same_hour(&first->incident, &next->incident);
}

static bool follows_closely(const struct finding *first, const struct finding *last,
                            const struct finding *next)
{
    return are_alike(first, next) &&
           next->range.first <= last->range.end + 2 * MAX(length_of(last), length_of(next));
}

static bool is_within_twice(double a, double b)
{
    return a <= 2 * b && b <= 2 * a;
}

static bool is_like_work(const struct finding *first, const struct finding *last,
                         const struct finding *next)
{
    (void)last;
    return are_alike(first, next) && first->contrast.grew.count && next->contrast.grew.count &&
           is_within_twice((double)length_of(first), (double)length_of(next)) &&
           is_within_twice(first->contrast.grew.at[0].shift.value,
                           next->contrast.grew.at[0].shift.value);
}

static int by_score(const void *a, const void *b)
{
    return THREE_WAY((*(struct finding *const *)a)->incident.score,
                     (*(struct finding *const *)b)->incident.score);
}

/* The first keeps all their times, and gets the figures of the median one. It reorders the run. */
static void merge(struct pool *pool, struct finding **run, size_t count, enum repetition repetition)
{
    struct finding *first = run[0], merged = {.times = first->times, .range = first->range};

    for (size_t i = 1; i < count; i++) {
        list_add(pool, &merged.times, run[i]->times.at[0]);
        merged.range.end = MAX(merged.range.end, run[i]->range.end);
        run[i]->times.count = 0;
    }
    qsort(run, count, sizeof(struct finding *), by_score);
    if (run[count / 2] != first)
        *first = *run[count / 2];
    first->repetition = repetition;
    first->times = merged.times;
    if (repetition == FLAPPING)
        first->range = merged.range;
}

static bool is_single(const struct finding *finding)
{
    return finding->repetition == ONCE && finding->times.count;
}

/*
 * Folds into its first each run of at least `least` matching findings, whose starts are spread over
 * at least so many intervals. The others lose their times.
 */
static void fold(struct pool *pool, finding_list *findings, enum repetition repetition,
                 finding_match *matches, size_t least, size_t least_spread)
{
    LIST(struct finding *) run = {0};

    list_each (first, findings) {
        if (!is_single(first) || (repetition == DAILY && !first->days))
            continue;
        run.count = 0;
        list_add(pool, &run, first);
        for (struct finding *next = first + 1; next <= list_last(findings); next++)
            if (is_single(next) && matches(first, *list_last(&run), next))
                list_add(pool, &run, next);
        if (run.count >= least &&
            (*list_last(&run))->range.first - first->range.first >= least_spread)
            merge(pool, run.at, run.count, repetition);
    }
}

static bool was_asked_for(const struct history *history, const struct finding *finding)
{
    list_each (time, &finding->times)
        if (spans_overlap(*time, history->asked))
            return true;
    return false;
}

bool finding_is_routine(const struct finding *finding)
{
    return (finding->repetition == DAILY || finding->repetition == FREQUENT) &&
           finding->contrast.speed >= 0 && !finding->contrast.is_saturated;
}

finding_list find_findings(struct pool *pool, const struct history *history)
{
    incident_list incidents = find_incidents(pool, history);
    struct recurrence recurrence = {.pool = pool};
    finding_list all = {0}, kept = {0};

    list_each (incident, &incidents) {
        struct finding finding = {*incident, contrast_of(pool, &incident->usual, &incident->during),
                                  .range = incident->range};

        if (!contrast_kind(&finding.contrast))
            continue;
        finding.days = recurrence_days(&recurrence, incident, &finding.contrast);
        list_add(pool, &finding.times, history_span(history, incident->range));
        list_add(pool, &all, finding);
    }
    fold(pool, &all, DAILY, is_same_day_after_day, 1, 0);
    fold(pool, &all, FREQUENT, is_like_work, REPEATS_MIN, history->intervals.count / 3);
    fold(pool, &all, FLAPPING, follows_closely, FLAPS_MIN, 0);
    list_each (finding, &all)
        if (was_asked_for(history, finding))
            list_add(pool, &kept, *finding);
    return kept;
}
