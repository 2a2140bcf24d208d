/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/cgroup_match.h"

#include <string.h>

static uint64_t bit_of(size_t step)
{
    return (uint64_t)1 << step;
}

/* `**` may also stand for no directory at all. */
static void add_progress(struct pool *pool, cgroup_match *match, struct pattern_progress progress)
{
    const text_list *steps = &progress.pattern->steps;

    for (size_t i = 0; i < steps->count; i++)
        if (progress.steps & bit_of(i) && cgroup_step_is_any_depth(steps->at[i]))
            progress.steps |= bit_of(i + 1);
    if (progress.steps)
        list_add(pool, match, progress);
}

static bool is_complete(const struct pattern_progress *progress)
{
    return progress->steps & bit_of(progress->pattern->steps.count);
}

static bool has_steps_left(const struct pattern_progress *progress)
{
    return progress->steps & ~bit_of(progress->pattern->steps.count);
}

static section_set chosen_by_presets(const cgroup_match *match)
{
    section_set sections = 0;

    list_each (progress, match)
        if (progress->pattern->is_preset && is_complete(progress))
            sections |= progress->section;
    return sections;
}

/* A cgroup's count includes those below it, so a preset that went on would count them twice. */
static bool ends_here(const struct pattern_progress *progress, section_set chosen)
{
    return progress->pattern->is_preset && progress->section & chosen;
}

cgroup_match cgroup_match_root(struct pool *pool, const cgroup_section_list *sections)
{
    cgroup_match match = {0};

    list_each (section, sections)
        list_each (pattern, &(*section)->patterns)
            add_progress(pool, &match, (struct pattern_progress){pattern, (*section)->bit, 1});
    return match;
}

cgroup_match cgroup_match_enter(struct pool *pool, const cgroup_match *above, const char *name)
{
    section_set chosen = chosen_by_presets(above);
    cgroup_match match = {0};

    list_each (before, above) {
        const text_list *steps = &before->pattern->steps;
        struct pattern_progress progress = {before->pattern, before->section, 0};

        if (ends_here(before, chosen))
            continue;
        for (size_t i = 0; i < steps->count; i++) {
            if (!(before->steps & bit_of(i)))
                continue;
            if (cgroup_step_is_any_depth(steps->at[i]))
                progress.steps |= bit_of(i);
            else if (cgroup_step_matches(steps->at[i], name))
                progress.steps |= bit_of(i + 1);
        }
        add_progress(pool, &match, progress);
    }
    return match;
}

section_set cgroup_match_sections(const cgroup_match *match)
{
    section_set chosen = 0, excluded = 0;

    list_each (progress, match) {
        if (!is_complete(progress))
            continue;
        if (progress->pattern->excludes)
            excluded |= progress->section;
        else
            chosen |= progress->section;
    }
    return chosen & ~excluded;
}

bool cgroup_match_goes_on(const cgroup_match *match)
{
    section_set chosen = chosen_by_presets(match);

    list_each (progress, match)
        if (!progress->pattern->excludes && !ends_here(progress, chosen) &&
            has_steps_left(progress))
            return true;
    return false;
}

section_set cgroup_match_path(const cgroup_section_list *sections, const char *path)
{
    struct pool scratch = {0};
    cgroup_match match = cgroup_match_root(&scratch, sections);
    section_set chosen;

    for (char *rest = pool_copy(&scratch, path), *name; (name = strsep(&rest, "/"));)
        if (*name)
            match = cgroup_match_enter(&scratch, &match, name);
    chosen = cgroup_match_sections(&match);
    pool_free(&scratch);
    return chosen;
}
