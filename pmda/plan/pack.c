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

struct load {
    unsigned size, general, weight, pseudo_parcels, loners;
};

/* What cannot be split: one event, a bond, or slots with its pseudo events. */
struct parcel {
    member_list members;
    struct load load;
    bool packed;
    unsigned visit;
};

struct bin {
    LIST(struct parcel *) parcels;
    struct load load;
};

struct packer {
    struct pool scratch;
    const struct oracle *oracle;
    const struct pmu *pmu;
    int cpu;
    unsigned limit, visit;
    size_t trials;
    LIST(struct parcel *) parcels;
    LIST(struct bin) bins;
    member_list trial;
};

static int rank(const struct member *member)
{
    return member->leads ? 0 : member->cost == COST_FREE ? 2 : 1;
}

static int by_rank(const void *a, const void *b)
{
    const struct member *left = *(struct member *const *)a, *right = *(struct member *const *)b;

    return THREE_WAY(rank(left), rank(right)) ?: THREE_WAY(left->order, right->order);
}

void members_arrange(member_list *members)
{
    list_sort(members, by_rank);
}

static void load_add(struct load *load, const struct load *more, int sign)
{
    load->size += (unsigned)sign * more->size;
    load->general += (unsigned)sign * more->general;
    load->weight += (unsigned)sign * more->weight;
    load->pseudo_parcels += (unsigned)sign * more->pseudo_parcels;
    load->loners += (unsigned)sign * more->loners;
}

static void make_parcels(struct packer *packer, const member_list *members)
{
    struct table by_bond = {0}, by_head = {0};

    list_each (each, members) {
        const struct member *member = *each, *head = member->bond ? member : member->leader ?: member;
        struct table *parcels = head->bond ? &by_bond : &by_head;
        const void *key = head->bond ? (const void *)&head->bond : &head->order;
        size_t size = head->bond ? sizeof(head->bond) : sizeof(head->order);
        struct parcel *parcel = table_get(parcels, key, size);

        if (!parcel) {
            parcel = pool_new(&packer->scratch, struct parcel);
            table_put(&packer->scratch, parcels, key, size, parcel);
            list_add(&packer->scratch, &packer->parcels, parcel);
        }
        list_add(&packer->scratch, &parcel->members, *each);
        parcel->load.size++;
        parcel->load.general += member->cost == COST_GENERAL;
        parcel->load.weight += member->cost == COST_GENERAL || member->cost == COST_FIXED;
        parcel->load.pseudo_parcels |= member->cost == COST_PSEUDO;
        parcel->load.loners |=
            (member->key.encoding.flags & (ENCODING_PINNED | ENCODING_EXCLUSIVE)) != 0;
    }
}

static void gather(struct pool *pool, member_list *members, const struct bin *bin)
{
    members->count = 0;
    list_each (parcel, &bin->parcels)
        list_each (member, &(*parcel)->members)
            list_add(pool, members, *member);
    members_arrange(members);
}

static bool bin_fits(struct packer *packer, const struct bin *bin)
{
    if (bin->parcels.count == 1)
        return true;
    if (bin->load.loners || bin->load.pseudo_parcels > 1 ||
        bin->load.size > packer->pmu->group_max ||
        (packer->limit && bin->load.weight > packer->limit))
        return false;
    if (packer->pmu->unlimited)
        return true;
    packer->trials++;
    gather(&packer->scratch, &packer->trial, bin);
    return packer->oracle->fits(packer->oracle->state, &packer->trial, packer->cpu) == 0;
}

static void put(struct packer *packer, struct bin *bin, struct parcel *parcel)
{
    list_add(&packer->scratch, &bin->parcels, parcel);
    load_add(&bin->load, &parcel->load, 1);
}

static void take_out(struct bin *bin, size_t index)
{
    struct parcel **at = &bin->parcels.at[index];

    load_add(&bin->load, &(*at)->load, -1);
    memmove(at, at + 1, (--bin->parcels.count - index) * sizeof(*at));
}

static bool try_put(struct packer *packer, struct bin *bin, struct parcel *parcel)
{
    put(packer, bin, parcel);
    if (bin_fits(packer, bin))
        return true;
    take_out(bin, bin->parcels.count - 1);
    return false;
}

/* Bonds go first, as they are the hardest to place; otherwise neighbours stay together. */
static int by_difficulty(const void *a, const void *b)
{
    const struct parcel *left = *(struct parcel *const *)a, *right = *(struct parcel *const *)b;

    return THREE_WAY(MAX(right->load.weight, 1), MAX(left->load.weight, 1))
               ?: THREE_WAY(left->members.at[0]->order, right->members.at[0]->order);
}

