/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/recurrence.h"

#include <limits.h>
#include <sys/param.h>

#include "common/clock.h"

#define DAY ((int64_t)SECOND * 24 * 3600)
/* Timers are often given a random delay. */
#define LEEWAY ((int64_t)SECOND * 15 * 60)

enum {
    DAYS_EACH_WAY = 7,
    OTHER_DAYS_MIN = 2,
    OTHER_HOURS = 4,
    SHIFTS = 32 /* the most that are tried within the leeway, on each side */
};

/* The same time on the clock, which a change to summer time moves. */
static int64_t days_later(int64_t time, int days)
{
    int64_t later = time + days * DAY;

    return later + client_utc_offset(time) - client_utc_offset(later);
}

static double mean_when_shifted(const struct history *history, const struct timeline *timeline,
                                struct range range, int64_t shift)
{
    struct time_span span = history_span(history, range);
    int64_t to_middle = shift + history->interval / 2;

    range = (struct range){history_interval_at(history, span.start + to_middle),
                           history_interval_at(history, span.end + to_middle)};
    return history_moments(history, timeline, NULL, &range, 1).mean;
}

/* The lesser of its steps from the time before it and from the time after it. */
static double step_when_shifted(const struct incident *incident, const struct timeline *timeline,
                                int64_t shift)
{
    const struct selection *usual = &incident->usual, *during = &incident->during;
    double least = INFINITY;

    for (size_t i = 0; i < usual->count; i++) {
        struct range inside = during->ranges[MIN(i, during->count - 1)];
        double step = mean_when_shifted(during->history, timeline, inside, shift) -
                      mean_when_shifted(usual->history, timeline, usual->ranges[i], shift);

        if (i && step * least <= 0)
            return 0;
        if (!(fabs(step) >= fabs(least)))
            least = step;
    }
    return least;
}

/* The largest step at about that time, as a share of the incident's. NAN if nothing was logged. */
static double share_on_day(const struct incident *incident, const struct timeline *timeline,
                           int day, int64_t offset)
{
    const struct history *history = incident->during.history;
    int64_t start = history->intervals.at[incident->range.first].start;
    int64_t shift = days_later(start, day) - start + offset;
    int64_t stride = MAX(history->interval, LEEWAY / SHIFTS);
    double own = step_when_shifted(incident, timeline, 0), most = NAN;

    for (int64_t delay = -LEEWAY / stride * stride; delay <= LEEWAY; delay += stride)
        most = fmax(most, step_when_shifted(incident, timeline, shift + delay) / own);
    return most;
}

/* Of the other days, `offset` after the incident's time. 0 unless that is most of those logged. */
static int days_alike(const struct incident *incident, const struct timeline *timeline,
                      int64_t offset)
{
    int logged = 0, alike = 0;

    for (int day = -DAYS_EACH_WAY; day <= DAYS_EACH_WAY; day++) {
        double share = day ? share_on_day(incident, timeline, day, offset) : NAN;

        logged += !isnan(share);
        alike += share >= 0.5;
    }
    return alike >= OTHER_DAYS_MIN && 2 * alike > logged ? alike : 0;
}

/* Jobs that come at all hours are found at that hour too, which is no habit. */
static int days_of(const struct incident *incident, const struct timeline *timeline)
{
    int others = days_alike(incident, timeline, 0);

    for (int part = 1; others && part <= OTHER_HOURS; part++)
        if (days_alike(incident, timeline, DAY * part / (OTHER_HOURS + 1)))
            return 0;
    return others ? others + 1 : 0;
}

/* The load of all the cgroups of a family, as a nightly job may have a new name each night. */
static const struct timeline *family_load(struct recurrence *recurrence,
                                          const struct history *history, const char *family)
{
    const struct history_rows *cgroups = &history->rows[HISTORY_CGROUPS];
    enum row_measure load = cgroups->load;
    struct timeline *sum = table_get_or_add(recurrence->pool, &recurrence->families, family,
                                            strlen(family), sizeof(*sum));

    if (sum->values.count)
        return sum;
    for (size_t i = 0; i < history->intervals.count; i++)
        list_add(recurrence->pool, &sum->values, cgroups->outside[load][i]);
    list_each (row, &cgroups->list) {
        const struct timeline *own = &(*row)->timelines[load];

        if (strcmp((*row)->family, family) == 0)
            for (size_t i = 0; i < own->values.count; i++)
                sum->values.at[own->first + i] += fmaxf(own->values.at[i], 0);
    }
    return sum;
}

int recurrence_days(struct recurrence *recurrence, const struct incident *incident,
                    const struct contrast *contrast)
{
    int days = INT_MAX;

    if (!contrast->grew.count || contrast->slowed_alone)
        return days_of(incident, incident->found_in);
    list_each (culprit, &contrast->grew) {
        int own;

        if (culprit->score < contrast->grew.at[0].score / 3)
            break;
        own = days_of(incident,
                      family_load(recurrence, incident->during.history, culprit->row->family));
        days = MIN(days, own);
    }
    return days;
}

static int64_t time_of_day(const struct incident *incident)
{
    int64_t start = incident->during.history->intervals.at[incident->range.first].start;

    return (start + client_utc_offset(start)) % DAY;
}

bool recurrence_has_same_hour(const struct incident *a, const struct incident *b)
{
    int64_t apart = llabs(time_of_day(a) - time_of_day(b));

    return MIN(apart, DAY - apart) <= 2 * LEEWAY;
}
