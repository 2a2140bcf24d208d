/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/cgroup_section.h"

#include <limits.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"
#include "config/cgroup_preset.h"
#include "config/settings.h"

enum {
    DEFAULT_LINGER_S = 120
};

struct cgroup_section *cgroup_section_open(cgroup_section_list *sections, struct problems *problems,
                                           struct origin origin, const char *name)
{
    struct pool *pool = problems->pool;
    const char *header = pool_printf(pool, "[%.60s%scgroups]", name, *name ? ":" : "");
    struct cgroup_section *section;

    list_each (known, sections)
        if (text_alike((*known)->header, header))
            return *known;
    if (sections->count == CGROUP_SECTIONS_MAX) {
        problem_add(problems, SEVERITY_ERROR, origin,
                    "more than %d sections choose cgroups, and this one is ignored; merge some",
                    CGROUP_SECTIONS_MAX);
        return NULL;
    }
    section = pool_new(pool, struct cgroup_section);
    *section = (struct cgroup_section){origin,
                                       header,
                                       (section_set)1 << sections->count,
                                       .max_cgroups = DEFAULT_LIMIT,
                                       .max_descriptors = INT_MAX,
                                       .linger_s = DEFAULT_LINGER_S};
    list_add(pool, sections, section);
    return section;
}

/* `kind` has all that the patterns have in common. */
static void add_patterns(struct cgroup_section *section, struct problems *problems,
                         const char *value, struct cgroup_pattern kind)
{
    struct pool *pool = problems->pool;
    struct origin origin = kind.origin;
    text_list words = text_split(pool, value, BLANKS);

    list_each (word, &words) {
        struct cgroup_pattern pattern = kind;
        const char *error;

        /* A comma may be part of a name, but not one that stands before the next pattern. */
        if (text_ends(*word, ","))
            *word = pool_slice(pool, *word, strlen(*word) - 1);
        if (!**word)
            continue;
        if ((error = cgroup_pattern_parse(pool, *word, &pattern.steps)))
            problem_add(problems, SEVERITY_ERROR, origin, "'%.60s' %s", *word, error);
        else if (section->patterns.count == CGROUP_PATTERNS_MAX)
            problem_add(problems, SEVERITY_ERROR, origin,
                        "more than %d patterns, and the rest are ignored; use wildcards",
                        CGROUP_PATTERNS_MAX);
        else
            list_add(pool, &section->patterns, pattern);
    }
}

static void report_unknown_preset(struct problems *problems, struct origin origin, const char *name)
{
    text_list known = text_split(problems->pool, CGROUP_PRESET_NAMES, ", ");
    struct spelling spelling = spelling_start(name);

    spelling_compare_all(&spelling, &known);
    problem_add(problems, SEVERITY_ERROR, origin, "unknown preset '%.60s'; %s", name,
                spelling_advice(problems->pool, &spelling, "there are " CGROUP_PRESET_NAMES));
}

static void add_presets(struct cgroup_section *section, struct problems *problems,
                        struct origin origin, const char *value)
{
    text_list names = text_split(problems->pool, value, "," BLANKS);
    struct cgroup_pattern kind = {.is_preset = true, .origin = origin};

    list_each (name, &names)
        kind.needs_bpf |= text_alike(*name, "optional");
    list_each (name, &names) {
        const char *patterns = cgroup_preset_patterns(*name);

        if (patterns)
            add_patterns(section, problems, patterns, kind);
        else if (!text_alike(*name, "optional"))
            report_unknown_preset(problems, origin, *name);
    }
}

static void add_event(struct cgroup_section *section, struct bundle_path *bundle_path,
                      struct origin origin, const char *word)
{
    struct entry *entry = entry_parse_or_report(bundle_path->problems, origin, word);

    if (!entry)
        return;
    if (bundle_exists(bundle_path, entry->text))
        bundle_use_add(&section->bundles, bundle_path, origin, entry->text);
    else
        list_add(bundle_path->problems->pool, &section->entries, entry);
}

/* "optional" anywhere on the line is about all of it. */
static void add_events(struct cgroup_section *section, struct bundle_path *bundle_path,
                       struct origin origin, const char *value)
{
    struct pool *pool = bundle_path->problems->pool;
    size_t first_entry = section->entries.count, first_bundle = section->bundles.count;
    text_list words = {0};
    bool optional = false;

