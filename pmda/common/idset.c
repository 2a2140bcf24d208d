/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/idset.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/text.h"

static int by_first(const void *a, const void *b)
{
    return THREE_WAY(((const struct id_range *)a)->first, ((const struct id_range *)b)->first);
}

static bool merge(struct id_range *range, const struct id_range *later)
{
    if (later->first > range->last && later->first - range->last > 1)
        return false;
    range->last = MAX(range->last, later->last);
    return true;
}

static void normalise(struct idset *set)
{
    size_t kept = 0;

    list_sort(&set->ranges, by_first);
    list_each (range, &set->ranges)
        if (!kept || !merge(&set->ranges.at[kept - 1], range))
            set->ranges.at[kept++] = *range;
    set->ranges.count = kept;
}

void idset_add(struct pool *pool, struct idset *set, uint64_t first, uint64_t last)
{
    struct id_range range = {first, last};
    bool in_order = !set->ranges.count || first >= list_last(&set->ranges)->first;

    if (in_order && set->ranges.count && merge(list_last(&set->ranges), &range))
        return;
    list_add(pool, &set->ranges, range);
    if (!in_order)
        normalise(set);
}

bool idset_parse(struct pool *pool, const char *text, struct idset *set)
{
    struct idset parsed = {0};

    *set = (struct idset){0};
    while (*text) {
        struct id_range range;

        if (!(text = text_scan_number(text, &range.first)))
            return false;
        range.last = range.first;
        if (*text == '-' && !(text = text_scan_number(text + 1, &range.last)))
            return false;
        if (range.last < range.first || (*text && *text != ','))
            return false;
        if (*text)
            text++;
        list_add(pool, &parsed.ranges, range);
    }
    normalise(&parsed);
    *set = parsed;
    return true;
}

char *idset_format(struct pool *pool, const struct idset *set)
{
    enum {
        RANGE_TEXT_MAX = sizeof(",18446744073709551615-18446744073709551615")
    };
    char *text = pool_alloc(pool, set->ranges.count + 1, RANGE_TEXT_MAX), *end = text;

    list_each (range, &set->ranges) {
        end += sprintf(end, "%s%" PRIu64, end > text ? "," : "", range->first);
        if (range->last > range->first)
            end += sprintf(end, "-%" PRIu64, range->last);
    }
    return text;
}

bool idset_seek(const struct idset *set, uint64_t *id)
{
    size_t low = 0, high = set->ranges.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (set->ranges.at[middle].last < *id)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == set->ranges.count)
        return false;
    *id = MAX(*id, set->ranges.at[low].first);
    return true;
}

bool idset_has(const struct idset *set, uint64_t id)
{
    uint64_t found = id;

    return idset_seek(set, &found) && found == id;
}

uint64_t idset_size(const struct idset *set)
{
    uint64_t size = 0;

    list_each (range, &set->ranges) {
        if (range->last - range->first >= UINT64_MAX - size)
            return UINT64_MAX;
        size += range->last - range->first + 1;
    }
    return size;
}

uint64_t idset_highest(const struct idset *set)
{
    return set->ranges.count ? list_last(&set->ranges)->last : 0;
}
