/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the samples and periods of an archive that -S, -T and -t ask for. */
#include "tools/pcp-perfevent/sampler_private.h"

#include <err.h>
#include <sys/param.h>

/* An interval of this many times the usual one is a gap in the logging, though no mark says so. */
#define GAP_STEPS 3

static bool find_from(struct sampler *sampler, int64_t time, struct sampling *found)
{
    return time <= sampler->logged.end && sampler_find_sampling(sampler, PM_MODE_FORW, time, found);
}

static bool find_until(struct sampler *sampler, int64_t time, struct sampling *found)
{
    return time >= sampler->logged.start &&
           sampler_find_sampling(sampler, PM_MODE_BACK, MIN(time, sampler->logged.end), found);
}

/* Where to start so that the last sample to be shown is the archive's last. */
static int64_t start_of_last_samples(struct sampler *sampler)
{
    struct sampling sampling;
    int64_t steps = sampler->wanted;

    if (!find_until(sampler, sampler->logged.end, &sampling))
        return sampler->logged.end;
    if (sampler->interval) {
        steps = MIN(steps, (sampling.first - sampler->logged.start) / sampler->interval + 1);
        return sampling.time - MAX(steps, 1) * sampler->interval;
    }
    while (--steps && find_until(sampler, sampling.first - 1, &sampling))
        continue;
    return sampling.time;
}

static void take_sampling(struct sampler *sampler, const struct sampling *sampling)
{
    sampler_begin_sample(sampler);
    sampler->time = sampling->time;
    sampler->sampling = *sampling;
    if (!sampler_use_member(sampler, sampling->member))
        exit(EXIT_FAILURE);
    archive_seek(PM_MODE_FORW, sampling->first);
    for (bool belongs = true; belongs;) {
        pmResult *record = archive_read();

        if (!record)
            break;
        belongs = pcp_time_to_ns(record->timestamp) <= sampling->last;
        if (belongs)
            sampler_take_result(sampler, record);
        pmFreeResult(record);
    }
    sampler_end_sample(sampler);
}

/* False if there is none to take rates from. */
static bool take_sampling_before(struct sampler *sampler, const struct sampling *sampling)
{
    struct sampling earlier;

    sampler_begin_sample(sampler);
    if (!find_until(sampler, sampling->first - 1, &earlier) || earlier.time >= sampling->time ||
        sampler_has_gap(sampler, &earlier, sampling))
        return false;
    take_sampling(sampler, &earlier);
    return true;
}

/* A counter has no rate where logging begins, so that sampling is passed over if there is more. */
static void prepare_rates(struct sampler *sampler, struct sampling *sampling)
{
    struct sampling next;

    while (!take_sampling_before(sampler, sampling) && sampler->leads_with_counter &&
           find_from(sampler, sampling->last + 1, &next))
        *sampling = next;
}

static void take_period(struct sampler *sampler, struct sampling first, struct sampling last)
{
    sampler_take_period(sampler, (struct time_span){first.first, last.last});
    sampler->earlier_time = first.time;
    sampler->time = last.time;
    sampler->sampling = last;
}

static void take_interval(struct sampler *sampler, struct sampling sampling)
{
    if (sampler->has_counters)
        prepare_rates(sampler, &sampling);
    else
        sampler_begin_sample(sampler); /* with -t, the last one shown is not the one before */
    if (sampler->groups.count)
        take_period(sampler, sampler->time ? sampler->sampling : sampling, sampling);
    else
        take_sampling(sampler, &sampling);
}

/*
 * The first and last samplings of a span. pmlogger is always a moment off, so a time that is within
 * a sampling's reach counts as its own. False if no interval lies between them.
 */
static bool find_ends(struct sampler *sampler, struct time_span span, struct sampling *first,
                      struct sampling *last)
{
    bool has_first = (find_until(sampler, span.start, first) && first->last >= span.start) ||
                     find_from(sampler, span.start, first);
    bool has_last = (find_from(sampler, span.end, last) && last->first <= span.end) ||
                    find_until(sampler, span.end, last);

    /* The interval across the border of two periods belongs to the later. */
    if (has_first && sampler->taken && sampler->time < first->time &&
        !sampler_has_gap(sampler, &sampler->sampling, first) && span.start == sampler->due)
        *first = sampler->sampling;
    return has_first && has_last && first->time < last->time;
}

/* False if the span has one interval at most. `only` is then changed to that, if it has one. */
static bool take_span(struct sampler *sampler, struct time_span span, struct sampling *only)
{
    double asked = (double)(span.end - span.start) / SECOND, step;
    struct sampling first, second, last;

    if (!find_ends(sampler, span, &first, &last) || !find_from(sampler, first.last + 1, &second))
        return false;
    if (second.last >= last.time) {
        *only = last;
        return false;
    }
    take_period(sampler, first, last);
    step = (double)MIN(second.time - first.time, (last.time - first.time) / 2) / SECOND;
    if (asked - sampler->seconds > 2 * step)
        sampler->caveat =
            pool_printf(&sampler->sample_pool, "only %.*f s of the %.*f s from %s were measured",
                        asked < 10 ? 2 : 0, sampler->seconds, asked < 10 ? 2 : 0, asked,
                        client_format_time(&sampler->sample_pool, span.start));
    return true;
}

