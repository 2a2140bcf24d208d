/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/cgroups.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "collector/earlier_runs.h"
#include "common/hash.h"
#include "common/text.h"
#include "machine/cgroup_match.h"
#include "monitor/cgroup_naming.h"

/* What a crash can lose. With the events method a save reads every cgroup's groups. */
#define SAVE_WITH_BPF_NS (10 * SECOND)
#define SAVE_WITH_EVENTS_NS (60 * SECOND)

enum {
    DEFAULT_WITH_EVENTS = 256,
    DEFAULT_WITH_BPF = 4096,
    DEFAULT_TOP = 20
};

bool collector_may_use_bpf(const struct collector *collector)
{
    return collector->config->cgroup_method != METHOD_EVENTS && kernel_bpf_is_built();
}

static const char *why_bpf_failed(int error)
{
    switch (error) {
    case EPERM:
        return "the agent may not load BPF programs; start it as root, and restart pmcd after "
               "taking out cgroup_method = events";
    case EACCES:
        return "SELinux or the kernel's verifier refused the BPF program; -D appl2 logs more";
    case ENOMEM:
    case EMFILE:
    case ENFILE:
        return "there was no memory or no descriptor for the BPF program; reload to try again";
    default:
        return "the kernel did not take the BPF program, which needs Linux 5.13, BTF, and a helper "
               "that 6.12.122 lacks; -D appl2 logs more";
    }
}

const char *collector_why_no_bpf(const struct collector *collector)
{
    if (collector->config->cgroup_method == METHOD_EVENTS)
        return "[agent] cgroup_method rules it out; remove that line, and restart pmcd";
    if (!kernel_bpf_is_built())
        return "the agent was built without BPF; install clang, bpftool and libbpf 1.0, and build "
               "it again";
    if (collector->monitor.attribution.error)
        return why_bpf_failed(collector->monitor.attribution.error);
    return NULL;
}

static uint64_t choice_id(const cgroup_section_list *sections)
{
    uint64_t id = 0;

    list_each (section, sections) {
        list_each (pattern, &(*section)->patterns) {
            id = hash_bytes(id, &(*section)->bit, sizeof((*section)->bit));
            id = hash_bytes(id, &pattern->excludes, sizeof(pattern->excludes));
            list_each (step, &pattern->steps)
                id = hash_bytes(id, *step, strlen(*step) + 1);
        }
    }
    return id;
}

static const cgroup_section_list *sections_to_count(const struct config *config, bool uses_bpf)
{
    return uses_bpf ? &config->cgroups : &config->cgroups_without_bpf;
}

/* The BPF program tells of new cgroups, so then no directory is watched. */
static void follow_config(struct collector *collector, bool uses_bpf)
{
    const struct collector_options *options = &collector->options;
    struct cgroup_rows *table = &collector->monitor.cgroups;
    bool is_first = !collector->plan;

    earlier_runs_follow(&table->rows, &collector->row_carryover);
    table->leaves_out_cpus = idset_size(&collector->config->cpus) > 0;
    cgroup_rows_configure(table, sections_to_count(collector->config, uses_bpf),
                          uses_bpf ? DEFAULT_WITH_BPF : DEFAULT_WITH_EVENTS);
    if (is_first && collector->saved_totals.path && table->sections->count)
        saved_totals_load(&collector->saved_totals, table, &collector->row_carryover);
    table->watch = uses_bpf ? NULL : options->watch_cgroups;
    table->watch_state = options->watch_state;
    if (uses_bpf && options->watch_cgroups)
        options->watch_cgroups(options->watch_state, NULL);
    cgroup_rows_scan(table, false);
    while (!uses_bpf && cgroup_rows_admit_next(table))
        continue;
    collector->cgroups_changed = false;
}

static void choose_tasks(struct collector *collector)
{
    static const text_list any = {0};
    const struct process_section *section = &collector->config->processes;
    struct task_choice *configured = &collector->monitor.task_choices[0];
    struct task_choice *on_demand = &collector->monitor.task_choices[1];

    *configured = (struct task_choice){.unit = section->threads ? TASK_THREAD : TASK_PROCESS,
                                       .commands = &section->commands,
                                       .top = (size_t)section->top,
                                       .running_max = PROCESSES_MAX};
    if (!section->top && !section->commands.count)
        configured->top = DEFAULT_TOP;
    if (section->configured.count)
        configured->linger_ns = section->configured.at[0]->linger_s * SECOND;
    *on_demand = (struct task_choice){.unit = TASK_PROCESS,
                                      .adds_threads = collector->demand == DEMAND_THREADS,
                                      .commands = &any,
                                      .is_on_demand = true,
                                      .running_max = SIZE_MAX,
                                      .linger_ns = section->on_demand.at[0]->linger_s * SECOND};
}

