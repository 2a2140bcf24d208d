/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A pattern for the paths of cgroups, as `match` and `exclude` give it. */
#pragma once

#include "common/problem.h"

enum {
    CGROUP_DEPTH_MAX = 31
};

struct cgroup_pattern {
    text_list steps; /* what stands between the slashes */
    bool excludes;
    /* A section's presets choose nothing below a cgroup that one of them matches. */
    bool is_preset;
    bool needs_bpf; /* it is on an optional line of presets */
    struct origin origin;
};

/* Returns NULL, or what is wrong with the text. */
const char *cgroup_pattern_parse(struct pool *pool, const char *text, text_list *steps);
/* `**`, which stands for zero or more directories. */
bool cgroup_step_is_any_depth(const char *step);
bool cgroup_step_matches(const char *step, const char *name);
/* False only if no path matches both. */
bool cgroup_patterns_may_overlap(const struct cgroup_pattern *a, const struct cgroup_pattern *b);
