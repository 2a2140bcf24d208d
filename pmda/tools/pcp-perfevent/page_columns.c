/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/page_columns.h"

#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

/* The page's zoom shows at least this many intervals on each side of a finding. */
#define MARGIN_MIN 10
#define PACKED_SIZE 3

/* The interval that begins at about that time. */
static size_t interval_at(const struct history *history, int64_t time)
{
    return history_interval_at(history, time + history->interval / 2);
}

/* A column of one interval takes one value, and a wider one takes two. */
static void cut_evenly(bool *cuts, struct range range, size_t values)
{
    size_t count = range.end - range.first;
    size_t width = count <= values ? 1 : howmany(count, MAX(values / 2, 1));

    for (size_t i = range.first; i < range.end; i += width)
        cuts[i] = true;
    cuts[range.end] = true;
}

static void cut_at_findings(bool *cuts, const struct history *history, const page_spans *findings,
                            size_t values)
{
    /* Each needs four columns at the least: its margins, itself, and the one that it splits. */
    size_t count = MIN(findings->count, values / 8);

    for (size_t i = 0; i < count; i++) {
        size_t first = interval_at(history, findings->at[i].start);
        size_t end = interval_at(history, findings->at[i].end);
        size_t margin = MAX(end - first, MARGIN_MIN);
        struct range around = {first - MIN(margin, first),
                               MIN(end + margin, history->intervals.count)};

        cut_evenly(cuts, around, values / count - 6);
        cuts[first] = cuts[end] = true;
    }
}

static bool follows_gap(const struct history *history, size_t interval)
{
    return interval > 0 &&
           history->intervals.at[interval].start > history->intervals.at[interval - 1].end;
}

static void cut_at_gaps(bool *cuts, const struct history *history, size_t values)
{
    for (size_t i = 0; i < history->intervals.count && values >= 2; i++) {
        if (follows_gap(history, i)) {
            cuts[i] = true;
            values -= 2;
        }
    }
}

page_columns page_columns_choose(struct pool *pool, const struct history *history,
                                 const page_spans *findings, size_t most)
{
    size_t count = history->intervals.count, first = 0;
    bool *cuts = pool_alloc(pool, count + 1, sizeof(*cuts));
    page_columns columns = {0};

    cut_evenly(cuts, (struct range){0, count}, count <= most ? most : most * 6 / 10);
    cut_at_findings(cuts, history, findings, most * 3 / 10);
    cut_at_gaps(cuts, history, most / 10);
    for (size_t i = 1; i <= count; i++) {
        if (cuts[i]) {
            list_add(pool, &columns, {first, i});
            first = i;
        }
    }
    return columns;
}

static void append_time(json_object *array, const struct history *history, int64_t time)
{
    int64_t since_start = (time - history->span.start) / (int64_t)MILLISECOND;

    json_object_array_add(array, json_object_new_int64(since_start));
}

void page_columns_put(json_object *object, const struct history *history,
                      const page_columns *columns)
{
    json_object *edges = json_put_array(object, "edges");
    json_object *samples = json_put_array(object, "samples");

    list_each (column, columns) {
        if (column->first == 0 || follows_gap(history, column->first))
            append_time(edges, history, history->intervals.at[column->first].start);
        if (follows_gap(history, column->first))
            json_object_array_add(samples, json_object_new_int64(0));
        append_time(edges, history, history->intervals.at[column->end - 1].end);
        json_object_array_add(samples,
                              json_object_new_int64((int64_t)(column->end - column->first)));
    }
}

/* A float's exponent and the first 10 bits of its fraction: three digits, at any magnitude. */
static char *pack(char *text, float value)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint32_t bits;

    memcpy(&bits, &value, sizeof(bits));
    bits = (bits + (1 << 12)) >> 13;
    for (int shift = 6 * (PACKED_SIZE - 1); shift >= 0; shift -= 6)
        *text++ = digits[(bits >> shift) % 64];
    return text;
}

const char *page_columns_pack(struct pool *pool, const page_columns *columns, const float *values)
{
    char *text = pool_alloc(pool, 2 * columns->count + 1, PACKED_SIZE), *next = text;
    bool has_values = false;

    list_each (column, columns) {
        float low = NAN, high = NAN;

        for (size_t i = column->first; i < column->end; i++) {
            /* No measure can be negative, so the sign is not packed. */
            if (!isfinite(values[i]) || values[i] < 0)
                continue;
            if (isnan(low) || values[i] < low)
                low = values[i];
            if (isnan(high) || values[i] > high)
                high = values[i];
            has_values = true;
        }
        next = pack(next, low);
        if (column->end - column->first > 1)
            next = pack(next, high);
    }
    return has_values ? text : NULL;
}
