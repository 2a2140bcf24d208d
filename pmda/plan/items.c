/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/items.h"

struct item_maker {
    struct capacity *capacity;
    struct table item_of; /* by a member's position */
    unsigned visit;
};

static struct pack_item *item_of(const struct item_maker *maker, const struct member *member)
{
    return table_get(&maker->item_of, &member->position, sizeof(member->position));
}

static void add_member(struct item_maker *maker, struct pack_item *item, struct member *member)
{
    struct pool *scratch = maker->capacity->scratch;

    list_add(scratch, &item->members, member);
    item->load.size++;
    item->load.general += member->counter_class == COUNTER_GENERAL;
    item->load.counters += member_uses_counter(member);
    item->load.lone_events += member_stands_alone(member);
    table_put(scratch, &maker->item_of, &member->position, sizeof(member->position), item);
}

/* Merges the items that have a weak group's members into the earliest of them, if they fit. */
static bool tie(struct item_maker *maker, const member_list *members)
{
    struct bin bin = {.load = {0}};
    struct pack_item *earliest = NULL;

    maker->visit++;
    list_each (member, members) {
        struct pack_item *item = item_of(maker, *member);

        /* A member that is for other CPUs, or for another target, has no item here. */
        if (!item || item->visit == maker->visit)
            continue;
        item->visit = maker->visit;
        bin_put(maker->capacity->scratch, &bin, item);
        if (!earliest || item->members.at[0]->position < earliest->members.at[0]->position)
            earliest = item;
    }
    if (!bin_fits(maker->capacity, &bin))
        return false;
    list_each (item, &bin.items) {
        if (*item == earliest)
            continue;
        list_each (member, &(*item)->members)
            add_member(maker, earliest, *member);
        (*item)->members.count = 0;
    }
    return true;
}

item_list items_make(struct capacity *capacity, const member_list *members,
                     const weak_members_list *weak, weak_group_list *split)
{
    struct pool *scratch = capacity->scratch;
    struct item_maker maker = {.capacity = capacity};
    struct table by_required_group = {0};
    item_list items = {0};
    size_t kept = 0;

    list_each (member, members) {
        uint64_t key = member_required_group(*member);
        struct pack_item *item =
            table_get_or_add(scratch, &by_required_group, &key, sizeof(key), sizeof(*item));

        if (!item->members.count)
            list_add(scratch, &items, item);
        add_member(&maker, item, *member);
    }
    list_each (each, weak)
        if (!tie(&maker, &each->members))
            list_add(scratch, split, each->group);
    list_each (item, &items) {
        (*item)->visit = 0;
        if ((*item)->members.count)
            items.at[kept++] = *item;
    }
    items.count = kept;
    return items;
}
