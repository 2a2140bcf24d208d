/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/profile.h"

static int by_id(const void *a, const void *b)
{
    return THREE_WAY(*(const int *)a, *(const int *)b);
}

void profile_set(struct profile *profile, pmProfile *sent)
{
    bool everything = sent && sent->state == PM_PROFILE_INCLUDE && !sent->profile_len;

    profile->sent = everything ? NULL : sent;
    profile->serial++;
    for (int i = 0; sent && i < sent->profile_len; i++) {
        pmInDomProfile *list = &sent->profile[i];

        if (list->instances_len > 1)
            qsort(list->instances, (size_t)list->instances_len, sizeof(int), by_id);
    }
}

/* A profile's state is the default for an indom, and its list holds the exceptions. */
struct selection profile_look_up(const struct profile *profile, pmInDom indom)
{
    const pmProfile *sent = profile->sent;

    for (int i = 0; i < sent->profile_len; i++) {
        const pmInDomProfile *list = &sent->profile[i];

        if (list->indom != indom)
            continue;
        if (list->instances_len > 0)
            return (struct selection){.listed_are_wanted = list->state == PM_PROFILE_EXCLUDE,
                                      .list = list};
        return (struct selection){.all = list->state == PM_PROFILE_INCLUDE};
    }
    return (struct selection){.all = sent->state == PM_PROFILE_INCLUDE};
}

bool profile_lists(const pmInDomProfile *list, int instance)
{
    return bsearch(&instance, list->instances, (size_t)list->instances_len, sizeof(int), by_id) !=
           NULL;
}
