/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/program_text.h"

#include <string.h>

#include "collector/formula.h"
#include "common/hash.h"
#include "common/text.h"
#include "event/instances.h"
#include "event/scope.h"
#include "monitor/counter.h"

enum {
    TERM_LENGTH_MAX = 1000 /* a longer one gets a name, as does one that is used twice */
};

struct writer {
    struct pool *pool;
    const struct collector *collector;
    const struct series *series;
    const struct part *part;
    const char *chip; /* the one instance that is being written, or NULL for all */
    text_list lines;
    struct idset listed; /* the CPUs that some instance has taken */
    bool depends_on_online_cpus, has_failed;
};

uint32_t program_checksum(const struct formula *formula)
{
    uint64_t sum = 0;

    list_each (part, &formula->parts) {
        sum = hash_bytes(sum, &part->definition->scale, sizeof(double));
        list_each (step, &part->program.steps)
            sum = hash_bytes(sum, step, sizeof(*step));
        list_each (input, &part->program.inputs)
            sum = hash_bytes(sum, (*input)->name, strlen((*input)->name));
    }
    return (uint32_t)sum;
}

static const char *fail(struct writer *writer)
{
    writer->has_failed = true;
    return "";
}

static const char *event_counter(struct writer *writer, const struct event *event)
{
    list_each (series, &collector_series(writer->collector)->outputs)
        if ((*series)->output->is_for_formulas && !(*series)->refusal)
            list_each (operand, &(*series)->output->operands)
                if (operand->event == event)
                    return pool_printf(writer->pool, "%s.value", (*series)->name);
    return fail(writer);
}

static bool is_wanted(struct writer *writer, const struct operand *operand)
{
    int id;

    if (!writer->chip)
        return true;
    return operand->evsel->cpus->count &&
           strcmp(instance_name(writer->pool, collector_machine(writer->collector),
                                writer->part->source->instances, operand,
                                operand->evsel->cpus->at[0], &id)
                      ?: "",
                  writer->chip) == 0;
}

static const char *input_text(struct writer *writer, const struct formula_input *input)
{
    const struct output *output = writer->series->output;
    const char *leaf = strrchr(input->name, '.');
    text_list counters = {0};

    if (input->is_output && output->target != TARGET_SYSTEM)
        return pool_printf(writer->pool, "%s.value", input->name);
    if (input->is_output && output->source)
        return pool_printf(writer->pool, "by.%s.%s", aggregation_name(output->aggregation),
                           input->name);
    if (input->is_output && series_is_total(writer->series))
        return pool_printf(writer->pool, "%.*s.total%s", (int)(leaf - input->name), input->name,
                           leaf);
    if (input->is_output)
        return input->name;
    list_each (operand, &input->operands)
        if ((operand == input->operands.at || operand->event != operand[-1].event) &&
            is_wanted(writer, operand))
            list_add(writer->pool, &counters, event_counter(writer, operand->event));
    return counters.count == 1 ? counters.at[0]
                               : pool_printf(writer->pool, "(%s)",
                                             text_join(writer->pool, &counters, " + ", SIZE_MAX));
}

/* #num_cores, aggr_nr() and the like become numbers, if all the instances have the same. */
static const char *size_text(struct writer *writer, const struct step *step)
{
    const struct part *part = writer->part;
    bool is_total = series_is_total(writer->series);
    uint32_t which = step->arguments[0];
    double size = NAN;

    writer->depends_on_online_cpus |= !writer->series->by_cpu;
    if (is_total)
        size = step->op == EXPR_LITERAL ? part->literals[part->instances.count][which]
                                        : (double)part->inputs[which].input->term_count;
    for (size_t i = 0; !is_total && i < part->instances.count; i++) {
        double own = step->op == EXPR_LITERAL ? part->literals[i][which]
                                              : part->inputs[which].input->counters_summed[i];

        if (i && own != size)
            return fail(writer);
        size = own;
    }
    return pool_printf(writer->pool, "%.17g", size);
}

