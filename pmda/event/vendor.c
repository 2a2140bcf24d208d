/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/vendor.h"

#include <string.h>

#include "common/text.h"

bool vendor_may_have(const struct lookup *lookup, const char *name)
{
    size_t length = strcspn(name, ".");

    return !lookup->request->without_tables && !strchr(name, ':') &&
           !text_after(name, "PERF_COUNT_") &&
           !(name[length] && quirks_know_pmu(pool_slice(lookup->pool, name, length)));
}

bool vendor_may_describe(const struct pmu *pmu)
{
    return pmu->present && !pmu_has(pmu, PMU_JOINS_ANY_GROUP) && !pmu_has(pmu, PMU_HYPERVISOR);
}

pmu_list vendor_pmus(const struct lookup *lookup, const char *name)
{
    pmu_list pmus = {0};

    if (!vendor_may_have(lookup, name))
        return pmus;
    list_each (pmu, &lookup->machine->pmus)
        if (vendor_alias(lookup, *pmu, name))
            list_add(lookup->pool, &pmus, *pmu);
    return pmus;
}

const struct alias *vendor_alias(const struct lookup *lookup, struct pmu *pmu, const char *name)
{
    if (lookup->request->without_tables || !vendor_may_describe(pmu))
        return NULL;
    return event_tables_alias(lookup->machine, pmu, name);
}
