/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/period_formula.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "event/compiler.h"

struct names {
    struct pool *pool;
    const struct bundle_counters *counters;
    struct table inputs;
};

static bool is_about_the_machine(enum expr_op op)
{
    return op == EXPR_LITERAL || op == EXPR_AGGR_NR || op == EXPR_SOURCE_COUNT ||
           op == EXPR_HAS_EVENT || op == EXPR_CPUID_MATCHES;
}

/* The machine that ran the agent is not this one, so there is nobody to ask. */
static bool asks_the_machine(const struct expr *expr)
{
    if (!expr)
        return false;
    if (is_about_the_machine(expr->op))
        return true;
    for (size_t i = 0; i < COUNT_OF(expr->arguments); i++)
        if (asks_the_machine(expr->arguments[i]))
            return true;
    return false;
}

static const struct definition *usable_ratio(const struct bundle_counters *counters,
                                             const char *name)
{
    const struct definition *ratio =
        (counters->variant ? definitions_find(&counters->variant->ratios, name) : NULL)
            ?: definitions_find(&counters->bundle->ratios, name);

    return ratio && !asks_the_machine(ratio->value.expr) ? ratio : NULL;
}

static const struct definition *find_ratio(struct compiler *compiler, const char *name)
{
    const struct bundle_counters *counters = ((struct names *)compiler->names.state)->counters;

    return bundle_output(counters->bundle, name) ? NULL : usable_ratio(counters, name);
}

/* Whether it was logged is for the caller to find out. */
static const char *find_counter(struct compiler *compiler, const struct expr *name,
                                const struct formula_input **found)
{
    struct names *names = compiler->names.state;
    struct formula_input *input = table_get_text(&names->inputs, name->name);

    if (!input) {
        input = pool_new(names->pool, struct formula_input);
        input->name = pool_printf(names->pool, "%s%s%s", names->counters->prefix, name->name,
                                  names->counters->suffix);
        input->is_output = true;
        table_put_text(&compiler->scratch, &names->inputs, name->name, input);
    }
    *found = input;
    return NULL;
}

/* False if it has no program. */
static bool add_part(struct pool *pool, struct period_formula *formula,
                     const struct bundle_counters *counters, const struct definition *definition)
{
    struct event_set set = {0};
    struct names names = {pool, counters, {0}};
    /* As for a cgroup, #cpu_time is then a step of its own. */
    struct compiler compiler = {&(struct resolver){.set = &set},
                                {find_ratio, find_counter, .state = &names},
                                .target = TARGET_CGROUP};
    bool is_good =
        definition && !compiler_compile(&compiler, definition) && compiler.program.inputs.count;

    if (is_good) {
        struct period_part part = {.program.result = compiler.program.result,
                                   .scale = definition->scale};

        list_each (step, &compiler.program.steps)
            list_add(pool, &part.program.steps, *step);
        list_each (input, &compiler.program.inputs)
            list_add(pool, &part.program.inputs, *input);
        list_add(pool, &formula->parts, part);
    }
    pool_free(&set.pool);
    return is_good;
}

struct period_formula period_formula_of_ratio(struct pool *pool,
                                              const struct bundle_counters *counters,
                                              const char *ratio)
{
    struct period_formula formula = {.unit =
                                         definitions_find(&counters->bundle->ratios, ratio)->unit};

    add_part(pool, &formula, counters, usable_ratio(counters, ratio));
    return formula;
}

struct period_formula period_formula_of_counter(struct pool *pool, const char *counter)
{
    static struct step rate[] = {
        {.op = EXPR_NAME}, {.op = EXPR_DURATION}, {EXPR_DIVIDE, {0, 1}, 0}};
    struct formula_input *input = pool_new(pool, struct formula_input);
    struct period_part part = {{.steps = {rate, COUNT_OF(rate), 0}, .result = 2}, .scale = 1};
    struct period_formula formula = {0};

    input->name = counter;
    list_add(pool, &part.program.inputs, input);
    list_add(pool, &formula.parts, part);
    return formula;
}

static bool add_instance(struct pool *pool, struct period_formula *formula, const char *name,
                         const char *cpus)
{
    struct summed_instance instance = {.name =
                                           pool_copy(pool, strcmp(name, "total") == 0 ? "" : name)};

    if (!formula->parts.count ||
        (strcmp(cpus, "all") != 0 &&
         (!idset_parse(pool, cpus, &instance.cpus) || !instance.cpus.ranges.count ||
          idset_highest(&instance.cpus) > UINT16_MAX)))
        return false;
    list_add(pool, &list_last(&formula->parts)->instances, instance);
    return true;
}

struct period_formula period_formula_parse(struct pool *pool, const char *lines)
{
    struct period_formula formula = {0};
    struct pool scratch = {0};
    struct problems problems = {.pool = &scratch};
    struct bundle terms = {0};
    const struct bundle_counters counters = {&terms, NULL, "perfevent.", ""};
    bool is_good = true;

    for (char *rest = pool_copy(&scratch, lines); rest && is_good;) {
        char *text = strsep(&rest, "\n"), *key = text_trim(strsep(&text, "="));
        const char *name;

        text = text ? text_trim(text) : NULL;
        if (!text) {
            is_good = false;
        } else if ((name = text_after(key, "instance "))) {
            is_good = add_instance(pool, &formula, name, text);
        } else if ((name = text_after(key, "checksum "))) {
            formula.event = pool_copy(pool, name);
            formula.checksum = strtod(text, NULL);
        } else if (strcmp(key, "online") == 0) {
            formula.online = pool_copy(pool, text);
        } else {
            definitions_add(&terms.ratios, &problems, (struct origin){"help", 0}, key, text);
        }
        if (is_good && strcmp(key, "value") == 0) {
            is_good = add_part(pool, &formula, &counters, usable_ratio(&counters, key));
            terms = (struct bundle){0};
        }
    }
    pool_free(&scratch);
    /* The checksum is the last line, so without it the text was cut short. */
    return is_good && formula.event ? formula : (struct period_formula){0};
}
