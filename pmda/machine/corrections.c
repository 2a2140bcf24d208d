/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/corrections.h"

#include <fnmatch.h>
#include <string.h>

#include "common/text.h"
#include "config/ini.h"

#define TABLES_FORMULA "{}"

/* The file is compiled in, because an agent that could not find it would serve wrong numbers. */
__asm__(".pushsection .rodata\n"
        "corrections_file: .incbin \"config/corrections.conf\"\n"
        ".byte 0\n"
        ".popsection");
extern const char corrections_file[] __attribute__((visibility("hidden")));

/* The lines of the current section, as far as they have been read. */
struct correction {
    text_list formulas;
    const char *tables, *unit, *why, *start;
};

struct reader {
    struct pool *pool;
    const table_metric_list *metrics;
    struct correction correction;
};

static bool applies(const struct correction *correction, const char *names,
                    const struct table_metric *metric)
{
    if (metric->definition.correction || fnmatch(names, metric->perf_name, FNM_CASEFOLD) != 0)
        return false;
    if (correction->tables && !text_ends(metric->directory ?: "", correction->tables))
        return false;
    list_each (pattern, &correction->formulas)
        if (fnmatch(*pattern, metric->definition.value.text, 0) == 0)
            return true;
    return false;
}

static void correct(struct pool *pool, struct definition *definition, const char *served,
                    const struct correction *correction)
{
    const char *text = correction->start ? pool_printf(pool, "%s ", correction->start) : "";

    for (const char *mark; (mark = strstr(served, TABLES_FORMULA));) {
        text = pool_printf(pool, "%s%.*s(%s)", text, (int)(mark - served), served,
                           definition->value.text);
        served = mark + strlen(TABLES_FORMULA);
    }
    definition->value.text = pool_printf(pool, "%s%s", text, served);
    definition->correction = correction->why;
    if (correction->unit)
        definition_set_unit(definition, correction->unit);
}

static int take_line(void *state, const char *section, const char *key, const char *value)
{
    struct reader *reader = state;
    struct correction *correction = &reader->correction;

    if (strcmp(key, "formula") == 0) {
        list_add(reader->pool, &correction->formulas, pool_copy(reader->pool, value));
    } else if (strcmp(key, "tables") == 0) {
        correction->tables = pool_copy(reader->pool, value);
    } else if (strcmp(key, "unit") == 0) {
        correction->unit = pool_copy(reader->pool, value);
    } else if (strcmp(key, "why") == 0) {
        correction->why = pool_copy(reader->pool, value);
    } else if (strcmp(key, "start") == 0) {
        correction->start = pool_copy(reader->pool, value);
    } else {
        list_each (metric, reader->metrics)
            if (applies(correction, section, *metric))
                correct(reader->pool, (struct definition *)&(*metric)->definition, value,
                        correction);
        *correction = (struct correction){0};
    }
    return 1;
}

void corrections_apply(struct pool *pool, const table_metric_list *metrics)
{
    ini_read_text(corrections_file, take_line, &(struct reader){pool, .metrics = metrics});
}
