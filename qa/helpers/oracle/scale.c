/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Usage: scale ARCHITECTURE DIRECTORY...
 *
 * Compiles each metric of these tables as the agent does, corrections included, and evaluates it on
 * made-up counts: as they are, and with one thing doubled. It needs no described machine for each
 * CPU, since it makes up the events too. The machine of the environment gives the literals.
 *
 * Prints a line for each metric and seed, with tabs between the fields of print_values().
 */
#include <stdio.h>
#include <string.h>

#include "common/hash.h"
#include "common/text.h"
#include "event/compiler.h"
#include "event/program.h"
#include "machine/corrections.h"
#include "machine/table_file.h"

enum {
    SEEDS = 3,
    CPUS = 4,
    UNCORE_BOXES = 6
};

/* What a case multiplies. A cgroup does all of the machine's work, in half of its CPUs' time. */
struct scaling {
    double seconds, cpus, sockets;
    enum target_kind target;
};

static const struct scaling cases[] = {{1, 1, 1, TARGET_SYSTEM},
                                       {2, 1, 1, TARGET_SYSTEM},
                                       {1, 2, 1, TARGET_SYSTEM},
                                       {1, 1, 2, TARGET_SYSTEM},
                                       {1, 1, 1, TARGET_CGROUP}};

struct tables {
    struct pool pool;
    const char *directory;
    table_metric_list metrics;
    struct table units;              /* by an event's name: its PMU, or "cpu" */
    struct table inputs;             /* by name */
    const struct table_metric *root; /* that is being compiled */
};

static void add_record(void *state, const struct table_record *record)
{
    struct tables *tables = state;
    struct table_metric *metric = table_metric_make(&tables->pool, record);
    const char *event = table_record_field(record, "EventName");

    if (metric) {
        metric->directory = tables->directory;
        list_add(&tables->pool, &tables->metrics, metric);
    }
    if (event)
        table_put_text(&tables->pool, &tables->units, text_fold(&tables->pool, event),
                       (char *)(table_record_unit(&tables->pool, record) ?: "cpu"));
}

static bool is_core_type(const char *unit)
{
    return unit && text_after(unit, "cpu_");
}

static const struct definition *find_metric(struct compiler *compiler, const char *name)
{
    const struct tables *tables = compiler->names.state;
    const char *core = tables->root->unit;

    list_each (metric, &tables->metrics)
        if (strcasecmp((*metric)->perf_name, name) == 0 &&
            (!is_core_type((*metric)->unit) || !core || strcmp((*metric)->unit, core) == 0))
            return &(*metric)->definition;
    return NULL;
}

/* The PMU of an event, or NULL if the table names one that it lacks. */
static const char *pmu_of(struct tables *tables, const char *name)
{
    const char *head = pool_slice(&tables->pool, name, strcspn(name, "/:"));
    const char *unit = table_get_text(&tables->units, text_fold(&tables->pool, head));

    if (unit || strchr(name, '/'))
        return unit ?: head;
    return strcmp(head, "TSC") == 0 || strpbrk(head, "aeiou-") ? "cpu" : NULL;
}

static const char *find_event(struct compiler *compiler, const struct expr *name,
                              const struct formula_input **found)
{
    struct tables *tables = compiler->names.state;
    struct formula_input *input = table_get_text(&tables->inputs, name->name);

    if (text_ends(name->name, ":R") || text_ends(name->name, "/R"))
        return "it needs a retirement latency that has no mean";
    if (!pmu_of(tables, name->name))
        return "it names an unknown event";
    if (!input) {
        input = pool_new(&tables->pool, struct formula_input);
        *input = (struct formula_input){pool_copy(&tables->pool, name->name), .is_output = true};
        table_put_text(&tables->pool, &tables->inputs, input->name, input);
    }
    *found = input;
    return NULL;
}

static bool is_uncore(struct tables *tables, const char *name)
{
    static const char *const own[] = {"cpu", "msr", "software", "armv"};

    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (text_after(pmu_of(tables, name), own[i]))
            return false;
    return true;
}

