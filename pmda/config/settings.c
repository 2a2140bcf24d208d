/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/settings.h"

#include <libgen.h>
#include <limits.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"

static void unknown_key(struct config *config, struct origin origin, const char *key,
                        const char *known)
{
    struct pool *pool = &config->pool;
    text_list keys = text_split(pool, known, ", ");
    struct spelling spelling = spelling_start(key);

    spelling_offer_all(&spelling, &keys);
    problem_add(&config->problems, SEVERITY_ERROR, origin, "unknown setting '%.60s'; %s", key,
                spelling_advice(pool, &spelling, pool_printf(pool, "this section has %s", known)));
}

static void set_tables(struct config *config, struct origin origin, const char *path)
{
    struct pool *pool = &config->pool;

    if (!*path)
        problem_add(&config->problems, SEVERITY_ERROR, origin,
                    "no directory is named, so the line is ignored; write tables = /some/dir");
    else if (*path == '/')
        config->tables = pool_copy(pool, path);
    else
        config->tables = pool_printf(pool, "%s/%s", dirname(pool_copy(pool, config->path)), path);
}

void settings_agent(struct config *config, struct origin origin, const char *key, char *value)
{
    struct pool *pool = &config->pool;
    const char *unquoted = text_unquote(value);
    text_list words = text_split(pool, unquoted, "," BLANKS);
    struct idset cpus;

    if (text_alike(key, "tables"))
        set_tables(config, origin, unquoted);
    else if (!text_alike(key, "cpus"))
        unknown_key(config, origin, key, "cpus, tables");
    else if (words.count && idset_parse(pool, text_join(pool, &words, ",", SIZE_MAX), &cpus))
        config->cpus = cpus;
    else
        problem_add(&config->problems, SEVERITY_ERROR, origin,
                    "'%.60s' is not a CPU list, so the line is ignored; write cpus = 0-3,8", value);
}

static void add_patterns(struct config *config, struct origin origin, const char *value)
{
    struct pool *pool = &config->pool;
    text_list patterns = text_split(pool, value, BLANKS);

    list_each (pattern, &patterns) {
        const char *path;

        /* A comma may be part of a name, but not one that stands before the next pattern. */
        if (text_ends(*pattern, ","))
            *pattern = pool_slice(pool, *pattern, strlen(*pattern) - 1);
        if (!**pattern)
            continue;
        path = pool_printf(pool, "/%s/", *pattern);
        if (strstr(path, "/../") || strstr(path, "/./"))
            problem_add(&config->problems, SEVERITY_ERROR, origin,
                        "'%.60s' holds '.' or '..'; write the path from the cgroup root", *pattern);
        else if (config->cgroups.patterns.count == CGROUP_PATTERNS_MAX)
            problem_add(&config->problems, SEVERITY_ERROR, origin,
                        "more than %d patterns, and the rest are ignored; use wildcards",
                        CGROUP_PATTERNS_MAX);
        else
            list_add(pool, &config->cgroups.patterns, *pattern);
    }
}

static void add_event(struct config *config, struct bundle_path *bundle_path, struct origin origin,
                      const char *word)
{
    struct entry *entry = entry_parse_or_report(&config->problems, origin, word);

    if (!entry)
        return;
    if (bundle_exists(bundle_path, entry->text))
        bundle_use_add(&config->cgroups.bundles, bundle_path, origin, entry->text);
    else
        list_add(&config->pool, &config->cgroups.entries, entry);
}

static void add_events(struct config *config, struct bundle_path *bundle_path, struct origin origin,
                       const char *value)
{
    struct pool *pool = &config->pool;

    while (*(value += strspn(value, "," BLANKS))) {
        size_t length = spec_extent(value);
        const char *list = pool_slice(pool, value, length);
        spec_list specs = {0};

        value += length;
        /* "ipc, cycles" is two words, but a group must stay in one piece. */
        if (strpbrk(list, "{\"'") || spec_parse(pool, list, &specs))
            add_event(config, bundle_path, origin, list);
        else
            list_each (spec, &specs)
                add_event(config, bundle_path, origin, spec->text);
    }
}

static void set_limit(struct config *config, struct origin origin, const char *value,
                      uint64_t *limit, int most)
{
    uint64_t number;

    if (text_to_number(value, &number) && number <= (uint64_t)most)
        *limit = number;
    else
        problem_add(&config->problems, SEVERITY_ERROR, origin,
                    "'%.60s' is not a usable limit; write a whole number from 0 to %d", value,
                    most);
}

void settings_cgroups(struct config *config, struct bundle_path *bundle_path, struct origin origin,
                      const char *key, char *value)
{
    if (text_alike(key, "match"))
        add_patterns(config, origin, value);
    else if (text_alike(key, "events"))
        add_events(config, bundle_path, origin, text_unquote(value));
    else if (text_alike(key, "max_cgroups"))
        set_limit(config, origin, text_unquote(value), &config->cgroups.max_cgroups, CGROUPS_MAX);
    else if (text_alike(key, "max_descriptors"))
        set_limit(config, origin, text_unquote(value), &config->cgroups.max_descriptors, INT_MAX);
    else
        unknown_key(config, origin, key, "match, events, max_cgroups, max_descriptors");
}

void settings_check_cgroups(struct config *config)
{
    const struct cgroup_section *cgroups = &config->cgroups;
    bool has_events = cgroups->entries.count || cgroups->bundles.count;

    if (has_events && !cgroups->patterns.count)
        problem_add(&config->problems, SEVERITY_ERROR, cgroups->origin,
                    "[cgroups] names no cgroups; add a line such as match = /system.slice/*");
    if (!has_events && cgroups->patterns.count)
        problem_add(&config->problems, SEVERITY_ERROR, cgroups->origin,
                    "[cgroups] names no events; add a line such as events = cycles instructions");
}