bool cgroups_prepare(struct collector *collector)
{
    const struct topology *topology = &collector->machine.topology;
    struct attribution *attribution = &collector->monitor.attribution;
    const struct cgroup_rows *table = &collector->monitor.cgroups;
    bool has_tasks = collector_has_events_for(collector, TARGET_PROCESS) ||
                     collector_has_events_for(collector, TARGET_TASK);
    bool uses_bpf = !collector_why_no_bpf(collector) &&
                    (has_tasks || collector_has_events_for(collector, TARGET_CGROUP));

    /* Notices that are waiting are older than a scan, and must not be taken for newer. */
    monitor_poll_rows(&collector->monitor);
    if (!collector->plan || table->sections != sections_to_count(collector->config, uses_bpf) ||
        uses_bpf != collector->plan->uses_bpf)
        follow_config(collector, uses_bpf);
    attribution->cpus = (unsigned)MAX(idset_highest(&topology->present) + 1, topology->cpus.count);
    attribution->allowed_cpus =
        collector->config->max_overhead * (double)idset_size(&topology->online);
    attribution->choice_id = choice_id(table->sections);
    choose_tasks(collector);
    return uses_bpf && (has_tasks || table->hierarchy.mount_point);
}

static int by_id(const void *a, const void *b)
{
    return THREE_WAY(((const struct target *)a)->id, ((const struct target *)b)->id);
}

target_list cgroups_targets(const struct collector *collector, struct pool *pool)
{
    const struct cgroup_rows *table = &collector->monitor.cgroups;
    target_list targets = {0};

    rows_each (const struct cgroup_row, row, &table->rows)
        if (row->stage == CGROUP_ADMITTED && table->hierarchy.mount_point)
            list_add(pool, &targets,
                     {TARGET_CGROUP, row->row.name,
                      pool_printf(pool, "%s%s", table->hierarchy.mount_point, row->row.name),
                      row->id, row->row.sections, row->row.instance_id});
    list_sort(&targets, by_id);
    return targets;
}

bool cgroups_scan(struct collector *collector)
{
    struct cgroup_rows *table = &collector->monitor.cgroups;
    bool has_changed;

    collector->cgroups_changed = false;
    if (collector->plan->uses_bpf || !table->sections->count)
        return false;
    has_changed = cgroup_rows_scan(table, true);
    while (cgroup_rows_admit_next(table))
        continue;
    return has_changed;
}

void collector_cgroup_removed(struct collector *collector, const char *directory)
{
    struct cgroup_rows *table = &collector->monitor.cgroups;
    const char *mount_point = table->hierarchy.mount_point;
    const char *path = mount_point ? text_after(directory, mount_point) : NULL;

    collector->cgroups_changed = true;
    if (path && !cgroup_rows_at(table, path) && cgroup_match_path(table->sections, path))
        table->dropped++;
}

uint64_t cgroups_save_due(const struct collector *collector)
{
    const struct rows *rows = &collector->monitor.cgroups.rows;

    if (!collector->saved_totals.path || !rows->columns.count)
        return NEVER;
    return collector->saved_at +
           (collector->plan->uses_bpf ? SAVE_WITH_BPF_NS : SAVE_WITH_EVENTS_NS);
}

static void save(struct collector *collector)
{
    saved_totals_save(&collector->saved_totals, &collector->monitor.cgroups,
                      &collector->row_carryover);
    collector->saved_at = clock_now();
}

void collector_find_names(struct collector *collector)
{
    cgroup_rows_find_names(&collector->monitor.cgroups, collector->options.container_names);
}

void cgroups_save(struct collector *collector)
{
    struct cgroup_row *root = cgroup_rows_at(&collector->monitor.cgroups, "/");

    collector_want_all_rows(collector, TARGET_CGROUP);
    collector_read(collector);
    /* The root's work includes idle time, and its lead over cpu.stat would soon hide a gap. */
    if (root)
        cgroup_rows_compare_usage(&collector->monitor.cgroups, root);
    /* What a name is taken from may be gone by the next fetch. */
    collector_find_names(collector);
    save(collector);
}

void collector_save(struct collector *collector)
{
    struct cgroup_rows *table = &collector->monitor.cgroups;

    if (cgroups_save_due(collector) == NEVER)
        return;
    collector_want_all_rows(collector, TARGET_CGROUP);
    collector_read(collector);
    rows_each (struct cgroup_row, row, &table->rows)
        cgroup_rows_stop_measuring(table, row);
    save(collector);
}
