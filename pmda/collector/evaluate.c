/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a formula's program, on several instances at a time so that each step is a short loop. */
#include "collector/interval.h"

#include <stdlib.h>
#include <sys/param.h>

#include "collector/increases.h"
#include "collector/private.h"
#include "event/program.h"

enum {
    LANES = 32
};

typedef double lanes[LANES];

struct run {
    const struct part *part;
    struct snapshot_pair interval;
    lanes *registers; /* one for each step */
    /* Where each step's numbers are: in its register, or for an input, where they already were. */
    const double **numbers;
    size_t size; /* the number of the part's instances, or of its rows' slots */
    bool is_for_rows;
    size_t first, count;
};

static inline __attribute__((always_inline)) void
apply(enum expr_op op, double *restrict out, const double *a, const double *b, const double *c)
{
    for (size_t i = 0; i < LANES; i++)
        out[i] = expr_apply(op, a[i], b[i], c[i]);
}

#define APPLY(op)                                                                                  \
    case op:                                                                                       \
        apply(op, out, a, b, c);                                                                   \
        break

/* With the operator a constant, the compiler can use vector instructions. */
static void run_operator(const struct step *step, const double *const *numbers, double *out)
{
    const double *a = numbers[step->arguments[0]], *b = numbers[step->arguments[1]],
                 *c = numbers[step->arguments[2]];

    switch (step->op) {
        APPLY(EXPR_ADD);
        APPLY(EXPR_SUBTRACT);
        APPLY(EXPR_MULTIPLY);
        APPLY(EXPR_DIVIDE);
        APPLY(EXPR_LESS);
        APPLY(EXPR_GREATER);
        APPLY(EXPR_AND);
        APPLY(EXPR_OR);
        APPLY(EXPR_MIN);
        APPLY(EXPR_MAX);
        APPLY(EXPR_IF);
    default:
        apply((enum expr_op)step->op, out, a, b, c);
    }
}

static const double *fill(double *out, double number)
{
    for (size_t i = 0; i < LANES; i++)
        out[i] = number;
    return out;
}

static double number_at(const double *numbers, const struct part_input *input, size_t instance)
{
    return numbers[input->positions ? input->positions[instance] : instance];
}

/* Finds the run's instances in an array of the input's. */
static const double *load(const struct run *run, const struct part_input *input,
                          const double *numbers, double *out)
{
    if (!input->positions && run->count == LANES)
        return numbers + run->first;
    for (size_t i = 0; i < LANES; i++)
        out[i] = number_at(numbers, input, run->first + MIN(i, run->count - 1));
    return out;
}

static const double *run_step(const struct run *run, const struct step *step, double *out)
{
    const struct part *part = run->part;
    const struct part_input *input = part->inputs;

    switch (step->op) {
    case EXPR_NUMBER:
        /* The register still holds it from the first run. */
        return run->first ? out : fill(out, step->number);
    case EXPR_NAME:
        input += step->arguments[0];
        return load(run, input, input->input->increases.counts, out);
    case EXPR_DURATION:
        /* A count and its enabled time are from one read, so their ratio is exact. */
        if (part->source->program.inputs.count)
            return load(run, input, increases_of(input->input, run->interval, true)->seconds, out);
        return fill(out, interval_length(run->interval));
    case EXPR_CPU_TIME:
        input += part->source->program.clock_input;
        return load(run, input, input->input->cpu_seconds, out);
    case EXPR_AGGR_NR:
        input += step->arguments[0];
        return load(run, input, input->input->counters_summed, out);
    case EXPR_LITERAL:
        for (size_t i = 0; i < LANES; i++)
            out[i] = part->literals[run->is_for_rows ? 0 : run->first + MIN(i, run->count - 1)]
                                   [step->arguments[0]];
        return out;
    default:
        run_operator(step, run->numbers, out);
        return out;
    }
}

static double finite_or_none(double number)
{
    return isfinite(number) ? number : NAN;
}

/* Overwrites each duty cycle in `out` with the formula's value. A NAN stays, as no value. */
static void find_values(struct run run, double scale, double *out)
{
    const struct program *program = &run.part->source->program;

    for (run.first = 0; run.first < run.size; run.first += LANES) {
        run.count = MIN(LANES, run.size - run.first);
        for (size_t i = 0; i <= program->result; i++)
            run.numbers[i] = run_step(&run, &program->steps.at[i], run.registers[i]);
        for (size_t i = 0; i < run.count; i++)
            if (!isnan(out[run.first + i]))
                out[run.first + i] = finite_or_none(run.numbers[program->result][i] * scale);
    }
}

/* `of_all` is the sum of the whole array, which will do if the part has all of the instances. */
static double sum_of(const struct part *part, const struct part_input *input, const double *numbers,
                     double of_all)
{
    double sum = 0;

    if (!input->positions)
        return of_all;
    for (size_t i = 0; i < part->instances.count; i++)
        sum += numbers[input->positions[i]];
    return sum;
}

