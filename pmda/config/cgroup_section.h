/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The [cgroups] and [NAME:cgroups] sections: which cgroups are counted, and with which events. */
#pragma once

#include "config/bundle_path.h"
#include "config/cgroup_pattern.h"
#include "config/metrics_section.h"

enum {
    CGROUP_SECTIONS_MAX = 32,
    CGROUPS_MAX = 16384,
    CGROUP_PATTERNS_MAX = 256,
    /* In max_cgroups, where the section leaves it to the method. */
    DEFAULT_LIMIT = CGROUPS_MAX + 1
};

/* A bit for each section. */
typedef uint32_t section_set;

/* Sections with the same name are one section. */
struct cgroup_section {
    struct origin origin;
    const char *header; /* for messages */
    section_set bit;
    LIST(struct cgroup_pattern) patterns;
    entry_list entries;
    bundle_use_list bundles;
    const struct bundle *ipc; /* if its single events may be those of that bundle */
    metric_choice_list metrics;
    uint64_t max_cgroups, max_descriptors;
    uint64_t linger_s; /* for how long a finished cgroup keeps its values */
};

typedef LIST(struct cgroup_section *) cgroup_section_list;

/* The plain section's name is "". NULL, with a problem added, if there are too many. */
struct cgroup_section *cgroup_section_open(cgroup_section_list *sections, struct problems *problems,
                                           struct origin origin, const char *name);
void cgroup_section_set(struct cgroup_section *section, struct bundle_path *bundle_path,
                        struct origin origin, const char *key, char *value);

static inline bool cgroup_section_has_events(const struct cgroup_section *section)
{
    return section->entries.count || section->bundles.count || section->metrics.count;
}

/* Reports a section that can count nothing, and a pattern that can have no effect. */
void cgroup_section_check(const struct cgroup_section *section, struct problems *problems);
/* A copy without the optional presets. It has no patterns at all if only excludes would be left. */
struct cgroup_section *cgroup_section_without_bpf(struct pool *pool,
                                                  const struct cgroup_section *section);
