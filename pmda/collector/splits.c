/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says which weak groups the planner had to split. */
#include "collector/builder.h"

#include "event/formula.h"

static const char *describe(struct pool *pool, const struct plan *plan, const struct split *split,
                            size_t others)
{
    return pool_printf(
        pool,
        "the terms of %s%s are counted at different moments, as they do not fit on %s's counters "
        "along with any formulas that share them; trust it only over long intervals%s%s",
        split->group->name, others ? pool_printf(pool, " and of %zu more", others) : "",
        split->pmu->name,
        split->counters_are_held
            ? ", or free the counters that the NMI watchdog or pinned events hold"
            : "",
        plan->copies_lack_descriptors ? ", or raise the limit on open files" : "");
}

/* One line under [metrics] can choose hundreds of formulas, which get one warning. */
static bool is_of_formula(const struct split *split)
{
    return split->group->events.at[0]->formula;
}

void splits_report(struct builder *builder)
{
    const struct plan *plan = builder->collector->plan;
    struct table lines = {0};

    list_each (each, &plan->splits) {
        const struct weak_group *group = (*each)->group;
        size_t others = 0;

        if (is_of_formula(*each) &&
            !table_add(&builder->scratch, &lines, &group->origin.line, sizeof(int)))
            continue;
        for (struct split **later = each + 1; later <= list_last(&plan->splits); later++)
            if (is_of_formula(*later) && (*later)->group->origin.line == group->origin.line)
                others++;
        problem_add(&builder->set->problems, SEVERITY_WARNING, group->origin, "%s",
                    describe(&builder->scratch, plan, *each, others));
    }
}

static const struct split *first_split(const struct plan *plan, const operand_list *operands)
{
    list_each (operand, operands)
        if (operand->evsel && plan->admissions[operand->evsel->index].split)
            return plan->admissions[operand->evsel->index].split;
    return NULL;
}

const char *splits_explain(struct builder *builder, const struct output *output)
{
    const struct plan *plan = builder->collector->plan;
    const struct split *split =
        output->is_for_formulas ? NULL : first_split(plan, &output->operands);

    if (output->formula)
        list_each (part, &output->formula->parts)
            list_each (input, &part->program.inputs)
                split = split ?: first_split(plan, &(*input)->operands);
    return split ? describe(builder->pool, plan, split, 0) : NULL;
}
