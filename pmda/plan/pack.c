/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/pack.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* These bound the trial opens for hundreds of events, where one more group matters little. */
enum {
    MISSES_MAX = 32,
    IMPROVING_TRIALS_MAX = 4000
};

/* What an item or a bin needs. */
struct load {
    unsigned size;            /* events */
    unsigned general;         /* general-purpose counters */
    unsigned counters;        /* those and the fixed ones */
    unsigned topdown_items;   /* there is one slots counter, so a group takes one at most */
    unsigned exclusive_items; /* pinned or exclusive, and so alone in their groups */
};

/* What cannot be split: one event, an explicit group, or slots with its pseudo events. */
struct pack_item {
    member_list members;
    struct load load;
    bool packed;
    unsigned visit; /* the last search that moved it */
};

/* A group being filled. */
struct bin {
    LIST(struct pack_item *) items;
    struct load load;
};

struct packer {
    struct pool scratch;
    const struct fit_test *fit_test;
    const struct pmu *pmu;
    int cpu;
    unsigned limit, visit;
    size_t trials;
    LIST(struct pack_item *) items;
    LIST(struct bin) bins;
    member_list trial;
};

static int rank(const struct member *member)
{
    return member->must_lead ? 0 : member->counter_class == COUNTER_NONE ? 2 : 1;
}

static int by_rank(const void *a, const void *b)
{
    const struct member *left = *(struct member *const *)a, *right = *(struct member *const *)b;

    return THREE_WAY(rank(left), rank(right)) ?: THREE_WAY(left->position, right->position);
}

void members_sort(member_list *members)
{
    list_sort(members, by_rank);
}

static void load_add(struct load *load, const struct load *more, int sign)
{
    load->size += (unsigned)sign * more->size;
    load->general += (unsigned)sign * more->general;
    load->counters += (unsigned)sign * more->counters;
    load->topdown_items += (unsigned)sign * more->topdown_items;
    load->exclusive_items += (unsigned)sign * more->exclusive_items;
}

static void make_items(struct packer *packer, const member_list *members)
{
    struct table by_explicit_group = {0}, by_head = {0};

    list_each (each, members) {
        const struct member *member = *each, *head = member->explicit_group ? member : member->leader ?: member;
        struct table *items = head->explicit_group ? &by_explicit_group : &by_head;
        const void *key =
            head->explicit_group ? (const void *)&head->explicit_group : &head->position;
        size_t size = head->explicit_group ? sizeof(head->explicit_group) : sizeof(head->position);
        struct pack_item *item = table_get(items, key, size);

        if (!item) {
            item = pool_new(&packer->scratch, struct pack_item);
            table_put(&packer->scratch, items, key, size, item);
            list_add(&packer->scratch, &packer->items, item);
        }
        list_add(&packer->scratch, &item->members, *each);
        item->load.size++;
        item->load.general += member->counter_class == COUNTER_GENERAL;
        item->load.counters +=
            member->counter_class == COUNTER_GENERAL || member->counter_class == COUNTER_FIXED;
        item->load.topdown_items |= member->counter_class == COUNTER_PSEUDO;
        item->load.exclusive_items |=
            (member->key.encoding.flags & (ENCODING_PINNED | ENCODING_EXCLUSIVE)) != 0;
    }
}

static void gather(struct pool *pool, member_list *members, const struct bin *bin)
{
    members->count = 0;
    list_each (item, &bin->items)
        list_each (member, &(*item)->members)
            list_add(pool, members, *member);
    members_sort(members);
}

static bool bin_fits(struct packer *packer, const struct bin *bin)
{
    if (bin->items.count == 1)
        return true;
    if (bin->load.exclusive_items || bin->load.topdown_items > 1 ||
        bin->load.size > packer->pmu->group_max ||
        (packer->limit && bin->load.counters > packer->limit))
        return false;
    if (pmu_has(packer->pmu, PMU_UNLIMITED))
        return true;
    packer->trials++;
    gather(&packer->scratch, &packer->trial, bin);
    return packer->fit_test->fits(packer->fit_test->state, &packer->trial, packer->cpu) == 0;
}

static void put(struct packer *packer, struct bin *bin, struct pack_item *item)
{
    list_add(&packer->scratch, &bin->items, item);
    load_add(&bin->load, &item->load, 1);
}