static void fill_bins(struct packer *packer)
{
    list_sort(&packer->parcels, by_difficulty);
    for (size_t first = 0; first < packer->parcels.count; first++) {
        struct bin bin = {0};
        unsigned misses = 0;

        if (packer->parcels.at[first]->packed)
            continue;
        for (size_t i = first; i < packer->parcels.count && misses < MISSES_MAX; i++) {
            struct parcel *parcel = packer->parcels.at[i];

            if (!parcel->packed && !(parcel->packed = try_put(packer, &bin, parcel)))
                misses++;
        }
        list_add(&packer->scratch, &packer->bins, bin);
    }
}

static void replace(struct bin *bin, size_t index, struct parcel *parcel)
{
    load_add(&bin->load, &bin->parcels.at[index]->load, -1);
    load_add(&bin->load, &parcel->load, 1);
    bin->parcels.at[index] = parcel;
}

/* Finds room outside `shunned`, if need be by a chain of swaps: some events fit few counters. */
static bool rehouse(struct packer *packer, struct parcel *parcel, const struct bin *shunned,
                    const struct bin *from)
{
    parcel->visit = packer->visit;
    list_each (bin, &packer->bins)
        if (bin != shunned && bin != from && try_put(packer, bin, parcel))
            return true;
    list_each (bin, &packer->bins) {
        for (size_t i = 0; bin != shunned && bin != from && i < bin->parcels.count; i++) {
            struct parcel *evicted = bin->parcels.at[i];

            if (evicted->visit == packer->visit || packer->trials > IMPROVING_TRIALS_MAX)
                continue;
            packer->trials++;
            replace(bin, i, parcel);
            if (bin_fits(packer, bin) && rehouse(packer, evicted, shunned, bin))
                return true;
            replace(bin, i, evicted);
        }
    }
    return false;
}

/* No group holds more than the first one filled did, which says when to stop looking. */
static bool could_be_fewer(const struct packer *packer)
{
    size_t total = 0, most = 0, bins = 0;

    list_each (bin, &packer->bins) {
        total += bin->load.loners ? 0 : bin->load.weight;
        most = MAX(most, bin->load.weight);
        bins += !bin->load.loners;
    }
    return bins > 1 && total <= most * (bins - 1);
}

static bool drop_lightest_bin(struct packer *packer)
{
    struct bin *lightest = NULL;

    list_each (bin, &packer->bins)
        if (!bin->load.loners && (!lightest || bin->load.weight <= lightest->load.weight))
            lightest = bin;
    while (lightest && lightest->parcels.count) {
        packer->visit++;
        if (!rehouse(packer, *list_last(&lightest->parcels), lightest, NULL))
            return false;
        take_out(lightest, lightest->parcels.count - 1);
    }
    if (lightest)
        *lightest = packer->bins.at[--packer->bins.count];
    return lightest != NULL;
}

static bool shift_one(struct packer *packer, struct bin *from, struct bin *to)
{
    for (size_t i = from->parcels.count; i-- > 0 && from->load.general >= to->load.general + 2;) {
        struct parcel *parcel = from->parcels.at[i];

        if (parcel->load.general && to->load.general + parcel->load.general < from->load.general &&
            try_put(packer, to, parcel)) {
            take_out(from, i);
            return true;
        }
    }
    return false;
}

/* Even groups leave a counter spare in each, so one that is taken away starves none of them. */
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

layout pack(struct pool *pool, const member_list *members, const struct oracle *oracle, int cpu,
            unsigned limit)
{
    struct packer packer = {
        .oracle = oracle, .pmu = members->at[0]->pmu, .cpu = cpu, .limit = limit};
    layout lineups = {0};

    make_parcels(&packer, members);
    fill_bins(&packer);
    if (!packer.pmu->unlimited) {
        packer.trials = 0;
        while (could_be_fewer(&packer) && drop_lightest_bin(&packer))
            continue;
        packer.trials = 0;
        balance(&packer);
    }
    list_each (bin, &packer.bins) {
        struct lineup lineup = {.splittable = bin->parcels.count > 1 && bin->load.weight > 1};

        gather(pool, &lineup.members, bin);
        list_each (member, &lineup.members)
            lineup.uses[(*member)->cost]++;
        list_add(pool, &lineups, lineup);
    }
    pool_free(&packer.scratch);
    return lineups;
}