    while (*(value += strspn(value, "," BLANKS))) {
        size_t length = spec_extent(value);
        const char *list = pool_slice(pool, value, length);
        spec_list specs = {0};

        value += length;
        /* "ipc, cycles" is two words, but a group must stay in one piece. */
        if (strpbrk(list, "{\"'") || spec_parse(pool, list, &specs))
            list_add(pool, &words, list);
        else
            list_each (spec, &specs)
                list_add(pool, &words, spec->text);
    }
    list_each (word, &words) {
        if (text_alike(*word, "optional"))
            optional = true;
        else
            add_event(section, bundle_path, origin, *word);
    }
    if (section->entries.count && bundle_exists(bundle_path, "ipc"))
        section->ipc = bundle_find(bundle_path, "ipc");
    for (size_t i = first_entry; i < section->entries.count; i++)
        section->entries.at[i]->optional = optional;
    for (size_t i = first_bundle; i < section->bundles.count; i++) {
        section->bundles.at[i].optional = optional;
        section->bundles.at[i].sections = section->bit;
    }
}

static void add_bundles(struct cgroup_section *section, struct bundle_path *bundle_path,
                        struct origin origin, const char *value)
{
    bundle_uses_parse(&section->bundles, bundle_path, origin, value);
    list_each (use, &section->bundles)
        use->sections = section->bit;
}

static void set_limit(struct problems *problems, struct origin origin, const char *value,
                      uint64_t *limit, int most)
{
    uint64_t number;

    if (text_to_number(value, &number) && number <= (uint64_t)most)
        *limit = number;
    else
        problem_add(problems, SEVERITY_ERROR, origin,
                    "'%.60s' is not a usable limit; write a whole number from 0 to %d", value,
                    most);
}

void cgroup_section_set(struct cgroup_section *section, struct bundle_path *bundle_path,
                        struct origin origin, const char *key, char *value)
{
    struct problems *problems = bundle_path->problems;

    if (text_alike(key, "match") || text_alike(key, "exclude"))
        add_patterns(
            section, problems, value,
            (struct cgroup_pattern){.excludes = text_alike(key, "exclude"), .origin = origin});
    else if (text_alike(key, "preset"))
        add_presets(section, problems, origin, text_unquote(value));
    else if (text_alike(key, "events"))
        add_events(section, bundle_path, origin, text_unquote(value));
    else if (text_alike(key, "bundle"))
        add_bundles(section, bundle_path, origin, text_unquote(value));
    else if (text_alike(key, "metrics"))
        metric_choices_add(&section->metrics, problems, origin, text_unquote(value));
    else if (text_alike(key, "linger"))
        settings_seconds(problems, origin, text_unquote(value), 0, &section->linger_s);
    else if (text_alike(key, "max_cgroups"))
        set_limit(problems, origin, text_unquote(value), &section->max_cgroups, CGROUPS_MAX);
    else if (text_alike(key, "max_descriptors"))
        set_limit(problems, origin, text_unquote(value), &section->max_descriptors, INT_MAX);
    else
        settings_report_unknown(problems, origin, key,
                                "preset, match, exclude, events, bundle, metrics, linger, "
                                "max_cgroups, max_descriptors");
}

static bool can_exclude(const struct cgroup_section *section, const struct cgroup_pattern *exclude)
{
    list_each (pattern, &section->patterns)
        if (!pattern->excludes && cgroup_patterns_may_overlap(pattern, exclude))
            return true;
    return false;
}

static void check_excludes(const struct cgroup_section *section, struct problems *problems)
{
    list_each (pattern, &section->patterns)
        if (pattern->excludes && !can_exclude(section, pattern))
            problem_add(problems, SEVERITY_WARNING, pattern->origin,
                        "'/%.60s' excludes nothing that the section can match; write the whole "
                        "path from the cgroup root, or begin it with **/",
                        text_join(problems->pool, &pattern->steps, "/", SIZE_MAX));
}

void cgroup_section_check(const struct cgroup_section *section, struct problems *problems)
{
    bool has_events = cgroup_section_has_events(section);
    bool has_match = false;

    list_each (pattern, &section->patterns)
        has_match |= !pattern->excludes;
    if (has_match)
        check_excludes(section, problems);
    if (has_events && !has_match)
        problem_add(problems, SEVERITY_ERROR, section->origin,
                    "%s names no cgroups; add a line such as preset = services", section->header);
    if (!has_events && has_match)
        problem_add(problems, SEVERITY_ERROR, section->origin,
                    "%s names no events; add a line such as events = ipc", section->header);
}

struct cgroup_section *cgroup_section_without_bpf(struct pool *pool,
                                                  const struct cgroup_section *section)
{
    struct cgroup_section *copy = pool_new(pool, struct cgroup_section);
    bool has_match = false;

    *copy = *section;
    memset(&copy->patterns, 0, sizeof(copy->patterns));
    list_each (pattern, &section->patterns) {
        if (pattern->needs_bpf)
            continue;
        list_add(pool, &copy->patterns, *pattern);
        has_match |= !pattern->excludes;
    }
    if (!has_match)
        copy->patterns.count = 0;
    return copy;
}