static void take_out(struct bin *bin, size_t index)
{
    struct pack_item **at = &bin->items.at[index];

    load_add(&bin->load, &(*at)->load, -1);
    memmove(at, at + 1, (--bin->items.count - index) * sizeof(*at));
}

static bool try_put(struct packer *packer, struct bin *bin, struct pack_item *item)
{
    put(packer, bin, item);
    if (bin_fits(packer, bin))
        return true;
    take_out(bin, bin->items.count - 1);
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
        struct bin bin = {0};
        unsigned misses = 0;

        if (packer->items.at[first]->packed)
            continue;
        for (size_t i = first; i < packer->items.count && misses < MISSES_MAX; i++) {
            struct pack_item *item = packer->items.at[i];

            if (!item->packed && !(item->packed = try_put(packer, &bin, item)))
                misses++;
        }
        list_add(&packer->scratch, &packer->bins, bin);
    }
}

static void replace(struct bin *bin, size_t index, struct pack_item *item)
{
    load_add(&bin->load, &bin->items.at[index]->load, -1);
    load_add(&bin->load, &item->load, 1);
    bin->items.at[index] = item;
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
        for (size_t i = 0; bin != excluded && bin != from && i < bin->items.count; i++) {
            struct pack_item *evicted = bin->items.at[i];

            if (evicted->visit == packer->visit || packer->trials > IMPROVING_TRIALS_MAX)
                continue;
            packer->trials++;
            replace(bin, i, item);
            if (bin_fits(packer, bin) && move_elsewhere(packer, evicted, excluded, bin))
                return true;
            replace(bin, i, evicted);
        }
    }
    return false;
}

/* Assumes that no group can hold more than the fullest one does. */
static bool could_be_fewer(const struct packer *packer)
{
    size_t total = 0, most = 0, bins = 0;

    list_each (bin, &packer->bins) {
        total += bin->load.exclusive_items ? 0 : bin->load.counters;
        most = MAX(most, bin->load.counters);
        bins += !bin->load.exclusive_items;
    }
    return bins > 1 && total <= most * (bins - 1);
}

static bool drop_lightest_bin(struct packer *packer)
{
    struct bin *lightest = NULL;

    list_each (bin, &packer->bins)
        if (!bin->load.exclusive_items &&
            (!lightest || bin->load.counters <= lightest->load.counters))
            lightest = bin;
    while (lightest && lightest->items.count) {
        packer->visit++;
        if (!move_elsewhere(packer, *list_last(&lightest->items), lightest, NULL))
            return false;
        take_out(lightest, lightest->items.count - 1);
    }
    if (lightest)
        *lightest = packer->bins.at[--packer->bins.count];
    return lightest != NULL;
}

static bool shift_one(struct packer *packer, struct bin *from, struct bin *to)
{
    for (size_t i = from->items.count; i-- > 0 && from->load.general >= to->load.general + 2;) {
        struct pack_item *item = from->items.at[i];

        if (item->load.general && to->load.general + item->load.general < from->load.general &&
            try_put(packer, to, item)) {
            take_out(from, i);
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
                if (packer->trials > IMPROVING_TRIALS_MAX)
                    return;
                moved |= shift_one(packer, &packer->bins.at[i], to);
            }
        }
    }
}

layout_list pack(struct pool *pool, const member_list *members, const struct fit_test *fit_test,
                 int cpu, unsigned limit)
{
    struct packer packer = {
        .fit_test = fit_test, .pmu = members->at[0]->pmu, .cpu = cpu, .limit = limit};
    layout_list layouts = {0};

    make_items(&packer, members);
    fill_bins(&packer);
    if (!pmu_has(packer.pmu, PMU_UNLIMITED)) {
        packer.trials = 0;
        while (could_be_fewer(&packer) && drop_lightest_bin(&packer))
            continue;
        packer.trials = 0;
        balance(&packer);
    }
    list_each (bin, &packer.bins) {
        struct group_layout layout = {.splittable = bin->items.count > 1 && bin->load.counters > 1};

        gather(pool, &layout.members, bin);
        list_each (member, &layout.members)
            layout.uses[(*member)->counter_class]++;
        list_add(pool, &layouts, layout);
    }
    pool_free(&packer.scratch);
    return layouts;
}
