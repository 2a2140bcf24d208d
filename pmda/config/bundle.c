/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/bundle.h"

#include <string.h>

#include "common/spelling.h"
#include "common/text.h"
#include "config/ini.h"

#define RATIO_PREFIX "ratios."

enum {
    OUTPUTS_MAX = 256,
    VARIANTS_MAX = 256,
    OUTPUT_NAME_MAX = 100,
    TEMPLATE_SIZE_MAX = 200
};

enum section {
    SECTION_UNUSABLE,
    SECTION_BUNDLE,
    SECTION_OUTPUTS,
    SECTION_RATIOS,
    SECTION_VARIANT
};

static const char *const units[] = {"count", "bytes", "nanoseconds", "joules"};
static const char *const variant_keys[] = {"model", "needs", "instance", "stacks"};

struct parser {
    struct pool *pool;
    struct problems *problems;
    struct bundle *bundle;
    enum section section;
    struct table seen_lines;
};

static void open_section(struct parser *parser, struct origin origin, char *header)
{
    const char *name = text_after(header, "variant");

    if (text_alike(header, "bundle")) {
        parser->section = SECTION_BUNDLE;
    } else if (text_alike(header, "outputs")) {
        parser->section = SECTION_OUTPUTS;
    } else if (text_alike(header, "ratios")) {
        parser->section = SECTION_RATIOS;
    } else if (name && strchr(BLANKS, *name) && parser->bundle->variants.count < VARIANTS_MAX) {
        struct bundle_variant *variant = pool_new(parser->pool, struct bundle_variant);

        variant->origin = origin;
        variant->name = text_sanitize(text_trim(header + strlen("variant")));
        variant->instances.text = "cpu{cpu}";
        list_add(parser->pool, &parser->bundle->variants, variant);
        parser->section = SECTION_VARIANT;
    } else {
        problem_add(parser->problems, SEVERITY_ERROR, origin,
                    "unknown section [%.60s]; a bundle has [bundle], [outputs], [ratios] and up "
                    "to %d [variant NAME]",
                    header, VARIANTS_MAX);
        parser->section = SECTION_UNUSABLE;
    }
}

const struct bundle_output *bundle_output(const struct bundle *bundle, const char *name)
{
    list_each (output, &bundle->outputs)
        if (strcmp(output->name, name) == 0)
            return output;
    return NULL;
}

static const char *add_output(struct parser *parser, const char *name, char *value)
{
    const char *unit = strsep(&value, BLANKS);
    bool reserved = text_alike(name, "total");

    for (size_t i = 0; i < COUNT_OF(variant_keys); i++)
        reserved |= text_alike(name, variant_keys[i]);
    if (reserved || !text_is_identifier(name) || strlen(name) > OUTPUT_NAME_MAX)
        return "this cannot name an output; use up to 100 letters, digits and '_', and not total, "
               "model, needs, instance or stacks";
    if (bundle_output(parser->bundle, name))
        return "this output is already declared; remove one of the lines";
    if (parser->bundle->outputs.count == OUTPUTS_MAX)
        return pool_printf(parser->pool, "more than %d outputs; split the bundle", OUTPUTS_MAX);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (text_alike(unit, units[i])) {
            list_add(parser->pool, &parser->bundle->outputs,
                     {name, value ? text_sanitize(text_trim(value)) : name, (enum unit)i});
            return NULL;
        }
    }
    return "the unit is unknown; begin with count, bytes, nanoseconds or joules";
}

struct bundle_definition *bundle_definition(const struct bundle_variant *variant, const char *name,
                                            bool hwcounter)
{
    list_each (definition, &variant->definitions)
        if ((*definition)->hwcounter == hwcounter && strcmp((*definition)->name, name) == 0)
            return *definition;
    return NULL;
}

static const char *define(struct parser *parser, struct bundle_variant *variant,
                          struct origin origin, const char *key, const char *value)
{
    const char *hwcounter = text_after(key, "hwcounters."), *name = hwcounter ? hwcounter : key;
    struct bundle_definition *definition = bundle_definition(variant, name, hwcounter);

    if (!definition) {
        if (variant->definitions.count == OUTPUTS_MAX)
            return pool_printf(parser->pool, "more than %d outputs; split the bundle", OUTPUTS_MAX);
        definition = pool_new(parser->pool, struct bundle_definition);
        *definition =
            (struct bundle_definition){.origin = origin, .name = name, .hwcounter = hwcounter};
        list_add(parser->pool, &variant->definitions, definition);
    }
    return alternatives_extend(parser->pool, &definition->alternatives, origin, value);
}

