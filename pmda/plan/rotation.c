/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/rotation.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    PERCENT_OF_STOCK = 95,
    /* Up to this many bins every choice of w is tried, which is 35 trials at most. */
    ALL_CHOICES_MAX = 7,
    /* With more items the fewest bins nearly always do, and the search would be slow. */
    SEARCHED_ITEMS_MAX = 512
};

struct search {
    struct capacity *capacity;
    item_list items; /* in the config's order */
    size_t run;      /* this many consecutive items fit together, wherever they begin */
    struct bin trial;
};

static int by_position(const void *a, const void *b)
{
    return THREE_WAY((*(struct pack_item *const *)a)->members.at[0]->position,
                     (*(struct pack_item *const *)b)->members.at[0]->position);
}

static int heavier(const struct load *a, const struct load *b)
{
    return THREE_WAY(b->general, a->general) ?: THREE_WAY(b->counters, a->counters)
                                              ?: THREE_WAY(b->size, a->size);
}

static int heaviest_item_first(const void *a, const void *b)
{
    return heavier(&(*(struct pack_item *const *)a)->load, &(*(struct pack_item *const *)b)->load)
               ?: by_position(a, b);
}

static int heaviest_bin_first(const void *a, const void *b)
{
    const struct bin *left = a, *right = b;

    return heavier(&left->load, &right->load) ?: by_position(left->items.at, right->items.at);
}

static void empty(struct bin *bin)
{
    bin->items.count = 0;
    bin->load = (struct load){0};
}

/* How many bins must run at once to match the duty cycle of the items as single groups. */
static size_t needed_at_once(const struct search *search, size_t bins)
{
    return howmany(PERCENT_OF_STOCK * search->run * bins, 100 * MAX(search->items.count, 1));
}

static bool run_fits(struct search *search, size_t first, size_t length)
{
    empty(&search->trial);
    for (size_t i = first; i < first + length; i++)
        bin_put(search->capacity->scratch, &search->trial,
                search->items.at[i % search->items.count]);
    return bin_fits(search->capacity, &search->trial);
}

/* Stops early once the run is so short that one of `bins` at a time is enough. */
static void measure_run(struct search *search, size_t bins)
{
    search->run = 1;
    while (search->run < search->items.count && run_fits(search, 0, search->run + 1))
        search->run++;
    for (size_t first = 1; first < search->items.count && needed_at_once(search, bins) > 1; first++)
        while (!run_fits(search, first, search->run))
            search->run--;
}

static void add_to_trial(struct search *search, const struct bin *bin)
{
    list_each (item, &bin->items)
        bin_put(search->capacity->scratch, &search->trial, *item);
}

static bool every_choice_fits(struct search *search, const bin_list *bins, size_t at_once)
{
    for (unsigned chosen = 1; chosen < 1U << bins->count; chosen++) {
        if ((size_t)__builtin_popcount(chosen) != at_once)
            continue;
        empty(&search->trial);
        for (size_t i = 0; i < bins->count; i++)
            if (chosen >> i & 1)
                add_to_trial(search, &bins->at[i]);
        if (!bin_fits(search->capacity, &search->trial))
            return false;
    }
    return true;
}

/*
 * A reload or a pause can change the kernel's order, so the plan does not lean on it. Of many bins,
 * the fullest together and each run in the order of opening stand for every choice.
 */
static bool bins_fit(struct search *search, const bin_list *bins, size_t at_once)
{
    if (bins->count <= ALL_CHOICES_MAX)
        return every_choice_fits(search, bins, at_once);
    for (size_t first = 0; first < bins->count; first++) {
        empty(&search->trial);
        for (size_t i = first; i < first + at_once; i++)
            add_to_trial(search, &bins->at[i % bins->count]);
        if (!bin_fits(search->capacity, &search->trial))
            return false;
    }
    return true;
}

/* Each item goes to the lightest bin so far. */
static void deal(struct pool *pool, const item_list *items, bin_list *bins)
{
    list_each (bin, bins)
        empty(bin);
    list_each (item, items) {
        struct bin *lightest = bins->at;

        list_each (bin, bins)
            if (heavier(&lightest->load, &bin->load) < 0)
                lightest = bin;
        bin_put(pool, lightest, *item);
    }
    list_sort(bins, heaviest_bin_first);
}

/* Adds bins until enough of them fit at once. Returns how many do, or 0 if enough never do. */
static size_t deal_into_more(struct search *search, bin_list *bins)
{
    struct pool *scratch = search->capacity->scratch;
    item_list heaviest_first = {0};

    list_each (item, &search->items)
        list_add(scratch, &heaviest_first, *item);
    list_sort(&heaviest_first, heaviest_item_first);
    while (bins->count + 1 < search->items.count && search->items.count <= SEARCHED_ITEMS_MAX) {
        size_t at_once = needed_at_once(search, bins->count + 1);

        list_add(scratch, bins, {.load = {0}});
        deal(scratch, &heaviest_first, bins);
        if (at_once < bins->count && bins_fit(search, bins, at_once))
            return at_once;
    }
    return 0;
}

unsigned rotation_regroup(struct capacity *capacity, bin_list *bins)
{
    struct search search = {.capacity = capacity};
    size_t at_once;

    if (bins->count < 2)
        return 1;
    list_each (bin, bins)
        list_each (item, &bin->items)
            list_add(capacity->scratch, &search.items, *item);
    list_sort(&search.items, by_position);
    measure_run(&search, bins->count);
    if (needed_at_once(&search, bins->count) <= 1)
        return 1;
    if ((at_once = deal_into_more(&search, bins)))
        return (unsigned)at_once;
    bins->count = 0;
    list_each (item, &search.items) {
        list_add(capacity->scratch, bins, {.load = {0}});
        bin_put(capacity->scratch, list_last(bins), *item);
    }
    return (unsigned)search.run;
}
