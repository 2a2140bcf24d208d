/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says which weak groups the planner had to split. */
#include "collector/builder.h"

static const char *describe(struct pool *pool, const struct plan *plan, const struct split *split)
{
    return pool_printf(
        pool,
        "the terms of %s are counted at different moments, as they do not fit on %s's counters "
        "along with any formulas that share them; trust it only over long intervals%s%s",
        split->group->name, split->pmu->name,
        split->counters_are_held
            ? ", or free the counters that the NMI watchdog or pinned events hold"
            : "",
        plan->copies_lack_descriptors ? ", or raise the limit on open files" : "");
}

void splits_report(struct builder *builder)
{
    list_each (split, &builder->collector->plan->splits)
        problem_add(&builder->set->problems, SEVERITY_WARNING, (*split)->group->origin, "%s",
                    describe(&builder->scratch, builder->collector->plan, *split));
}

const char *splits_explain(struct builder *builder, const struct output *output)
{
    const struct admission *admissions = builder->collector->plan->admissions;

    list_each (operand, &output->operands)
        if (operand->evsel && admissions[operand->evsel->index].split)
            return describe(builder->pool, builder->collector->plan,
                            admissions[operand->evsel->index].split);
    return NULL;
}
