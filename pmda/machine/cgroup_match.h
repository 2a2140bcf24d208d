/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Matches the sections' patterns against a path, one directory at a time. */
#pragma once

#include "config/cgroup_section.h"

/* How far each pattern that may still match has come: a bit for each step that could be next. */
struct pattern_progress {
    const struct cgroup_pattern *pattern;
    section_set section;
    uint64_t steps;
};

typedef LIST(struct pattern_progress) cgroup_match;

cgroup_match cgroup_match_root(struct pool *pool, const cgroup_section_list *sections);
cgroup_match cgroup_match_enter(struct pool *pool, const cgroup_match *above, const char *name);
section_set cgroup_match_sections(const cgroup_match *match);
/* Whether a section could choose a cgroup below. */
bool cgroup_match_goes_on(const cgroup_match *match);
section_set cgroup_match_path(const cgroup_section_list *sections, const char *path);
