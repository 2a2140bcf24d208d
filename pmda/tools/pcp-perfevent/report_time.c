/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/report_time.h"

#include <sys/param.h>

#include "common/clock.h"
#include "tools/pcp-perfevent/quantile.h"

#define DATE_LENGTH strlen("2026-12-24 ")
#define MINUTE ((int64_t)SECOND * 60)

static int64_t length_of(const struct history *history, size_t interval)
{
    return history->intervals.at[interval].end - history->intervals.at[interval].start;
}

static bool needs_seconds(const struct history *history, struct time_span span)
{
    size_t count = history->intervals.count;

    return span.end - span.start < MINUTE ||
           (count && length_of(history, MIN(history_interval_at(history, span.start), count - 1)) <
                         MINUTE * 9 / 10);
}

static const char *date_and_time(struct pool *pool, int64_t time, bool has_seconds)
{
    const char *whole =
        client_format_time(pool, time + (has_seconds ? (int64_t)SECOND : MINUTE) / 2);

    return has_seconds ? whole : pool_slice(pool, whole, strlen(whole) - strlen(":00"));
}

const char *text_of_span(struct pool *pool, const struct history *history, struct time_span span)
{
    const char *start = date_and_time(pool, span.start, needs_seconds(history, span));
    const char *end = date_and_time(pool, span.end, needs_seconds(history, span));

    return pool_printf(pool, "%s to %s", start,
                       strncmp(start, end, DATE_LENGTH) == 0 ? end + DATE_LENGTH : end);
}

const char *text_of_hours(struct pool *pool, const struct history *history, struct time_span span)
{
    return pool_printf(pool, "%s to %s",
                       date_and_time(pool, span.start, needs_seconds(history, span)) + DATE_LENGTH,
                       date_and_time(pool, span.end, needs_seconds(history, span)) + DATE_LENGTH);
}

const char *text_of_duration(struct pool *pool, int64_t duration)
{
    double seconds = (double)duration / SECOND;

    if (seconds < 99.5)
        return pool_printf(pool, "%.2g s", seconds);
    if (seconds < 2 * 3600)
        return pool_printf(pool, "%.0f min", seconds / 60);
    if (seconds < 3 * 24 * 3600)
        return pool_printf(pool, "%.1f hours", seconds / 3600);
    return pool_printf(pool, "%.1f days", seconds / 3600 / 24);
}

const char *text_of_sampling(struct pool *pool, const struct history *history)
{
    size_t count = history->intervals.count;
    float *lengths = pool_alloc(pool, count, sizeof(*lengths));
    double shortest, longest;

    for (size_t i = 0; i < count; i++)
        lengths[i] = (float)length_of(history, i);
    shortest = quantile(lengths, count, 0.02);
    longest = quantile(lengths, count, 0.98);
    if (longest < 2 * shortest)
        return text_of_duration(pool, history->interval);
    return pool_printf(pool, "%s to %s", text_of_duration(pool, (int64_t)shortest),
                       text_of_duration(pool, (int64_t)longest));
}