static bool is_clock(const char *name)
{
    return strcmp(name, "TSC") == 0 || text_after(name, "msr/tsc") || strstr(name, "cpu-clock");
}

static double evaluate(struct tables *tables, const struct program *program, struct scaling scaling,
                       unsigned seed)
{
    double *counts = pool_alloc(&tables->pool, program->inputs.count, sizeof(double));
    double *summed = pool_alloc(&tables->pool, program->inputs.count, sizeof(double));
    double cpus = CPUS * scaling.cpus * scaling.sockets;
    double share_of_time = scaling.target == TARGET_CGROUP ? 0.5 : 1;
    const double literals[LITERAL_COUNTS] = {cpus, cpus / 2, scaling.sockets, scaling.sockets};

    for (size_t i = 0; i < program->inputs.count; i++) {
        const char *name = program->inputs.at[i]->name;
        double rate = 1e6 * (double)(100 + hash_bytes(seed, name, strlen(name)) % 900);

        summed[i] = is_uncore(tables, name) ? UNCORE_BOXES * scaling.sockets : cpus;
        counts[i] = rate * summed[i] * scaling.seconds * (is_clock(name) ? share_of_time : 1);
    }
    return program_run(program,
                       &(struct program_terms){counts, summed, literals, scaling.seconds,
                                               cpus * scaling.seconds * share_of_time},
                       pool_alloc(&tables->pool, program->steps.count, sizeof(double)));
}

static void print_values(struct tables *tables, const struct program *programs, bool is_threshold)
{
    const struct table_metric *metric = tables->root;
    bool has_uncore = false;

    list_each (input, &programs[TARGET_SYSTEM].inputs)
        has_uncore |= is_uncore(tables, (*input)->name);
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        printf("%s\t%s\t%s\t%s\t%s\t%s", tables->directory, metric->perf_name,
               is_threshold ? "threshold" : "value", metric->definition.unit ?: "",
               has_uncore ? "uncore" : "core", metric->definition.correction ?: "");
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            printf("\t%.17g", evaluate(tables, &programs[cases[i].target], cases[i], seed));
        printf("\n");
    }
}

static void scale(struct tables *tables, struct resolver *resolver, bool is_threshold)
{
    const struct definition *definition = &tables->root->definition;
    struct program programs[TARGET_KINDS];

    for (int target = 0; target < TARGET_KINDS; target++) {
        struct compiler compiler = {resolver, .names = {find_metric, find_event, .state = tables},
                                    .target = (enum target_kind)target};
        const char *error = is_threshold ? compiler_compile_threshold(&compiler, definition)
                                         : compiler_compile(&compiler, definition);

        if (error) {
            printf("%s\t%s\trefused\t%s\n", tables->directory, tables->root->perf_name, error);
            return;
        }
        programs[target] = compiler.program;
    }
    print_values(tables, programs, is_threshold);
}

int main(int count, char **arguments)
{
    static struct machine machine;

    machine_init(&machine);
    for (int i = 2; i < count; i++) {
        struct tables tables = {.directory = arguments[i]};
        struct table_reader reader = {.problems.pool = &tables.pool};
        struct resolver resolver = {events_new(), .machine = &machine,
                                    .counted_cpus = machine.topology.online};

        event_tables_begin(&machine, NULL, NULL);
        table_files_visit(&reader, arguments[1], arguments[i], add_record, &tables);
        corrections_apply(&tables.pool, &tables.metrics);
        list_each (metric, &tables.metrics) {
            if ((*metric)->definition.is_mean_latency)
                continue;
            tables.root = *metric;
            scale(&tables, &resolver, false);
            if ((*metric)->definition.threshold.text)
                scale(&tables, &resolver, true);
        }
        event_tables_end(&machine, &reader.problems);
        list_each (problem, &reader.problems.list)
            fprintf(stderr, "%s\n", problem->text);
        events_free(resolver.set);
        pool_free(&tables.pool);
    }
    machine_free(&machine);
    return 0;
}
