/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input is a list of CPUs, chips or bits, such as "0-3,8". */
#include "common/text.h"
#include "fuzz/fuzz.h"

static void require_tidy(const struct idset *set, const char *text)
{
    list_each (range, &set->ranges) {
        REQUIRE(range->first <= range->last, text);
        REQUIRE(range == set->ranges.at ||
                    (range[-1].last < range->first && range[-1].last + 1 < range->first),
                text);
        REQUIRE(idset_has(set, range->first) && idset_has(set, range->last), text);
        REQUIRE(range->last == UINT64_MAX || !idset_has(set, range->last + 1), text);
    }
}

/* Reads the list again with libc, and adds its items one at a time, last first. */
static struct idset rebuild(struct pool *pool, const char *text)
{
    text_list items = text_split(pool, text, ",");
    struct idset set = {0};

    while (items.count--) {
        const char *first = items.at[items.count], *dash = strchr(first, '-');
        const char *last = dash ? dash + 1 : first;

        idset_add(pool, &set, strtoull(first, NULL, text_after(first, "0x") ? 16 : 10),
                  strtoull(last, NULL, text_after(last, "0x") ? 16 : 10));
    }
    return set;
}

static void require_true_size(const struct idset *set, const char *text)
{
    enum {
        WALKED_MAX = 1000
    };
    uint64_t walked = 0;

    idset_each (id, set)
        if (++walked == WALKED_MAX)
            break;
    REQUIRE(walked == WALKED_MAX ? idset_size(set) >= walked : idset_size(set) == walked, text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    const char *text = text_trim(pool_slice(&pool, (const char *)data, size));
    struct idset set, again, rebuilt;

    if (idset_parse(&pool, text, &set)) {
        const char *formatted = idset_format(&pool, &set);

        require_tidy(&set, text);
        require_true_size(&set, text);
        REQUIRE(idset_parse(&pool, formatted, &again), text);
        REQUIRE(strcmp(idset_format(&pool, &again), formatted) == 0, text);
        rebuilt = rebuild(&pool, text);
        REQUIRE(strcmp(idset_format(&pool, &rebuilt), formatted) == 0, text);
    } else {
        REQUIRE(!set.ranges.count, text);
    }
    pool_free(&pool);
    return 0;
}
