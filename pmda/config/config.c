/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/config.h"

#include <string.h>

#include "common/spelling.h"
#include "common/text.h"
#include "config/ini.h"
#include "config/settings.h"

enum section_kind {
    SECTION_DYNAMIC,
    SECTION_BUNDLES,
    SECTION_AGENT,
    SECTION_CGROUPS,
    SECTION_METRICS,
    SECTION_PROCESSES,
    SECTION_STATIC,
    SECTION_DERIVED,
    SECTION_NONE,
    SECTION_UNUSABLE,
};

/* In the order of enum section_kind. */
static const char *const keywords[] = {"dynamic", "bundles", "agent",
                                       "cgroups", "metrics", "processes"};

struct parser {
    struct config *config;
    struct bundle_path bundle_path;
    enum section_kind kind;
    struct static_section *section;
    struct derived_section *derived;
    struct cgroup_section *cgroups;
    size_t alternative;
    struct table sections, derived_by_name, seen_lines;
};

static void open_static(struct parser *parser, struct origin origin, const text_list *pmus)
{
    struct pool *pool = &parser->config->pool;
    const char *header = text_join(pool, pmus, " ", SIZE_MAX), *key = text_fold(pool, header);
    struct static_section *section = table_get_text(&parser->sections, key);

    if (!section) {
        section = pool_new(pool, struct static_section);
        *section = (struct static_section){.origin = origin, .header = header, .pmus = *pmus};
        table_put_text(pool, &parser->sections, key, section);
        list_add(pool, &parser->config->sections, section);
    }
    parser->section = section;
    parser->kind = SECTION_STATIC;
}

static void open_derived(struct parser *parser, struct origin origin, const char *name)
{
    struct pool *pool = &parser->config->pool;
    struct derived_section *derived = table_get_text(&parser->derived_by_name, name);

    if (!derived) {
        derived = pool_new(pool, struct derived_section);
        *derived = (struct derived_section){.origin = origin, .name = name};
        table_put_text(pool, &parser->derived_by_name, name, derived);
        list_add(pool, &parser->config->derived, derived);
    }
    parser->derived = derived;
    parser->alternative = 0;
    parser->kind = SECTION_DERIVED;
}

static void open_cgroups(struct parser *parser, struct origin origin, const char *name)
{
    struct config *config = parser->config;

    parser->cgroups = cgroup_section_open(&config->cgroups, &config->problems, origin, name);
    parser->kind = parser->cgroups ? SECTION_CGROUPS : SECTION_UNUSABLE;
}

/* Otherwise [dynamc] would be ignored silently, as the section of a PMU that this machine lacks. */
static bool is_mistyped_keyword(struct config *config, struct origin origin, const char *header)
{
    struct spelling spelling = spelling_start(header);

    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        spelling_compare(&spelling, keywords[i]);
    if (!spelling_is_typo(&spelling))
        return false;
    problem_add(&config->problems, SEVERITY_ERROR, origin,
                "unknown section [%s], so its lines are ignored; did you mean [%s]?", header,
                spelling.nearest);
    return true;
}

static void open_section(struct parser *parser, struct origin origin, char *header)
{
    struct config *config = parser->config;
    text_list words = text_split(&config->pool, header, "," BLANKS);
    char *joined = text_join(&config->pool, &words, " ", SIZE_MAX), *colon = strrchr(joined, ':');

    if (colon) {
        const char *suffix = text_trim(colon + 1);

        *colon = '\0';
        parser->kind = SECTION_UNUSABLE;
        if (text_alike(suffix, "derived") && *text_trim(joined))
            open_derived(parser, origin, text_trim(joined));
        else if (text_alike(suffix, "cgroups"))
            open_cgroups(parser, origin, text_sanitize(text_trim(joined)));
        else
            problem_add(&config->problems, SEVERITY_ERROR, origin,
                        "the header [%.60s] is not understood, so its section is ignored; "
                        "write [NAME:derived] or [NAME:cgroups]",
                        header);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (text_alike(joined, keywords[i])) {
            parser->kind = (enum section_kind)i;
            if (parser->kind == SECTION_CGROUPS)
                open_cgroups(parser, origin, "");
            else if (parser->kind == SECTION_PROCESSES)
                process_section_open(&config->processes, &config->problems, origin);
            return;
        }
    }
    if (is_mistyped_keyword(config, origin, joined))
        parser->kind = SECTION_UNUSABLE;
    else
        open_static(parser, origin, &words);
}

static void add_setting(void *state, struct origin origin, const char *key, char *value)
{
    struct parser *parser = state;

    if (!key)
        return;
    if (parser->kind == SECTION_AGENT)
        settings_agent(parser->config, origin, key, value);
    else if (parser->kind == SECTION_PROCESSES)
        process_section_set(&parser->config->processes, &parser->bundle_path, origin, key, value);
    else
        cgroup_section_set(parser->cgroups, &parser->bundle_path, origin, key, value);
}

/* A line that its list already holds changes nothing. */
static bool is_new(struct parser *parser, const void *list, size_t part, const char *line)
{
    struct pool *pool = &parser->config->pool;

    return table_add_text(pool, &parser->seen_lines,
                          pool_printf(pool, "%p %zu %s", list, part, line));
}