static double find_total(const struct run *run, double scale)
{
    const struct part *part = run->part;
    const struct program *program = &part->source->program;
    double *counts = (double *)run->registers, *summed = counts + program->inputs.count;
    struct program_terms terms = {counts, summed, .seconds = interval_length(run->interval)};

    for (size_t n = 0; n < program->inputs.count; n++) {
        const struct input *input = part->inputs[n].input;

        counts[n] =
            sum_of(part, &part->inputs[n], input->increases.counts, input->increases.count_sum);
        summed[n] =
            sum_of(part, &part->inputs[n], input->counters_summed, (double)input->term_count);
    }
    if (program->inputs.count)
        terms.seconds = sum_of(part, part->inputs, part->inputs->input->increases.seconds,
                               part->inputs->input->increases.seconds_sum) /
                        (double)part->instances.count;
    if (part->literals)
        terms.literals = part->literals[part->instances.count];
    return finite_or_none(program_run(program, &terms, summed + program->inputs.count) * scale);
}

/* The lower of two duty cycles, or NAN if either count is missing. */
static inline double least(double a, double b)
{
    return isnan(b) || b < a ? b : a;
}

/* For RESULT_VALUE only the NANs matter, so inputs that lack no count are skipped. */
static void find_duty_cycles(const struct run *run, enum formula_result result, double *out)
{
    const struct part *part = run->part;
    size_t count = run->size;

    for (size_t i = 0; i < count; i++)
        out[i] = 1;
    for (size_t n = 0; n < part->source->program.inputs.count; n++) {
        const struct increases *increases =
            increases_of(part->inputs[n].input, run->interval, result == RESULT_DUTY_CYCLE);

        if (result == RESULT_VALUE && !isnan(increases->least_duty_cycle))
            continue;
        for (size_t i = 0; i < count; i++)
            out[i] = least(out[i], number_at(increases->duty_cycles, &part->inputs[n], i));
    }
}

static double find_total_duty_cycle(const struct part *part, struct snapshot_pair interval)
{
    double duty_cycle = part->instances.count ? 1 : NAN;

    for (size_t n = 0; n < part->source->program.inputs.count; n++) {
        const struct part_input *input = &part->inputs[n];
        const struct increases *increases =
            increases_of(input->input, interval, input->positions != NULL);

        if (!input->positions)
            duty_cycle = least(duty_cycle, increases->least_duty_cycle);
        for (size_t i = 0; input->positions && i < part->instances.count; i++)
            duty_cycle = least(duty_cycle, increases->duty_cycles[input->positions[i]]);
    }
    return duty_cycle;
}

static double *reserve(struct snapshots *snapshots, size_t count)
{
    if (count > snapshots->register_count) {
        free(snapshots->registers);
        snapshots->registers = memory_checked(calloc(count, sizeof(double)));
        snapshots->register_count = count;
    }
    return snapshots->registers;
}

const double *interval_evaluate(struct collector *collector, const struct series *series,
                                struct snapshot_pair interval, enum formula_result result)
{
    const struct computation *computation = series->computation;
    const struct rows *rows = series->row_sum ? series->row_sum->rows : NULL;
    struct run run = {.interval = interval, .is_for_rows = rows != NULL};
    size_t values = rows ? rows->count : series->values.count, steps = 0, done = 0;
    size_t instances = rows ? rows->count : 1;
    double *numbers, *results;

    list_each (part, &computation->parts) {
        steps = MAX(steps, part->source->program.steps.count + 1);
        instances = MAX(instances, part->instances.count);
    }
    /* One array holds the results, one part's numbers, and each step's register and pointer. */
    results = reserve(&collector->snapshots, values + instances + steps * (LANES + 1));
    numbers = rows ? results : results + values;
    run.registers = (lanes *)(results + values + instances);
    run.numbers = (const double **)(run.registers + steps);
    for (size_t i = 0; i < values; i++)
        results[i] = NAN;
    if (computation->has_no_value || isnan(interval_seconds(interval, series)))
        return results;
    list_each (part, &computation->parts) {
        double scale = computation->is_scaled ? part->source->definition->scale : 1;

        run.part = part;
        run.size = rows ? rows->count : part->instances.count;
        for (size_t i = 0; rows && i < part->source->program.inputs.count; i++)
            input_make_room(part->inputs[i].input, &collector->series->value_pool, rows->count);
        if (computation->is_total) {
            double duty_cycle = find_total_duty_cycle(part, interval);

            results[done++] =
                result == RESULT_VALUE && !isnan(duty_cycle) ? find_total(&run, scale) : duty_cycle;
            continue;
        }
        find_duty_cycles(&run, result, numbers);
        if (result == RESULT_VALUE)
            find_values(run, scale, numbers);
        for (size_t i = 0; !rows && i < part->instances.count; i++)
            results[computation->positions[done++]] = numbers[i];
    }
    return results;
}
