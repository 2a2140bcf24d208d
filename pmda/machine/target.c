/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/target.h"

#include <string.h>
#include <sys/param.h>

const struct target system_target = {
    .kind = TARGET_SYSTEM, .name = "the system", .sections = ALL_SECTIONS};

const struct target_rules *target_rules(enum target_kind kind)
{
    static const struct target_rules rules[TARGET_KINDS] = {
        [TARGET_SYSTEM] = {.name_prefix = ""},
        [TARGET_CGROUP] = {.name_prefix = "cgroup.",
                           .indom_key = "cgroups",
                           .is_instance = true,
                           .intermittent = true,
                           .removable = true,
                           .eacces_cure = "let the agent's user read the cgroup's directory",
                           .enoent_cure = "if it counts under [dynamic], the kernel lacks the "
                                          "perf_event controller, so enable that"},
        [TARGET_PROCESS] = {"process.", "processes", .is_instance = true},
        [TARGET_TASK] = {"task.", "tasks", .is_instance = true},
    };

    return &rules[kind];
}

const char *target_check_pmu(struct pool *pool, enum target_kind kind, const struct pmu *pmu)
{
    if (kind == TARGET_SYSTEM || !(pmu->has_cpumask || pmu_has(pmu, PMU_UNCORE)))
        return NULL;
    return pool_printf(pool,
                       "%s is an uncore PMU, which counts for a whole package and "
                       "cannot tell %s apart; count it under [dynamic]",
                       pmu->name, kind == TARGET_CGROUP ? "cgroups" : "processes");
}

/* A task counts in its own cgroup and in each one above it. */
unsigned targets_running_at_once(const target_list *targets)
{
    struct pool scratch = {0};
    struct table names = {0};
    unsigned deepest = 0;

    list_each (target, targets)
        table_add_text(&scratch, &names, target->name);
    list_each (target, targets) {
        const char *name = target->name;
        unsigned depth = 1;

        for (const char *slash = name; name[1] && (slash = strchr(slash, '/')); slash++)
            depth += table_get(&names, name, MAX((size_t)(slash - name), 1)) != NULL;
        deepest = MAX(deepest, depth);
    }
    pool_free(&scratch);
    return deepest;
}
