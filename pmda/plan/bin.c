/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/bin.h"

#include <string.h>

static void load_add(struct load *load, const struct load *more, int sign)
{
    load->size += (unsigned)sign * more->size;
    load->general += (unsigned)sign * more->general;
    load->counters += (unsigned)sign * more->counters;
    load->lone_events += (unsigned)sign * more->lone_events;
}

void bin_put(struct pool *pool, struct bin *bin, struct pack_item *item)
{
    list_add(pool, &bin->items, item);
    load_add(&bin->load, &item->load, 1);
}

void bin_take_out(struct bin *bin, size_t index)
{
    struct pack_item **at = &bin->items.at[index];

    load_add(&bin->load, &(*at)->load, -1);
    memmove(at, at + 1, (--bin->items.count - index) * sizeof(*at));
}

void bin_replace(struct bin *bin, size_t index, struct pack_item *item)
{
    load_add(&bin->load, &bin->items.at[index]->load, -1);
    load_add(&bin->load, &item->load, 1);
    bin->items.at[index] = item;
}

bool bin_fits(struct capacity *capacity, const struct bin *bin)
{
    struct member *members[GROUP_MAX];
    size_t count = 0;

    if (bin->items.count <= 1)
        return true;
    if (bin->load.lone_events ||
        bin->load.size + pmu_needs_software_sibling(capacity->pmu) > capacity->pmu->group_max)
        return false;
    /* Such a PMU may have thousands of events, and nothing else can keep them apart. */
    if (pmu_has(capacity->pmu, PMU_UNLIMITED))
        return true;
    list_each (item, &bin->items)
        list_each (member, &(*item)->members)
            members[count++] = *member;
    return capacity_fits(capacity, &(member_list){members, count, 0});
}

struct group_layout bin_layout(struct pool *pool, const struct bin *bin)
{
    struct group_layout layout = {0};

    list_each (item, &bin->items) {
        list_each (member, &(*item)->members) {
            list_add(pool, &layout.members, *member);
            layout.uses[(*member)->counter_class]++;
            layout.splittable |=
                bin->load.counters > 1 &&
                member_required_group(*member) != member_required_group(layout.members.at[0]);
        }
    }
    members_sort(&layout.members);
    return layout;
}
