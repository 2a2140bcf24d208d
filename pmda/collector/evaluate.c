/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a formula's program, on several instances at a time so that each step is a short loop. */
#include "collector/interval.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "collector/increases.h"
#include "collector/private.h"

enum {
    LANES = 16
};

typedef double lanes[LANES];

struct run {
    const struct part *part;
    struct snapshot_pair interval;
    lanes *registers; /* one for each step */
    size_t first, count;
    bool is_total;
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
static void run_operator(const struct step *step, lanes *registers, double *out)
{
    const double *a = registers[step->arguments[0]], *b = registers[step->arguments[1]],
                 *c = registers[step->arguments[2]];

    switch (step->op) {
        APPLY(EXPR_ADD);
        APPLY(EXPR_SUBTRACT);
        APPLY(EXPR_MULTIPLY);
        APPLY(EXPR_DIVIDE);
        APPLY(EXPR_GREATER);
        APPLY(EXPR_AND);
        APPLY(EXPR_MIN);
        APPLY(EXPR_MAX);
    default:
        apply((enum expr_op)step->op, out, a, b, c);
    }
}

static void fill(double *out, double number)
{
    for (size_t i = 0; i < LANES; i++)
        out[i] = number;
}

static double number_at(const double *numbers, const struct part_input *input, size_t instance)
{
    return numbers[input->positions ? input->positions[instance] : instance];
}

/* Takes the run's instances out of an array of the input's, or else their sum. */
static void load(const struct run *run, const struct part_input *input, const double *numbers,
                 double *out)
{
    double sum = 0;

    if (run->is_total) {
        for (size_t i = 0; i < run->part->instances.count; i++)
            sum += number_at(numbers, input, i);
        fill(out, sum);
    } else if (!input->positions && run->count == LANES) {
        memcpy(out, numbers + run->first, sizeof(lanes));
    } else {
        for (size_t i = 0; i < LANES; i++)
            out[i] = number_at(numbers, input, run->first + MIN(i, run->count - 1));
    }
}

/* A count and the time for which it was enabled are from one read, so their ratio is exact. */
static void load_duration(const struct run *run, double *out)
{
    const struct part_input *input = run->part->inputs;

    if (!run->part->source->program.inputs.count) {
        fill(out, interval_seconds(run->interval));
        return;
    }
    load(run, input, input->input->increases.seconds, out);
    if (run->is_total)
        fill(out, out[0] / (double)run->part->instances.count);
}

static const double *run_steps(const struct run *run)
{
    const struct part *part = run->part;
    const struct program *program = &part->source->program;

    for (size_t i = 0; i <= program->result; i++) {
        const struct step *step = &program->steps.at[i];
        double *out = run->registers[i];

        if (step->op >= EXPR_NEGATE)
            run_operator(step, run->registers, out);
        else if (step->op == EXPR_NUMBER)
            fill(out, step->number);
        else if (step->op == EXPR_NAME)
            load(run, &part->inputs[step->arguments[0]],
                 part->inputs[step->arguments[0]].input->increases.counts, out);
        else if (step->op == EXPR_DURATION)
            load_duration(run, out);
        else
            for (size_t lane = 0; lane < LANES; lane++)
                out[lane] =
                    part->literals[run->first + MIN(lane, run->count - 1)][step->arguments[0]];
    }
    return run->registers[program->result];
}

/* NAN, for a count that is missing, wins. */
static inline double least(double a, double b)
{
    return isnan(b) || b < a ? b : a;
}

static void find_duty_cycles(const struct part *part, struct snapshot_pair interval, double *out)
{
    size_t count = part->instances.count;

    for (size_t i = 0; i < count; i++)
        out[i] = 1;
    for (size_t n = 0; n < part->source->program.inputs.count; n++) {
        const double *duty_cycles = increases_of(part->inputs[n].input, interval)->duty_cycles;

        for (size_t i = 0; i < count; i++)
            out[i] = least(out[i], number_at(duty_cycles, &part->inputs[n], i));
    }
}

/* Replaces the duty cycles, except those that say that there is no value. */
static void find_values(struct run run, double scale, double *numbers, size_t count)
{
    for (size_t first = 0; first < count; first += LANES) {
        const double *values;

        /* The literals of a total follow those of the instances. */
        run.first = run.is_total ? run.part->instances.count : first;
        run.count = MIN(LANES, count - first);
        values = run_steps(&run);
        for (size_t i = 0; i < run.count; i++)
            if (!isnan(numbers[first + i]))
                numbers[first + i] = isfinite(values[i] * scale) ? values[i] * scale : NAN;
    }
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
    size_t steps = 0, instances = 1, done = 0;
    double *registers, *numbers, *results;

    list_each (part, &computation->parts) {
        steps = MAX(steps, part->source->program.steps.count);
        instances = MAX(instances, part->instances.count);
    }
    registers = reserve(&collector->snapshots, steps * LANES + instances + series->values.count);
    numbers = registers + steps * LANES;
    results = numbers + instances;
    for (size_t i = 0; i < series->values.count; i++)
        results[i] = NAN;
    if (isnan(interval_seconds(interval)))
        return results;
    list_each (part, &computation->parts) {
        struct run run = {part, interval, (lanes *)registers, .is_total = computation->is_total};
        size_t count = computation->is_total ? 1 : part->instances.count;

        numbers[0] = NAN;
        find_duty_cycles(part, interval, numbers);
        for (size_t i = 1; computation->is_total && i < part->instances.count; i++)
            numbers[0] = least(numbers[0], numbers[i]);
        if (result == RESULT_VALUE)
            find_values(run, computation->is_scaled ? part->source->definition->scale : 1, numbers,
                        count);
        for (size_t i = 0; i < count; i++, done++)
            results[computation->is_total ? done : computation->positions[done]] = numbers[i];
    }
    return results;
}
