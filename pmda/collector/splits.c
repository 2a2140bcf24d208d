/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says which weak groups the planner had to split. */
#include "collector/builder.h"

static const char *describe(struct pool *pool, const struct split *split)
{
    return pool_printf(pool,
                       "the terms of %s do not fit on %s's counters together, so they are counted "
                       "at different moments; trust it only over long intervals%s",
                       split->group->name, split->pmu->name,
                       split->counters_are_held
                           ? ", or free the counters that the NMI watchdog or pinned events hold"
                           : "");
}

void splits_report(struct builder *builder)
{
    list_each (split, &builder->collector->plan->splits)
        problem_add(&builder->set->problems, SEVERITY_WARNING, (*split)->group->origin, "%s",
                    describe(&builder->scratch, *split));
}

const char *splits_explain(struct builder *builder, const struct output *output)
{
    const struct admission *admissions = builder->collector->plan->admissions;

    list_each (operand, &output->operands)
        if (operand->evsel && admissions[operand->evsel->index].split)
            return describe(builder->pool, admissions[operand->evsel->index].split);
    return NULL;
}
