/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which instances a client has asked for. */
#pragma once

#include "metrics/catalog.h"

struct profile {
    const pmProfile *sent; /* NULL for everything */
    unsigned serial;
};

/* Sorts the lists of instances in place. They must last until the next profile. */
void profile_set(struct profile *profile, pmProfile *sent);
struct selection profile_look_up(const struct profile *profile, pmInDom indom);
bool profile_lists(const pmInDomProfile *list, int instance);

/*
 * For a profile that was sent. The indom may be NULL. The result is kept in it, since thousands of
 * metrics can share one.
 */
static inline struct selection profile_selection(const struct profile *profile, struct indom *indom)
{
    if (!indom)
        return (struct selection){.all = true};
    if (indom->profile_serial != profile->serial) {
        indom->profile_serial = profile->serial;
        indom->selection = profile_look_up(profile, indom->id);
    }
    return indom->selection;
}

static inline bool selection_has(struct selection selection, int instance)
{
    if (selection.all || !selection.list)
        return selection.all;
    return profile_lists(selection.list, instance) == selection.listed_are_wanted;
}