/* The reader of an archive can count the CPUs of a bundle's outputs, and so follow hotplug. */
static bool is_cpu_time(const struct writer *writer, const struct step *step)
{
    const struct output *output = writer->series->output;
    const struct step *steps = writer->part->source->program.steps.at;

    return output->kind == OUTPUT_RATIO && output->target == TARGET_SYSTEM &&
           !output->formula->indom_key && step->op == EXPR_MULTIPLY &&
           steps[step->arguments[0]].op == EXPR_DURATION &&
           steps[step->arguments[1]].op == EXPR_LITERAL &&
           steps[step->arguments[1]].arguments[0] == LITERAL_CPUS_ONLINE;
}

static const char *step_text(struct writer *writer, const struct step *step, const char **earlier)
{
    static const char *const signs[] = {
        [EXPR_ADD] = "+",          [EXPR_SUBTRACT] = "-",  [EXPR_MULTIPLY] = "*",
        [EXPR_DIVIDE] = "/",       [EXPR_REMAINDER] = "%", [EXPR_LESS] = "<",
        [EXPR_GREATER] = ">",      [EXPR_AND] = "&",       [EXPR_OR] = "|",
        [EXPR_XOR] = "^",          [EXPR_MIN] = "min",     [EXPR_MAX] = "max",
        [EXPR_D_RATIO] = "d_ratio"};
    const uint32_t *of = step->arguments;
    struct pool *pool = writer->pool;

    switch (step->op) {
    case EXPR_NUMBER:
        return isnan(step->number) ? "NaN" : pool_printf(pool, "%.17g", step->number);
    case EXPR_NAME:
        return input_text(writer, writer->part->source->program.inputs.at[of[0]]);
    case EXPR_DURATION:
        return "duration_time";
    case EXPR_CPU_TIME: /* of a cgroup or process */
        return "#cpu_time";
    case EXPR_LITERAL:
    case EXPR_AGGR_NR:
        return size_text(writer, step);
    case EXPR_NEGATE:
        return pool_printf(pool, "(-%s)", earlier[of[0]]);
    case EXPR_IF:
        return pool_printf(pool, "(%s if %s else %s)", earlier[of[1]], earlier[of[0]],
                           earlier[of[2]]);
    case EXPR_MIN:
    case EXPR_MAX:
    case EXPR_D_RATIO:
        return pool_printf(pool, "%s(%s, %s)", signs[step->op], earlier[of[0]], earlier[of[1]]);
    default:
        return is_cpu_time(writer, step) ? "#cpu_time"
                                         : pool_printf(pool, "(%s %s %s)", earlier[of[0]],
                                                       signs[step->op], earlier[of[1]]);
    }
}

static void write_formula(struct writer *writer)
{
    const struct program *program = &writer->part->source->program;
    double scale = writer->part->source->definition->scale;
    struct pool *pool = writer->pool;
    unsigned *uses = pool_alloc(pool, program->result + 1, sizeof(*uses));
    const char **texts = pool_alloc(pool, program->result + 1, sizeof(*texts));

    uses[program->result] = 1;
    for (uint32_t i = program->result + 1; i-- > 0;)
        if (uses[i] && !is_cpu_time(writer, &program->steps.at[i]))
            for (unsigned n = 0; n < step_argument_count(&program->steps.at[i]); n++)
                uses[program->steps.at[i].arguments[n]]++;
    for (uint32_t i = 0; i <= program->result; i++) {
        if (!uses[i])
            continue;
        texts[i] = step_text(writer, &program->steps.at[i], texts);
        if ((uses[i] > 1 && strchr(texts[i], '(')) || strlen(texts[i]) > TERM_LENGTH_MAX) {
            list_add(pool, &writer->lines, pool_printf(pool, "t%u = %s", i, texts[i]));
            texts[i] = pool_printf(pool, "t%u", i);
        }
    }
    if (scale != 1)
        list_add(pool, &writer->lines, pool_printf(pool, "value.unit = %.17g", scale));
    list_add(pool, &writer->lines, pool_printf(pool, "value = %s", texts[program->result]));
}

