/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/job_formulas.h"

#include "common/clock.h"
#include "event/program.h"
#include "event/steps.h"

static const struct run_value *input_of(struct runs *runs, struct run *run, const char *name)
{
    static const struct run_value none = {.value = NAN};
    const struct summed_metric *counter = table_get_text(&runs->sums.by_name, name);

    for (size_t i = 0; i < run->values.count; i++)
        if (runs->sums.metrics.at[i] == counter)
            return &run->values.at[i];
    return &none;
}

static struct run_value evaluate(struct runs *runs, struct run *run, const struct period_part *part)
{
    const struct program *program = &part->program;
    double *counts =
        memory_checked(calloc(program->inputs.count + program->steps.count, sizeof(double)));
    struct run_value result = {.time = input_of(runs, run, program->inputs.at[0]->name)->time};
    double end = isnan(run->end) ? (double)result.time / SECOND : run->end;
    struct program_terms terms = {counts, .seconds = NAN, .cpu_seconds = NAN};

    for (size_t i = 0; i < program->inputs.count; i++) {
        const struct run_value *input = input_of(runs, run, program->inputs.at[i]->name);

        counts[i] = input->time == result.time ? input->value : NAN;
        result.is_estimate |= input->is_estimate;
    }
    /* A part of the work over the whole of the time would be no rate. */
    if (run->coverage == 1)
        terms.seconds = end - run->start;
    if (run->coverage == 1 && run->cpu_time.time == result.time)
        terms.cpu_seconds = run->cpu_time.value / SECOND;
    result.value = part->scale * program_run(program, &terms, counts + program->inputs.count);
    free(counts);
    return result;
}

/* NULL if the totals cannot give it. The sums bind no formula that has a cgroup's #cpu_time. */
static const struct period_part *formula_of(const struct runs *runs,
                                            const struct summed_metric *metric)
{
    const struct period_part *part = metric->formula.parts.at;

    if (metric->is_counter || metric->formula.parts.count != 1)
        return NULL;
    if (metric->parts.count || (runs->cpu_time && program_has_step(&part->program, EXPR_CPU_TIME)))
        return part;
    return NULL;
}

void run_evaluate_formulas(struct runs *runs, struct run *run)
{
    for (size_t i = 0; i < runs->sums.metrics.count; i++) {
        const struct period_part *formula = formula_of(runs, runs->sums.metrics.at[i]);
        struct run_value result;

        if (!formula)
            continue;
        result = evaluate(runs, run, formula);
        *run_value_at(runs, run, i) = result;
    }
}