static void add_event(struct parser *parser, entry_list *entries, struct entry *entry)
{
    struct config *config = parser->config;

    if (entry->has_scale || entry->perf_scale)
        problem_add(&config->problems, SEVERITY_WARNING, entry->origin,
                    "the scale is ignored here; scales belong in a [NAME:derived] section");
    if (entry->placed_twice)
        problem_add(
            &config->problems, SEVERITY_WARNING, entry->origin,
            "only the last CPU option is used; write several CPUs as one list, such as 0,1");
    if (is_new(parser, entries, 0, entry->canonical))
        list_add(&config->pool, entries, entry);
}

/* An unusable line stays as NULL, since the sum would be wrong without it. */
static void add_derived_term(struct parser *parser, struct entry *entry)
{
    struct pool *pool = &parser->config->pool;
    struct derived_section *derived = parser->derived;

    if (parser->alternative == derived->alternatives.count)
        list_add(pool, &derived->alternatives, {0});
    if (!entry || is_new(parser, derived, parser->alternative, entry->canonical))
        list_add(pool, &derived->alternatives.at[parser->alternative], entry);
}

/* A "||" with no term before it begins no new alternative. */
static void end_alternative(struct parser *parser)
{
    if (parser->alternative < parser->derived->alternatives.count)
        parser->alternative++;
}

static void add_line(struct parser *parser, struct origin origin, char *text)
{
    struct config *config = parser->config;
    struct entry *entry;

    if (parser->kind == SECTION_UNUSABLE)
        return;
    if (parser->kind == SECTION_NONE)
        problem_add(&config->problems, SEVERITY_ERROR, origin,
                    "'%.60s' comes before any section header; put [dynamic] or a PMU's name, "
                    "such as [perf], above it",
                    text);
    else if (parser->kind == SECTION_DERIVED && strcmp(text, "||") == 0)
        end_alternative(parser);
    else if (parser->kind == SECTION_DERIVED)
        add_derived_term(parser, entry_parse_or_report(&config->problems, origin, text));
    else if (strcmp(text, "||") == 0)
        problem_add(&config->problems, SEVERITY_ERROR, origin,
                    "'||' is outside a [NAME:derived] section; remove it");
    else if (parser->kind == SECTION_METRICS)
        metrics_section_add(&config->metrics, &config->problems, origin, text);
    else if (parser->kind == SECTION_BUNDLES)
        bundle_uses_parse(&config->bundles, &parser->bundle_path, origin, text);
    else if ((entry = entry_parse_or_report(&config->problems, origin, text)))
        add_event(parser,
                  parser->kind == SECTION_STATIC ? &parser->section->entries : &config->dynamic,
                  entry);
}

static void read_section(struct parser *parser, struct line_reader *reader)
{
    if (parser->kind == SECTION_AGENT || parser->kind == SECTION_CGROUPS ||
        parser->kind == SECTION_PROCESSES) {
        ini_read_section(reader, add_setting, parser);
        return;
    }
    for (; lines_in_section(reader); lines_advance(reader)) {
        if (reader->kind == LINE_TEXT)
            add_line(parser, reader->origin, reader->text);
        else if (parser->kind == SECTION_DERIVED)
            add_derived_term(parser, NULL);
    }
}

static void read_file(struct parser *parser, struct line_reader *reader)
{
    read_section(parser, reader);
    while (reader->kind != LINE_END) {
        if (reader->kind == LINE_HEADER) {
            open_section(parser, reader->origin, reader->text);
            reader->formula_prefix = parser->kind == SECTION_METRICS ? "" : NULL;
            lines_advance(reader);
            read_section(parser, reader);
        } else {
            lines_skip_section(reader);
        }
    }
}

struct config *config_load(const char *path, const text_list *bundle_directories)
{
    struct pool first = {0};
    struct config *config = pool_new(&first, struct config);
    struct pool *pool = &config->pool;
    struct parser parser = {.config = config, .kind = SECTION_NONE};
    struct line_reader reader;

    *pool = first;
    config->path = pool_copy(pool, path);
    config->problems.pool = pool;
    config->window_s = DEFAULT_WINDOW_S;
    config->max_overhead = DEFAULT_MAX_OVERHEAD;
    bundle_path_init(&parser.bundle_path, &config->problems, path, bundle_directories);
    config->error = lines_open(&reader, config->path, &config->problems);
    read_file(&parser, &reader);
    config->bundle_names = parser.bundle_path.names;
    list_each (section, &config->cgroups) {
        cgroup_section_check(*section, &config->problems);
        list_add(pool, &config->cgroups_without_bpf,
                 config->cgroup_method == METHOD_EVENTS
                     ? *section
                     : cgroup_section_without_bpf(pool, *section));
    }
    process_section_finish(&config->processes, &config->cgroups, &parser.bundle_path,
                           (struct origin){config->path, 0});
    definitions_check(&config->metrics.definitions, &config->problems);
    return config;
}

void config_free(struct config *config)
{
    if (config)
        pool_free(&config->pool);
}
