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
    return recurrence_is_shared(&first->incident, &next->incident);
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

/* A slowdown is never routine, however often it comes. */
static bool is_like_work(const struct finding *first, const struct finding *last,
                         const struct finding *next)
{
    (void)last;
    return are_alike(first, next) && first->contrast.speed >= 0 && first->contrast.grew.count &&
           next->contrast.grew.count &&
           is_within_twice((double)length_of(first), (double)length_of(next)) &&
           is_within_twice(first->contrast.grew.at[0].shift.value,
                           next->contrast.grew.at[0].shift.value);
}

static void fold_into(struct pool *pool, struct finding *kept, struct finding *other)
{
    list_add(pool, &kept->times, other->times.at[0]);
    if (kept->repetition == FLAPPING)
        kept->range.end = MAX(kept->range.end, other->range.end);
    if (other->incident.score > kept->incident.score) {
        kept->incident = other->incident;
        kept->contrast = other->contrast;
    }
    if (kept->repetition != FLAPPING)
        kept->range = kept->incident.range;
    other->times.count = 0;
}

static bool is_single(const struct finding *finding)
{
    return finding->repetition == ONCE && finding->times.count;
}

/* Folds each run of at least `least` matching findings into its first. The others lose their times.
 */
static void fold(struct pool *pool, finding_list *findings, enum repetition repetition,
                 finding_match *matches, size_t least)
{
    LIST(struct finding *) run = {0};

    list_each (first, findings) {
        if (!is_single(first) || (repetition == DAILY && !first->incident.days))
            continue;
        run.count = 0;
        list_add(pool, &run, first);
        for (struct finding *next = first + 1; next <= list_last(findings); next++)
            if (is_single(next) && matches(first, *list_last(&run), next))
                list_add(pool, &run, next);
        if (run.count < least)
            continue;
        first->repetition = repetition;
        for (size_t i = 1; i < run.count; i++)
            fold_into(pool, first, run.at[i]);
    }
}

static bool was_asked_for(const struct history *history, const struct finding *finding)
{
    list_each (time, &finding->times)
        if (spans_overlap(*time, history->asked))
            return true;
    return false;
}

finding_list find_findings(struct pool *pool, const struct history *history)
{
    incident_list incidents = find_incidents(pool, history);
    finding_list all = {0}, kept = {0};

    list_each (incident, &incidents) {
        struct finding finding = {*incident, contrast_of(pool, &incident->usual, &incident->during),
                                  .range = incident->range};

        list_add(pool, &finding.times, history_span(history, incident->range));
        if (contrast_kind(&finding.contrast))
            list_add(pool, &all, finding);
    }
    fold(pool, &all, DAILY, is_same_day_after_day, 1);
    fold(pool, &all, FLAPPING, follows_closely, FLAPS_MIN);
    fold(pool, &all, FREQUENT, is_like_work, REPEATS_MIN);
    list_each (finding, &all)
        if (was_asked_for(history, finding))
            list_add(pool, &kept, *finding);
    return kept;
}
