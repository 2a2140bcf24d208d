/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/period_written.h"

#include <fnmatch.h>
#include <string.h>

#include "common/text.h"
#include "config/expr_token.h"
#include "event/names.h"
#include "machine/corrections.h"
#include "tools/pcp-perfevent/client.h"

/* "TopdownL1:u" gave such names, and help that leaves the modifiers out. */
#define HAS_MODIFIERS "*_+([ukhGHIpPSDeWb])"

struct rewriter {
    struct pool *pool;
    const char *formulas, *events; /* what their names begin with */
    text_list lines;
    struct table seen;
    bool has_failed;
};

/* The rest of the help's line that begins so. NULL if there is none, or no such metric. */
static char *help_line(struct rewriter *rewriter, const char *leaf, const char *start)
{
    const char *line = NULL;
    pmDesc desc;

    if (client_describe(pool_printf(rewriter->pool, "%s%s", rewriter->formulas, leaf), &desc))
        line = text_after(strstr(client_help(rewriter->pool, desc.pmid), start) ?: "", start);
    return line ? pool_slice(rewriter->pool, line, strcspn(line, "\n")) : NULL;
}

static bool needs_correction(struct pool *pool, const char *name, const char *text)
{
    struct table_metric metric = {.definition.value.text = text, .perf_name = name};
    const struct table_metric *only = &metric;

    corrections_apply(pool, &(table_metric_list){&only, 1, 0});
    return metric.definition.correction != NULL;
}

static bool is_name(struct token token, struct token next)
{
    return token.kind == TOKEN_WORD && !token_is(next, "(") && !token_is(token, "if") &&
           !token_is(token, "else") && !token_is(token, "duration_time");
}

/* Adds a line that defines "f_NAME", after those of the formulas that it names. */
static bool add_formula(struct rewriter *rewriter, const char *name)
{
    struct pool *pool = rewriter->pool;
    const char *text = help_line(rewriter, name, "\nIts formula is ");
    text_list words = {0};

    if (!text || !table_add_text(pool, &rewriter->seen, name))
        return text != NULL;
    rewriter->has_failed |= needs_correction(pool, name, text);
    for (struct token token = token_at(text), next; token.kind != TOKEN_END; token = next) {
        const char *word = token_name(pool, token);

        next = token_at(token.start + token.length);
        if (!is_name(token, next))
            word = pool_slice(pool, token.start, token.length);
        else if (strcmp(word, name) != 0 && add_formula(rewriter, word))
            word = pool_printf(pool, "f_%s", word);
        else
            word = pool_printf(pool, "%s%s.value", rewriter->events,
                               text_lower(name_normalise(pool, word, false)));
        list_add(pool, &words, word);
    }
    list_add(pool, &rewriter->lines,
             pool_printf(pool, "f_%s = %s", name, text_join(pool, &words, " ", SIZE_MAX)));
    return true;
}

const char *period_lines_of_written(struct pool *pool, const char *metric)
{
    const char *leaf = strrchr(metric, '.') + 1;
    struct rewriter rewriter = {pool, pool_slice(pool, metric, (size_t)(leaf - metric)),
                                .events = strstr(metric, ".cgroup.") ? "formula.cgroup.event."
                                                                     : "formula.event."};
    const char *factor = help_line(&rewriter, leaf, "\nThe result is multiplied by ");

    if (fnmatch(HAS_MODIFIERS, leaf, FNM_EXTMATCH) == 0 || !add_formula(&rewriter, leaf) ||
        rewriter.has_failed)
        return NULL;
    return pool_printf(pool, "%s\nvalue.unit = %.17g\nvalue = f_%s%s\nchecksum %s = 0",
                       text_join(pool, &rewriter.lines, "\n", SIZE_MAX),
                       factor ? strtod(factor, NULL) : 1, leaf,
                       strstr(metric, ".total.") ? "\ninstance total = all" : "", leaf);
}
