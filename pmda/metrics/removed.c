/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/removed.h"

/* The numbers of a record's text. The metric's own comes first, as no two texts may be equal. */
enum field {
    NUMBER,
    TYPE,
    SEMANTICS,
    INDOM,
    DIM_SPACE,
    DIM_TIME,
    DIM_COUNT,
    SCALE_SPACE,
    SCALE_TIME,
    SCALE_COUNT,
    FIELDS
};

static uint32_t number_of(pmID pmid)
{
    return pmID_build(0, pmID_cluster(pmid), pmID_item(pmid));
}

void removed_prepare(struct ids *ids, const struct catalog *catalog)
{
    struct pool scratch = {0};

    list_each (metric, &catalog->metrics) {
        const pmDesc *desc = &metric->desc;
        uint32_t number = number_of(desc->pmid);

        if (metric->builtin || ids_name(ids, ID_DESCRIPTOR, number))
            continue;
        ids_record(ids, ID_DESCRIPTOR,
                   pool_printf(&scratch, "%u %d %d %d %d %d %d %d %d %d", number, desc->type,
                               desc->sem, (int)desc->indom, desc->units.dimSpace,
                               desc->units.dimTime, desc->units.dimCount, desc->units.scaleSpace,
                               desc->units.scaleTime, desc->units.scaleCount),
                   number);
    }
    pool_free(&scratch);
}

bool removed_descriptor(const struct ids *ids, pmID pmid, pmDesc *desc)
{
    const char *text = ids_name(ids, ID_DESCRIPTOR, number_of(pmid));
    int fields[FIELDS];
    char *end;

    for (size_t i = 0; i < FIELDS; i++, text = end) {
        if (!text)
            return false;
        fields[i] = (int)strtol(text, &end, 10);
        if (end == text)
            return false;
    }
    *desc = (pmDesc){.pmid = pmid,
                     .type = fields[TYPE],
                     .sem = fields[SEMANTICS],
                     .indom = (pmInDom)fields[INDOM],
                     .units = {.dimSpace = fields[DIM_SPACE],
                               .dimTime = fields[DIM_TIME],
                               .dimCount = fields[DIM_COUNT],
                               .scaleSpace = (unsigned)fields[SCALE_SPACE],
                               .scaleTime = (unsigned)fields[SCALE_TIME],
                               .scaleCount = fields[SCALE_COUNT]}};
    return true;
}

const char *removed_name(const struct ids *ids, pmID pmid)
{
    return ids_name(ids, ID_METRIC, number_of(pmid));
}

pmID removed_pmid(const struct ids *ids, int pcp_domain, const char *name)
{
    uint32_t number = ids_find(ids, ID_METRIC, name);

    if (!ids_name(ids, ID_DESCRIPTOR, number))
        return PM_ID_NULL;
    return pmID_build((unsigned)pcp_domain, pmID_cluster(number), pmID_item(number));
}
