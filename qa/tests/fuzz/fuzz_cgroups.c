/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The input has three parts, with form feeds between them: the lines of a [cgroups] section, the
 * paths of cgroups on a line each, and the operand of `pcp perfevent job`.
 */
#include <locale.h>

#include "common/text.h"
#include "fuzz/fuzz.h"
#include "machine/cgroup_identity.h"
#include "machine/cgroup_match.h"
#include "machine/cgroup_names.h"
#include "tools/pcp-perfevent/job_id.h"
#include "tools/pcp-perfevent/top_names.h"
#include "tools/pcp-perfevent/width.h"

enum {
    PATHS_MAX = 8,
    /* fits() tries every way to match, so the paths have to be short. */
    DEPTH_MAX = 6,
    COLUMN_WIDTH = 20
};

/* What a pattern means, said plainly: whether its steps from `step` on match all of the names. */
static bool fits(const struct cgroup_pattern *pattern, size_t step, const char **names,
                 size_t count)
{
    if (step == pattern->steps.count)
        return !count;
    if (!cgroup_step_is_any_depth(pattern->steps.at[step]))
        return count && cgroup_step_matches(pattern->steps.at[step], *names) &&
               fits(pattern, step + 1, names + 1, count - 1);
    if (step && cgroup_step_is_any_depth(pattern->steps.at[step - 1]))
        return fits(pattern, step + 1, names, count);
    return fits(pattern, step + 1, names, count) ||
           (count && fits(pattern, step, names + 1, count - 1));
}

static bool is_below_preset(const struct cgroup_section *section, const text_list *names)
{
    list_each (pattern, &section->patterns)
        for (size_t depth = 0; pattern->is_preset && depth < names->count; depth++)
            if (fits(pattern, 0, names->at, depth))
                return true;
    return false;
}

static bool should_choose(const struct cgroup_section *section, const text_list *names,
                          const char *path)
{
    const struct cgroup_pattern *match = NULL, *exclude = NULL;
    bool presets_have_ended = is_below_preset(section, names);

    list_each (pattern, &section->patterns) {
        if (!fits(pattern, 0, names->at, names->count))
            continue;
        if (pattern->excludes)
            exclude = pattern;
        else if (!pattern->is_preset || !presets_have_ended)
            match = pattern;
    }
    /* Otherwise the user is told that the exclude has no effect. */
    if (match && exclude)
        REQUIRE(cgroup_patterns_may_overlap(match, exclude), path);
    return match && !exclude;
}

static void require_right_choice(struct pool *pool, const cgroup_section_list *sections,
                                 const text_list *names, const char *path)
{
    section_set chosen = cgroup_match_path(sections, path);
    cgroup_match match = cgroup_match_root(pool, sections);

    list_each (section, sections)
        REQUIRE(((chosen & (*section)->bit) != 0) == should_choose(*section, names, path), path);
    /* The walk of the hierarchy must not turn back above a cgroup that is chosen. */
    list_each (name, names) {
        REQUIRE(!chosen || cgroup_match_goes_on(&match), path);
        match = cgroup_match_enter(pool, &match, *name);
    }
}

static void require_sound_identity(struct pool *pool, const char *path)
{
    struct cgroup_identity identity = cgroup_identify(pool, path);
    const char *verbatim[] = {identity.unit, identity.container_id, identity.job_id, identity.uid};
    struct cgroup_namer namer = {0};
    struct cgroup_name name =
        cgroup_name(&namer, &(struct unnamed_cgroup){scratch_directory(), path, .has_ended = true});

    for (size_t i = 0; i < COUNT_OF(verbatim); i++)
        REQUIRE(!verbatim[i] || (*verbatim[i] && strstr(path, verbatim[i])), path);
    REQUIRE(!identity.container_id || strlen(identity.container_id) == 64, path);
    REQUIRE(!identity.pod_uid || !strchr(identity.pod_uid, '_'), path);
    if (name.text)
        require_printable(name.text);
    pool_free(&namer.pool);
}

/* An archive is searched for the substrings alone, so a match without one would be missed. */
static void require_findable(const struct job_id *id, const char *text)
{
    bool has_substring = false;

    list_each (substring, &id->substrings)
        has_substring |= strstr(text, *substring) != NULL;
    REQUIRE(has_substring || !(job_id_matches(id, text) || job_id_matches_name(id, text)), text);
}

static void require_distinct_names(struct pool *pool, const text_list *paths)
{
    text_list shown = {0}, known = {0}, names;
    struct table seen = {0};

    list_each (path, paths) {
        list_add(pool, &shown, text_sanitize(pool_copy(pool, *path)));
        list_add(pool, &known, strlen(*path) % 2 ? "web" : NULL);
    }
    names = cgroup_names(pool, &shown, &known, false);
    list_each (name, &names) {
        const char *fitted = width_fit(pool, *name, COLUMN_WIDTH);

        REQUIRE(table_add_text(pool, &seen, *name), *name);
        REQUIRE(width_of(fitted) <= COLUMN_WIDTH, *name);
        require_printable(fitted);
    }
}

static text_list names_in(struct pool *pool, char *line)
{
    text_list names = {0};

    for (const char *name; names.count < DEPTH_MAX && (name = strsep(&line, "/"));)
        if (*name && strcmp(name, "..") != 0)
            list_add(pool, &names, name);
    return names;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    char *operand = pool_slice(&pool, (const char *)data, size);
    const char *section = pool_printf(&pool, "[cgroups]\n%s", strsep(&operand, "\f"));
    char *lines = strsep(&operand, "\f");
    struct config *config =
        config_load(scratch_write_text(&pool, "perfevent.conf", section), &(text_list){0});
    struct job_id id = job_id_parse(&pool, operand && *operand ? operand : "4182");
    text_list paths = {0};

    setlocale(LC_CTYPE, size % 2 ? "C.UTF-8" : "C");
    require_wellformed(&config->problems);
    while (lines && paths.count < PATHS_MAX) {
        text_list names = names_in(&pool, strsep(&lines, "\n"));
        const char *relative = text_join(&pool, &names, "/", SIZE_MAX);
        const char *path = pool_printf(&pool, "/%s", relative);

        require_right_choice(&pool, &config->cgroups, &names, path);
        require_sound_identity(&pool, path);
        require_findable(&id, path);
        /* As an instance of perfevent.status.cgroup.named. */
        require_findable(&id, pool_printf(&pool, "7 %s", relative));
        list_add(&pool, &paths, path);
    }
    require_distinct_names(&pool, &paths);
    config_free(config);
    pool_free(&pool);
    return 0;
}
