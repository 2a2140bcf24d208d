/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens the archives of -a one at a time, as a search for samples comes to them. */
#include "tools/pcp-perfevent/sampler_private.h"

/* A metric may have another PMID in each archive, or be missing. */
static void look_up_metrics(struct sampler *sampler)
{
    struct pool *pool = &sampler->member_pool;

    pool_free(pool);
    sampler->by_pmid = sampler->leading = (struct table){0};
    list_each (each, &sampler->metrics) {
        struct watched *metric = *each;
        pmDesc desc;

        if (!client_describe(metric->name, &desc) || desc.sem != metric->desc.sem)
            continue;
        metric->desc = desc;
        table_put(pool, &sampler->by_pmid, &metric->desc.pmid, sizeof(pmID), metric);
        if (metric->is_leading)
            table_put(pool, &sampler->leading, &metric->desc.pmid, sizeof(pmID), metric);
    }
}

bool sampler_use_member(struct sampler *sampler, size_t index)
{
    struct archive_member *member = &sampler->archives.members.at[index];

    if (!archive_list_open(&sampler->archives, member))
        return false;
    if (sampler->member != member)
        look_up_metrics(sampler);
    sampler->member = member;
    return true;
}

/* Archives can overlap, so one may have a nearer sampling than that found in the one before it. */
bool sampler_find_sampling(struct sampler *sampler, int mode, int64_t from, struct sampling *found)
{
    const archive_member_list *members = &sampler->archives.members;
    bool is_forward = mode == PM_MODE_FORW, is_found = false;
    struct time_span left = {is_forward ? from : 0, is_forward ? INT64_MAX : from};

    for (size_t turn = 0; turn < members->count; turn++) {
        size_t index = is_forward ? turn : members->count - 1 - turn;
        struct sampling sampling;

        if (!archive_member_reaches(&members->at[index], left) ||
            !sampler_use_member(sampler, index) || !sampler->leading.count ||
            !archive_find_sampling(&sampler->leading, mode, from, &sampling))
            continue;
        if (is_found && llabs(sampling.time - from) >= llabs(found->time - from))
            continue;
        *found = sampling;
        found->member = index;
        is_found = true;
        if (is_forward)
            left.end = sampling.time;
        else
            left.start = sampling.time;
    }
    return is_found;
}

bool sampler_has_gap(struct sampler *sampler, const struct sampling *from,
                     const struct sampling *to)
{
    return from->member != to->member || !sampler_use_member(sampler, from->member) ||
           archive_has_gap(from->time, to->time);
}