static const char *add_to_variant(struct parser *parser, struct origin origin, const char *key,
                                  char *value)
{
    struct bundle_variant *variant = *list_last(&parser->bundle->variants);
    struct pool *pool = parser->pool;
    text_list words = text_split(pool, value, text_alike(key, "model") ? "," BLANKS : BLANKS);

    if (text_alike(key, "model")) {
        const char *error = entry_check_characters(pool, value);

        variant->broken |= error != NULL;
        list_each (word, &words)
            list_add(pool, &variant->models, *word);
        return error;
    }
    if (text_alike(key, "needs")) {
        list_each (word, &words) {
            bool negated = (*word)[0] == '!' && (*word)[1];
            entry_list *conditions = negated ? &variant->lacks : &variant->needs;
            struct entry *entry = entry_parse_or_report(parser->problems, origin, *word + negated);

            if (entry)
                list_add(pool, conditions, entry);
            variant->broken |= !entry;
        }
    } else if (text_alike(key, "tables") && text_alike(value, "yes")) {
        variant->uses_tables = true;
    } else if (text_alike(key, "group") && text_alike(value, "no")) {
        variant->is_ungrouped = true;
    } else if (text_alike(key, "stacks")) {
        variant->instances.stacks = words;
    } else if (text_alike(key, "instance")) {
        if (strlen(value) > TEMPLATE_SIZE_MAX) {
            variant->broken = true;
            return pool_printf(pool, "the template is longer than %d bytes; shorten it",
                               TEMPLATE_SIZE_MAX);
        }
        variant->instances.text = text_sanitize(text_join(pool, &words, " ", SIZE_MAX));
    } else if (text_after(key, RATIO_PREFIX)) {
        if (strchr(key + strlen(RATIO_PREFIX), '.'))
            return "a variant can only replace a ratio's formula; move this under [ratios]";
        definitions_add(&variant->ratios, parser->problems, origin, key + strlen(RATIO_PREFIX),
                        value);
    } else {
        return define(parser, variant, origin, key, value);
    }
    return NULL;
}

static const char *check_yes_or_no(const char *value)
{
    return text_alike(value, "yes") || text_alike(value, "no") ? NULL
                                                               : "unknown value; write yes or no";
}

static const char *add_to_bundle(struct parser *parser, const char *key, char *value)
{
    struct bundle *bundle = parser->bundle;

    if (text_alike(key, "tables")) {
        bundle->without_tables = text_alike(value, "no");
        return check_yes_or_no(value);
    }
    if (text_alike(key, "never_zero")) {
        bundle->never_zero = text_alike(value, "yes");
        return check_yes_or_no(value);
    }
    if (text_alike(key, "may_be_zero")) {
        text_list events = text_split(parser->pool, value, BLANKS);

        list_each (event, &events)
            list_add(parser->pool, &bundle->may_be_zero, *event);
        return NULL;
    }
    if (!text_alike(key, "about"))
        return "unknown setting; [bundle] has only about, tables, never_zero and may_be_zero";
    bundle->about = text_sanitize(value);
    return NULL;
}

static void add_setting(void *state, struct origin origin, const char *key, char *value)
{
    struct parser *parser = state;
    const char *error = NULL;

    /* The line may have been a condition or a term, so the variant cannot be trusted. */
    if (!key) {
        if (parser->section == SECTION_VARIANT)
            (*list_last(&parser->bundle->variants))->broken = true;
        return;
    }
    /* In stacks, quotes keep the words of one name together. */
    if (!text_alike(key, "stacks"))
        value = text_unquote(value);
    /* A line typed twice must not double its terms. */
    if (!table_add_text(parser->pool, &parser->seen_lines,
                        pool_printf(parser->pool, "%d %zu %s=%s", parser->section,
                                    parser->bundle->variants.count, key, value)))
        return;
    if (parser->section == SECTION_VARIANT)
        error = add_to_variant(parser, origin, key, value);
    else if (parser->section == SECTION_OUTPUTS)
        error = add_output(parser, key, value);
    else if (parser->section == SECTION_BUNDLE)
        error = add_to_bundle(parser, key, value);
    else if (parser->section == SECTION_RATIOS)
        definitions_add(&parser->bundle->ratios, parser->problems, origin, key, value);
    if (error)
        problem_add(parser->problems, SEVERITY_ERROR, origin, "%.60s: %s", key, error);
}