/* The shorter of the intervals before and after that between two samplings, or else that one. */
static int64_t usual_interval(struct sampler *sampler, const struct sampling *from,
                              const struct sampling *to)
{
    int64_t usual = to->time - from->time;
    struct sampling other;

    if (find_until(sampler, from->first - 1, &other))
        usual = MIN(usual, from->time - other.time);
    if (find_from(sampler, to->last + 1, &other))
        usual = MIN(usual, other.time - to->time);
    return usual;
}

/* Whether a time lies in the interval that ends at a sampling. Times are typed to the second. */
static bool covers(struct sampler *sampler, const struct sampling *sampling, int64_t time)
{
    double seconds_late = (double)(sampling->time - time) / SECOND - 1;
    struct sampling earlier;
    const double *reach;

    if (seconds_late <= 0 || time == sampler->logged.start)
        return true;
    take_sampling(sampler, sampling);
    if ((reach = watched_value(sampler->formula_interval, "")))
        return seconds_late <= *reach;
    return find_until(sampler, sampling->first - 1, &earlier) &&
           !sampler_has_gap(sampler, &earlier, sampling) &&
           sampling->time - earlier.time <= GAP_STEPS * usual_interval(sampler, &earlier, sampling);
}

static const char *describe_absence(struct sampler *sampler, int64_t time)
{
    const pmOptions *options = sampler->invocation->pcp;
    const char *typed = options->start_optarg ?: options->origin_optarg;
    struct pool *pool = sampler->pool;
    struct sampling before, after;

    if (!typed)
        return "the archive has no sample of these metrics in that time";
    if (find_until(sampler, time, &before) && find_from(sampler, time, &after))
        return pool_printf(pool, "nothing was logged at %s; the nearest samples are at %s and %s",
                           client_format_time(pool, time), client_format_time(pool, before.time),
                           client_format_time(pool, after.time));
    /* libpcp takes a time of day that is before the archive for the next day's. */
    if (find_from(sampler, sampler->logged.start, &before) &&
        find_until(sampler, sampler->logged.end, &after))
        return pool_printf(pool, "nothing was logged at '%s'; the logging runs from %s to %s",
                           typed, client_format_time(pool, before.time),
                           client_format_time(pool, after.time));
    return "the archive has no sample of these metrics";
}

/*
 * `nearest` is the first sampling from the time of -S on. With -s, or a span that goes on into the
 * logging, the user also wants what follows that time.
 */
static void take_first_interval(struct sampler *sampler, struct sampling nearest,
                                struct sampling sampling)
{
    int64_t time = sampler->asked.start;
    const char *absence = covers(sampler, &nearest, time) ? NULL : describe_absence(sampler, time);

    if (absence && sampler->wanted == 1 && sampling.time == nearest.time)
        errx(EXIT_FAILURE, "%s", absence);
    take_interval(sampler, sampling);
    sampler->caveat = absence;
}

/* Passes over the steps of -t in which nothing was logged. False if nothing more was. */
static bool find_next(struct sampler *sampler, struct sampling *sampling)
{
    int64_t step = sampler->interval;

    if (!find_from(sampler, sampler->sampling.last + 1, sampling))
        return false;
    if (step && sampling->first > sampler->due + step)
        sampler->due += (sampling->first - sampler->due - 1) / step * step;
    return sampler->due < sampler->asked.end && sampling->first <= sampler->asked.end;
}

bool sampler_next_logged(struct sampler *sampler)
{
    struct sampling nearest, only;
    struct time_span span;

    sampler->has_counters |= sampler->groups.count > 0;
    sampler->leads_with_counter |= sampler->groups.count > 0;
    if (!sampler->taken) {
        sampler->due = sampler->asked.start ?: start_of_last_samples(sampler);
        if (!find_from(sampler, sampler->due, &nearest))
            errx(EXIT_FAILURE, "%s", describe_absence(sampler, sampler->due));
    } else if (!find_next(sampler, &nearest)) {
        return false;
    }
    span =
        (struct time_span){sampler->due, MIN(sampler->due + sampler->interval, sampler->asked.end)};
    only = nearest;
    if (!sampler->interval || !take_span(sampler, span, &only)) {
        if (!sampler->taken && sampler->asked.start)
            take_first_interval(sampler, nearest, only);
        else
            take_interval(sampler, only);
    }
    sampler->due = span.end;
    return true;
}

static bool move_to(struct sampler *sampler, int mode, int64_t from)
{
    struct sampling sampling;

    if (from < sampler->logged.start - SPREAD_MAX || from > sampler->logged.end ||
        !sampler_find_sampling(sampler, mode, from, &sampling))
        return false;
    take_sampling_before(sampler, &sampling);
    take_sampling(sampler, &sampling);
    return true;
}

bool sampler_step(struct sampler *sampler, bool forward)
{
    int64_t start = sampler->is_period ? sampler->earlier_time : sampler->sampling.first - 1;
    int64_t from = forward ? sampler->time : start - sampler->interval;
    struct sampling unused;

    sampler_use(sampler);
    if (sampler->interval &&
        take_span(sampler, (struct time_span){from, from + sampler->interval}, &unused))
        return true;
    return forward ? move_to(sampler, PM_MODE_FORW, sampler->sampling.last + 1)
                   : move_to(sampler, PM_MODE_BACK, start);
}

bool sampler_align(struct sampler *sampler, const struct sampler *other)
{
    struct time_span span = {other->earlier_time, other->time};
    struct sampling unused;
    bool has_moved;

    sampler_use(sampler);
    has_moved = (other->is_period && take_span(sampler, span, &unused)) ||
                move_to(sampler, PM_MODE_FORW, other->sampling.first);
    sampler->taken += has_moved;
    return has_moved;
}