/* The instance is the sum of the part's values from `first` up to `end`. */
static void write_instance(struct writer *writer, const char *name, size_t first, size_t end)
{
    const struct part *part = writer->part;
    struct idset cpus = {0};

    for (size_t n = 0; n < part->source->program.inputs.count; n++) {
        const struct instance_value *values = part->inputs[n].input->series.values.at;

        for (const struct instance_value *value = values + first; value < values + end; value++) {
            for (size_t i = 0; i < value->term_count; i++) {
                uint64_t cpu = (uint64_t)value->terms[i].counter->details->key.instance_cpu;

                /* Counters that serve two instances from one CPU cannot be told apart. */
                writer->has_failed |= idset_has(&writer->listed, cpu);
                idset_add(writer->pool, &cpus, cpu, cpu);
            }
        }
    }
    list_each (range, &cpus.ranges)
        idset_add(writer->pool, &writer->listed, range->first, range->last);
    list_add(
        writer->pool, &writer->lines,
        pool_printf(writer->pool, "instance %s = %s", name, idset_format(writer->pool, &cpus)));
    writer->depends_on_online_cpus = true;
}

/* A bundle's outputs have its ratios' instances, but the events of [metrics] are served by CPU. */
static void write_instances(struct writer *writer)
{
    const struct part *part = writer->part;
    const struct pmu *core = part->source->core;

    if (part->source->program.inputs.at[0]->is_output || (!core && writer->series->by_cpu))
        return;
    if (writer->series->output->target != TARGET_SYSTEM)
        writer->has_failed |= core != NULL;
    else if (series_is_total(writer->series) && !core)
        list_add(writer->pool, &writer->lines, "instance total = all");
    else if (series_is_total(writer->series))
        write_instance(writer, core->name, 0, part->instances.count);
    else
        for (size_t i = 0; i < part->instances.count; i++)
            write_instance(writer, part->instances.at[i]->name, i, i + 1);
}

/* Each of POWER's chips and hypervisor cores has events of its own, and so a formula of its own. */
static void write_part(struct writer *writer)
{
    const struct program *program = &writer->part->source->program;
    enum scope scope = scope_of(collector_machine(writer->collector), program);

    if (program->inputs.at[0]->is_output || series_is_total(writer->series) ||
        (scope != SCOPE_CHIP && scope != SCOPE_HYPERVISOR_CORE)) {
        write_formula(writer);
        write_instances(writer);
        return;
    }
    list_each (instance, &writer->part->instances) {
        writer->chip = (*instance)->name;
        write_formula(writer);
        list_add(writer->pool, &writer->lines,
                 pool_printf(writer->pool, "instance %s = all", writer->chip));
    }
}

/* Whether each input counts for all of the part's instances, and for nothing else. */
static bool is_regular(const struct part *part)
{
    const struct pmu *core = part->source->core;

    for (size_t n = 0; n < part->source->program.inputs.count; n++) {
        const struct pmu *pmu = part->inputs[n].input->output.operands.at[0].evsel->pmu;

        if (part->inputs[n].positions || (core && pmu != core && pmu->has_cpumask))
            return false;
    }
    return part->source->program.inputs.count && part->instances.count;
}

const char *program_text(struct pool *pool, const struct collector *collector,
                         const struct series *series)
{
    const struct output *output = series->output->source ?: series->output;
    struct writer writer = {pool, collector, series,
                            .has_failed = series->computation->has_no_value};

    list_each (part, &series->computation->parts) {
        writer.part = part;
        /* The reader takes a ratio wherever all its outputs have the instance. */
        if (!is_regular(part) && (output->kind != OUTPUT_RATIO || series_is_total(series) ||
                                  program_has_step(&part->source->program, EXPR_AGGR_NR)))
            return PROGRAM_HEADING "none";
        write_part(&writer);
    }
    if (writer.has_failed)
        return PROGRAM_HEADING "none";
    if (writer.depends_on_online_cpus)
        list_add(pool, &writer.lines,
                 pool_printf(pool, "online = %s",
                             idset_format(pool, &collector_machine(collector)->topology.online)));
    return pool_printf(pool, PROGRAM_HEADING "%s\nchecksum %s = %u",
                       text_join(pool, &writer.lines, "\n", SIZE_MAX), output->name,
                       program_checksum(output->formula));
}