static struct spelling nearest_output(const struct parser *parser, const char *typed)
{
    struct spelling spelling = spelling_start(typed);

    if (problems_allow_hints(parser->problems))
        list_each (output, &parser->bundle->outputs)
            spelling_compare(&spelling, output->name);
    return spelling;
}

/* A mistyped name would otherwise pass for an output that this machine lacks. */
static bool check_names(struct parser *parser, const struct written_expr *written,
                        const struct expr *expr)
{
    const struct bundle *bundle = parser->bundle;
    struct spelling spelling;
    bool known = true;

    if (!expr)
        return true;
    for (int i = 0; i < EXPR_ARGUMENTS_MAX; i++)
        known &= check_names(parser, written, expr->arguments[i]);
    if (!expr->name || expr->op == EXPR_CPUID_MATCHES || bundle_output(bundle, expr->name) ||
        (expr->op == EXPR_NAME && definitions_find(&bundle->ratios, expr->name)))
        return known;
    spelling = nearest_output(parser, expr->name);
    problem_add(parser->problems, SEVERITY_ERROR, written->origin,
                "'%.60s' is not an output or a ratio; %s", expr->name,
                spelling_advice(parser->pool, &spelling, "declare it under [outputs]"));
    return false;
}

static void check_ratios(struct parser *parser, struct definitions *ratios)
{
    definitions_check(ratios, parser->problems);
    list_each (each, &ratios->list) {
        struct definition *ratio = *each;

        ratio->broken |= !check_names(parser, &ratio->value, ratio->value.expr);
        if (!check_names(parser, &ratio->threshold, ratio->threshold.expr))
            ratio->threshold.expr = NULL;
        if (!definitions_find(&parser->bundle->ratios, ratio->name))
            problem_add(parser->problems, SEVERITY_ERROR, ratio->value.origin,
                        "'%s' is not a ratio; declare it under [ratios]", ratio->name);
    }
}

/* An unknown key may be a mistyped "model" or "needs", so the variant is not used. */
static void check_keys(struct parser *parser, struct bundle_variant *variant)
{
    list_each (definition, &variant->definitions) {
        struct spelling spelling;

        if ((*definition)->hwcounter || bundle_output(parser->bundle, (*definition)->name))
            continue;
        spelling = nearest_output(parser, (*definition)->name);
        for (size_t i = 0; i < COUNT_OF(variant_keys); i++)
            spelling_compare(&spelling, variant_keys[i]);
        problem_add(parser->problems, SEVERITY_ERROR, (*definition)->origin,
                    "'%.60s' is not an output or a setting, so the variant is not used; %s",
                    (*definition)->name,
                    spelling_advice(parser->pool, &spelling, "declare it under [outputs]"));
        variant->broken = true;
    }
}

static void read_file(struct parser *parser, struct line_reader *reader)
{
    for (; lines_in_section(reader); lines_advance(reader))
        if (reader->kind == LINE_TEXT)
            problem_add(parser->problems, SEVERITY_ERROR, reader->origin,
                        "'%.60s' comes before any section header; begin the file with [bundle]",
                        reader->text);
    while (reader->kind != LINE_END) {
        if (reader->kind == LINE_HEADER) {
            open_section(parser, reader->origin, reader->text);
            reader->formula_prefix = parser->section == SECTION_RATIOS ? "" : RATIO_PREFIX;
            lines_advance(reader);
            ini_read_section(reader, add_setting, parser);
        } else {
            lines_skip_section(reader);
        }
    }
}

struct bundle *bundle_load(struct problems *problems, const char *name, const char *path)
{
    struct bundle *bundle = pool_new(problems->pool, struct bundle);
    struct parser parser = {.pool = problems->pool, .problems = problems, .bundle = bundle};
    struct line_reader reader;

    bundle->name = bundle->about = name;
    lines_open(&reader, path, problems);
    read_file(&parser, &reader);
    check_ratios(&parser, &bundle->ratios);
    list_each (variant, &bundle->variants) {
        check_keys(&parser, *variant);
        check_ratios(&parser, &(*variant)->ratios);
    }
    return bundle;
}
