/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input is the lines of a [metrics] section. Its formulas are evaluated on made-up counts. */
#include <math.h>

#include "collector/formula.h"
#include "collector/interval.h"
#include "collector/program_text.h"
#include "common/clock.h"
#include "fuzz/dry_run.h"
#include "tools/pcp-perfevent/period_formula.h"

#define CPUID "GenuineIntel-6-97-2"

/* A real table would take most of the time. This one has what the user's formulas cannot have. */
static const char table[] =
    "[{'MetricName': 'retiring', 'MetricExpr': 'instructions / width / cycles',"
    "  'Unit': 'cpu_core', 'MetricGroup': 'Top', 'MetricThreshold': 'retiring > 0.7',"
    "  'ScaleUnit': '100%', 'MetricConstraint': 'NO_GROUP_EVENTS_NMI'},"
    " {'MetricName': 'retiring', 'MetricExpr': 'instructions / TSC', 'Unit': 'cpu_atom',"
    "  'MetricGroup': 'Top', 'MetricConstraint': 'NO_GROUP_EVENTS'},"
    " {'MetricName': 'width', 'MetricExpr': '6', 'Unit': 'cpu_core'},"
    " {'MetricName': 'width', 'MetricExpr': '5', 'Unit': 'cpu_atom'},"
    " {'MetricName': 'siblings', 'MetricExpr': 'cycles / branches if #SMT_on else 0'}]";

static void use_table(struct pool *pool)
{
    char *json = pool_copy(pool, table);

    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    scratch_write_text(pool, "tables/x86/model/metrics.json", json);
    scratch_write_text(pool, "tables/x86/mapfile.csv", CPUID ",v1,model,core");
    setenv("PERF_CPUID", CPUID, 1);
    setenv("PERFEVENT_TABLES", pool_printf(pool, "%s/tables", scratch_directory()), 1);
}

/* A dry run has no samples. Some of these counts stand still, so that divisions fail. */
static struct snapshot *snapshot_at(struct collector *collector, uint64_t seconds)
{
    uint64_t time = seconds * SECOND;
    struct snapshot *snapshot;

    list_each (input, &collector->series->inputs)
        (*input)->wanted_in = collector->snapshots.serial + 1;
    snapshot = interval_end(collector);
    snapshot->began = snapshot->ended = time;
    list_each (input, &collector->series->inputs) {
        struct sample *samples = snapshot->samples + snapshot->offsets[(*input)->index];

        for (size_t i = 0; i < (*input)->term_count; i++)
            samples[i] = (struct sample){(i + (*input)->index) % 5 * time, time, time, time};
    }
    return snapshot;
}

/* The text has numbers for #num_cores and aggr_nr(), and in it "x & 0" is a constant. */
static bool may_become_constant(const struct program *program)
{
    return program_has_step(program, EXPR_LITERAL) || program_has_step(program, EXPR_AGGR_NR) ||
           program_has_step(program, EXPR_AND) || program_has_step(program, EXPR_OR);
}

static bool depends_on_a_count(struct pool *pool, const struct program *program)
{
    bool *depends = pool_alloc(pool, program->steps.count, sizeof(*depends));

    for (size_t i = 0; i < program->steps.count; i++) {
        const struct step *step = &program->steps.at[i];

        depends[i] = step->op == EXPR_NAME;
        for (unsigned n = 0; n < step_argument_count(step); n++)
            depends[i] |= depends[step->arguments[n]];
    }
    return depends[program->result];
}

/*
 * The tools can read back the program in the help text. They average the samples instead if it is a
 * constant, or so long that it is past the parser's limits.
 */
static void require_readable_help(const struct collector *collector, const struct series *series)
{
    enum {
        SHORT_TEXT_MAX = 600
    };
    struct pool pool = {0};
    const char *lines = program_text(&pool, collector, series) + strlen(PROGRAM_HEADING);
    bool is_for_tools = strcmp(lines, "none") != 0 && strlen(lines) <= SHORT_TEXT_MAX;

    list_each (part, &series->computation->parts)
        is_for_tools &= depends_on_a_count(&pool, &part->source->program) &&
                        !may_become_constant(&part->source->program);
    if (is_for_tools)
        REQUIRE(period_formula_parse(&pool, lines).parts.count, lines);
    pool_free(&pool);
}

static void require_sound_values(struct collector *collector, const struct metric *metric,
                                 struct snapshot_pair interval)
{
    const struct series *series = metric->series;
    const double *values = interval_evaluate(collector, series, interval, RESULT_VALUE);
    struct pool pool = {0};
    struct table ids = {0};

    list_each (value, &series->values) {
        REQUIRE(!isinf(*values++), metric->name);
        REQUIRE(table_add(&pool, &ids, &value->instance_id, sizeof(value->instance_id)),
                metric->name);
        REQUIRE(!series->by_cpu || value->instance->cpu != NO_CPU, metric->name);
    }
    list_each (part, &series->computation->parts)
        require_sound_program(&part->source->program, metric->name);
    if (metric->kind == VALUE_FORMULA)
        require_readable_help(collector, series);
    pool_free(&pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    struct snapshot *from, *to;
    struct dry_run run;

    use_table(&pool);
    use_described_machine(size);
    dry_run_start(&run,
                  scratch_write_text(&pool, "perfevent.conf",
                                     pool_printf(&pool, "[metrics]\n%s",
                                                 pool_slice(&pool, (const char *)data, size))));
    from = snapshot_at(run.collector, 1);
    to = snapshot_at(run.collector, 2);
    list_each (metric, &run.catalog->metrics)
        if (metric->kind == VALUE_FORMULA || metric->kind == VALUE_THRESHOLD)
            require_sound_values(run.collector, metric, (struct snapshot_pair){from, to});
    snapshot_release(run.collector, from);
    snapshot_release(run.collector, to);
    dry_run_free(&run);
    pool_free(&pool);
    return 0;
}
