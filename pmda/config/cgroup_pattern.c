/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/cgroup_pattern.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

const char *cgroup_pattern_parse(struct pool *pool, const char *text, text_list *steps)
{
    for (char *rest = pool_copy(pool, text), *step; (step = strsep(&rest, "/"));) {
        if (strcmp(step, ".") == 0 || strcmp(step, "..") == 0)
            return "holds '.' or '..'; write the path from the cgroup root";
        if (*step)
            list_add(pool, steps, step);
    }
    if (steps->count <= CGROUP_DEPTH_MAX)
        return NULL;
    return pool_printf(pool, "is more than %d deep; match a cgroup above", CGROUP_DEPTH_MAX);
}

bool cgroup_step_is_any_depth(const char *step)
{
    return strcmp(step, "**") == 0;
}

/* systemd writes '-' as "\x2d" in names, so a backslash is an ordinary character here. */
bool cgroup_step_matches(const char *step, const char *name)
{
    return strcmp(step, name) == 0 || fnmatch(step, name, FNM_NOESCAPE) == 0;
}

/* How many characters at its end stand for themselves. */
static size_t literal_end(const char *step)
{
    size_t length = strlen(step), count = 0;

    while (count < length && !strchr("*?]", step[length - 1 - count]))
        count++;
    return count;
}

/* Two steps with wildcards are told apart only by their ends, as *.scope and *.service are. */
static bool steps_may_overlap(const char *a, const char *b)
{
    size_t start_a = strcspn(a, "*?["), start_b = strcspn(b, "*?[");
    size_t end = MIN(literal_end(a), literal_end(b));

    if (!a[start_a])
        return cgroup_step_matches(b, a);
    if (!b[start_b])
        return cgroup_step_matches(a, b);
    return strncmp(a, b, MIN(start_a, start_b)) == 0 &&
           strcmp(a + strlen(a) - end, b + strlen(b) - end) == 0;
}

/* reached[i][j] says that some path matches both a's first i steps and b's first j. */
bool cgroup_patterns_may_overlap(const struct cgroup_pattern *a, const struct cgroup_pattern *b)
{
    bool reached[CGROUP_DEPTH_MAX + 2][CGROUP_DEPTH_MAX + 2] = {{true}};

    for (size_t i = 0; i <= a->steps.count; i++) {
        for (size_t j = 0; j <= b->steps.count; j++) {
            const char *step_a = i < a->steps.count ? a->steps.at[i] : "";
            const char *step_b = j < b->steps.count ? b->steps.at[j] : "";

            if (!reached[i][j])
                continue;
            /* `**` either ends here, or takes in the other's step. */
            if (cgroup_step_is_any_depth(step_a) || cgroup_step_is_any_depth(step_b))
                reached[i + 1][j] = reached[i][j + 1] = true;
            else if (*step_a && *step_b && steps_may_overlap(step_a, step_b))
                reached[i + 1][j + 1] = true;
        }
    }
    return reached[a->steps.count][b->steps.count];
}
