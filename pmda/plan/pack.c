/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/pack.h"

#include <stdlib.h>
#include <sys/param.h>

#include "plan/items.h"
#include "plan/rotation.h"

/* These bound the trial opens for hundreds of events, where one more group matters little. */
enum {
    MISSES_MAX = 32,
    IMPROVING_TRIALS_MAX = 4000
};

struct packer {
    struct pool *scratch;
    struct capacity *capacity;
    unsigned visit;
    item_list items;
    bin_list bins;
};

static bool try_put(struct packer *packer, struct bin *bin, struct pack_item *item)
{
    bin_put(packer->scratch, bin, item);
    if (bin_fits(packer->capacity, bin))
        return true;
    bin_take_out(bin, bin->items.count - 1);
    return false;
}

/* Large items go first, as they are the hardest to fit; otherwise neighbours stay together. */
static int by_difficulty(const void *a, const void *b)
{
    const struct pack_item *left = *(struct pack_item *const *)a,
                           *right = *(struct pack_item *const *)b;

    return THREE_WAY(MAX(right->load.counters, 1), MAX(left->load.counters, 1))
               ?: THREE_WAY(left->members.at[0]->position, right->members.at[0]->position);
}

static void fill_bins(struct packer *packer)
{
    list_sort(&packer->items, by_difficulty);
    for (size_t first = 0; first < packer->items.count; first++) {
        struct bin bin = {.load = {0}};
        unsigned misses = 0;

        if (packer->items.at[first]->packed)
            continue;
        for (size_t i = first; i < packer->items.count && misses < MISSES_MAX; i++) {
            struct pack_item *item = packer->items.at[i];

            if (item->packed)
                continue;
            item->packed = try_put(packer, &bin, item);
            if (!item->packed)
                misses++;
        }
        list_add(packer->scratch, &packer->bins, bin);
    }
}

/* Finds room outside `excluded`, if need be by a chain of swaps: some events fit few counters. */
static bool move_elsewhere(struct packer *packer, struct pack_item *item,
                           const struct bin *excluded, const struct bin *from)
{
    item->visit = packer->visit;
    list_each (bin, &packer->bins)
        if (bin != excluded && bin != from && try_put(packer, bin, item))
            return true;
    list_each (bin, &packer->bins) {
        if (bin == excluded || bin == from)
            continue;
        for (size_t i = 0; i < bin->items.count; i++) {
            struct pack_item *evicted = bin->items.at[i];

            if (evicted->visit == packer->visit || packer->capacity->trials > IMPROVING_TRIALS_MAX)
                continue;
            packer->capacity->trials++;
            bin_replace(bin, i, item);
            if (bin_fits(packer->capacity, bin) && move_elsewhere(packer, evicted, excluded, bin))
                return true;
            bin_replace(bin, i, evicted);
        }
    }
    return false;
}

/* Assumes that no group can hold more than the fullest one does. */
static bool could_be_fewer(const struct packer *packer)
{
    size_t total = 0, most = 0, bins = 0;

    list_each (bin, &packer->bins) {
        most = MAX(most, bin->load.counters);
        if (bin->load.lone_events)
            continue;
        total += bin->load.counters;
        bins++;
    }
    return bins > 1 && total <= most * (bins - 1);
}

static bool drop_lightest_bin(struct packer *packer)
{
    struct bin *lightest = NULL;

    list_each (bin, &packer->bins)
        if (!bin->load.lone_events && (!lightest || bin->load.counters <= lightest->load.counters))
            lightest = bin;
    if (!lightest)
        return false;
    while (lightest->items.count) {
        packer->visit++;
        if (!move_elsewhere(packer, *list_last(&lightest->items), lightest, NULL))
            return false;
        bin_take_out(lightest, lightest->items.count - 1);
    }
    *lightest = *list_last(&packer->bins);
    packer->bins.count--;
    return true;
}

/* Moves one item, if that brings the two bins closer in their general counters. */
static bool shift_one(struct packer *packer, struct bin *from, struct bin *to)
{
    if (from->load.general < to->load.general + 2)
        return false;
    for (size_t i = from->items.count; i-- > 0;) {
        struct pack_item *item = from->items.at[i];

        if (item->load.general && to->load.general + item->load.general < from->load.general &&
            try_put(packer, to, item)) {
            bin_take_out(from, i);
            return true;
        }
    }
    return false;
}

/* Groups of equal size each leave a counter spare, so none starves if another user takes one. */
static void balance(struct packer *packer)
{
    for (bool moved = true; moved;) {
        moved = false;
        list_each (to, &packer->bins) {
            for (size_t i = packer->bins.count; i-- > 0;) {
                if (packer->capacity->trials > IMPROVING_TRIALS_MAX)
                    return;
                moved |= shift_one(packer, &packer->bins.at[i], to);
            }
        }
    }
}

static struct group_layout *layout_of_first(struct pool *pool, struct packer *packer,
                                            unsigned at_once)
{
    struct group_layout *layout = pool_new(pool, struct group_layout);
    struct bin all = {.load = {0}};

    for (unsigned i = 0; i < at_once; i++)
        list_each (item, &packer->bins.at[i].items)
            bin_put(packer->scratch, &all, *item);
    *layout = bin_layout(pool, &all);
    return layout;
}

/* Pinned groups take no turns, so they are laid out at once and leave the bins. */
static void take_pinned(struct pool *pool, struct packer *packer, struct packing *packing)
{
    size_t kept = 0;

    list_each (bin, &packer->bins) {
        if (member_is_pinned(bin->items.at[0]->members.at[0]))
            list_add(pool, &packing->layouts, bin_layout(pool, bin));
        else
            packer->bins.at[kept++] = *bin;
    }
    packer->bins.count = kept;
}

struct packing pack(struct pool *pool, const member_list *members, const weak_members_list *weak,
                    struct capacity *capacity)
{
    struct packer packer = {.scratch = capacity->scratch, .capacity = capacity};
    struct packing packing = {.at_once = 1};
    bool splittable = false;

    packer.items = items_make(capacity, members, weak, &packing.split);
    fill_bins(&packer);
    if (!pmu_has(capacity->pmu, PMU_UNLIMITED)) {
        capacity->trials = 0;
        while (could_be_fewer(&packer) && drop_lightest_bin(&packer))
            continue;
        capacity->trials = 0;
        balance(&packer);
        take_pinned(pool, &packer, &packing);
        packing.at_once = rotation_regroup(capacity, &packer.bins);
    }
    packing.rotating = (unsigned)packer.bins.count;
    list_each (bin, &packer.bins) {
        list_add(pool, &packing.layouts, bin_layout(pool, bin));
        splittable |= list_last(&packing.layouts)->splittable;
    }
    if (packing.at_once > 1 && splittable)
        packing.side_by_side = layout_of_first(pool, &packer, packing.at_once);
    return packing;
}
