/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The input is what pcp-perfevent reads from other programs. It is taken as the output of perf
 * stat, and as help texts from an archive: those of the formulas a, b, c... with form feeds
 * between.
 */
#include <math.h>

#include "common/text.h"
#include "event/program.h"
#include "fuzz/fuzz.h"
#include "tools/pcp-perfevent/client.h"
#include "tools/pcp-perfevent/perf_events.h"
#include "tools/pcp-perfevent/perf_metrics.h"
#include "tools/pcp-perfevent/period_formula.h"
#include "tools/pcp-perfevent/period_written.h"

#define FORMULAS "perfevent.formula.value."

static text_list perf_lines, helps;

/* These take the place of perf.c and client.c. */

text_list perf_run(struct pool *pool, const char *const *arguments)
{
    (void)pool, (void)arguments;
    return perf_lines;
}

void perf_start(struct perf *perf, struct pool *pool, const text_list *options)
{
    (void)perf, (void)pool, (void)options;
}

text_list perf_finish(struct perf *perf, struct pool *pool)
{
    (void)perf, (void)pool;
    return perf_lines;
}

bool client_describe(const char *name, pmDesc *desc)
{
    const char *leaf = text_after(name, FORMULAS);

    *desc = (pmDesc){.pmid = (pmID)(*leaf - 'a')};
    return strlen(leaf) == 1 && desc->pmid < helps.count;
}

char *client_help(struct pool *pool, pmID pmid)
{
    return pool_copy(pool, helps.at[pmid]);
}

static void require_sound_perf_output(struct pool *pool)
{
    struct perf_report report = perf_metrics_finish(NULL, pool);
    bool multiplexed = false;
    double count;

    list_each (value, &report.values) {
        const struct perf_value *found = perf_report_find(&report, value->name);

        REQUIRE(*value->name && value->rounding >= 0 && value->rounding <= 0.5, value->text);
        REQUIRE(!found || found == value, value->name);
    }
    if (!perf_events_finish(NULL, pool, &count, &multiplexed))
        REQUIRE(count == 0 && !multiplexed, "perf's output");
}

/* The arrays have the sizes that the tools give them, and they have no literals either. */
static void run_part(struct pool *pool, const struct period_part *part)
{
    const struct program *program = &part->program;
    double *counts = pool_alloc(pool, program->inputs.count, sizeof(double));

    for (size_t i = 0; i < program->inputs.count; i++)
        counts[i] = (double)i;
    program_run(program, &(struct program_terms){counts, .seconds = 2, .cpu_seconds = 1},
                pool_alloc(pool, program->steps.count, sizeof(double)));
}

static void require_sound_formula(struct pool *pool, const char *lines)
{
    struct period_formula formula = period_formula_parse(pool, lines);

    list_each (part, &formula.parts) {
        REQUIRE(formula.event && part->program.inputs.count, lines);
        REQUIRE(isnormal(part->scale) && part->scale > 0, lines);
        require_sound_program(&part->program, lines);
        run_part(pool, part);
    }
}

static text_list pieces_of(struct pool *pool, const char *text, const char *separator)
{
    text_list pieces = {0};

    for (char *rest = pool_copy(pool, text); rest;)
        list_add(pool, &pieces, strsep(&rest, separator));
    return pieces;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    const char *text = pool_slice(&pool, (const char *)data, size), *lines;

    perf_lines = pieces_of(&pool, text, "\n");
    helps = pieces_of(&pool, text, "\f");
    require_sound_perf_output(&pool);
    require_sound_formula(&pool, text);
    if ((lines = period_lines_of_written(&pool, FORMULAS "a")))
        require_sound_formula(&pool, lines);
    pool_free(&pool);
    return 0;
}
