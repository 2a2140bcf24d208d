/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/attribution.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/trace.h"
#include "monitor/accounts.h"
#include "monitor/monitor.h"

/* As for a group that is read: longer than a tick of the coarsest clock. */
#define FROZEN_NS (50 * MILLISECOND)

enum {
    NEW_CGROUPS_MAX = 128
};

/* One column's system-wide counter on one CPU. */
struct source {
    struct counter *counter; /* NULL if the event is not for this CPU */
    int fd;                  /* that the program has, or -1 */
    struct interval seen;    /* its times when it last ran */
    uint64_t seen_at;
};

struct attributed_cpu {
    bool is_attached;
    uint64_t skipped_switches; /* that have been added to the total */
    int error;                 /* errno, if the program lacks something that it should have */
};

static struct source *sources_on(const struct attribution *attribution, int cpu)
{
    return &attribution->sources[(size_t)cpu * attribution->column_count];
}

static int wanted_fd(const struct source *source)
{
    const struct group *group = source->counter ? source->counter->group : NULL;

    for (size_t i = 0; group && group_is_enabled(group) && i < group->size; i++)
        if (group->members[i].counter == source->counter)
            return group->members[i].fd;
    return -1;
}

static void detach(struct attribution *attribution, int cpu)
{
    struct source *sources = sources_on(attribution, cpu);

    kernel_bpf_detach(attribution->bpf, cpu);
    kernel_bpf_flush(attribution->bpf, cpu, attribution->generation);
    for (unsigned column = 0; column < attribution->column_count; column++) {
        if (sources[column].fd >= 0)
            kernel_bpf_set_event(attribution->bpf, cpu, column, -1);
        sources[column].fd = -1;
    }
    attribution->cpus_attached -= attribution->cpus[cpu].is_attached;
    attribution->cpus[cpu].is_attached = false;
}

/* What a CPU that has gone offline still holds is taken from here. */
static int flush(struct attribution *attribution, int cpu)
{
    int error = kernel_bpf_flush(attribution->bpf, cpu, attribution->generation);
    uint64_t skipped = kernel_bpf_cpu(attribution->bpf, cpu)->skipped_switches;

    attribution->skipped_switches += skipped - attribution->cpus[cpu].skipped_switches;
    attribution->cpus[cpu].skipped_switches = skipped;
    if (error)
        detach(attribution, cpu);
    return error;
}

/* The second flush lets the program see that they are gone, so that it takes a new baseline. */
static void remove_old_events(struct attribution *attribution, int cpu)
{
    struct source *sources = sources_on(attribution, cpu);
    bool has_old = false, has_others = false;

    for (unsigned column = 0; column < attribution->column_count; column++) {
        has_old |= sources[column].fd >= 0 && sources[column].fd != wanted_fd(&sources[column]);
        has_others |= wanted_fd(&sources[column]) >= 0;
    }
    if (!has_old || flush(attribution, cpu))
        return;
    if (!has_others) {
        detach(attribution, cpu);
        return;
    }
    for (unsigned column = 0; column < attribution->column_count; column++) {
        if (sources[column].fd >= 0 && sources[column].fd != wanted_fd(&sources[column])) {
            /* Attaching again takes a new baseline too. */
            if (kernel_bpf_set_event(attribution->bpf, cpu, column, -1)) {
                detach(attribution, cpu);
                return;
            }
            sources[column].fd = -1;
        }
    }
    flush(attribution, cpu);
}

/* New events may mean that the CPU was offline, which ends the program's own event too. */
static int add_new_events(struct attribution *attribution, int cpu)
{
    struct source *sources = sources_on(attribution, cpu);
    bool has_new = false;
    int error;

    for (unsigned column = 0; column < attribution->column_count; column++) {
        struct source *source = &sources[column];
        int fd = wanted_fd(source);

        if (fd < 0 || source->fd >= 0)
            continue;
        if ((error = kernel_bpf_set_event(attribution->bpf, cpu, column, fd)))
            return error;
        *source = (struct source){source->counter, fd, source->counter->group->seen, clock_now()};
        has_new = true;
    }
    if (!has_new)
        return 0;
    if ((!attribution->cpus[cpu].is_attached && (error = flush(attribution, cpu))) ||
        (error = kernel_bpf_attach(attribution->bpf, cpu)))
        return error;
    attribution->cpus_attached += !attribution->cpus[cpu].is_attached;
    attribution->cpus[cpu].is_attached = true;
    if (!(error = flush(attribution, cpu)))
        attribution->features.follows_moves = kernel_bpf_cpu(attribution->bpf, cpu)->run_queue != 0;
    return error;
}

void attribution_update_cpu(struct monitor *monitor, int cpu)
{
    struct attribution *attribution = &monitor->attribution;
    int error;

    if (!attribution->bpf || (unsigned)cpu >= attribution->cpu_count)
        return;
    remove_old_events(attribution, cpu);
    attribution->cpus[cpu].error = error = -add_new_events(attribution, cpu);
    if (!error)
        return;
    trace(TRACE_GROUPS, "BPF on cpu%d: %s", cpu, strerror(error));
    detach(attribution, cpu);
    monitor->needs_repair = true;
    /* The kernel has no event for a switch between cgroups. */
    if (!open_error_is_transient(error) && error != ENXIO) {
        attribution->error = error;
        monitor->needs_plan = true;
    }
}

/* Reading each group would interrupt its CPU again, so only one that misses its turns is read. */
static bool seems_unwell(struct source *source, const struct event_reading *reading, uint64_t now)
{
    const struct group *group = source->counter->group;
    uint64_t enabled_ns = reading->enabled_ns - source->seen.enabled_ns;
    uint64_t running_ns = reading->running_ns - source->seen.running_ns;
    uint64_t limit_ns = group->rotation.stall_limit_ns;
    bool unwell = reading->enabled_ns == NO_READING ||
                  (!enabled_ns && now > source->seen_at + FROZEN_NS) ||
                  (enabled_ns > limit_ns &&
                   (double)running_ns < 0.95 * group->duty_cycle * (double)(enabled_ns - limit_ns));

    if (reading->enabled_ns != NO_READING && (running_ns || unwell)) {
        source->seen = (struct interval){reading->enabled_ns, reading->running_ns};
        source->seen_at = now;
    }
    return unwell || group->state > GROUP_MULTIPLEXED;
}

/* The column takes on the state of the CPU where it is worst off. */
static void check_column(struct monitor *monitor, unsigned column)
{
    struct attribution *attribution = &monitor->attribution;
    struct group *stand_in = attribution->columns[column];
    int error_before = stand_in->error;

    stand_in->state = GROUP_COUNTING;
    stand_in->error = 0;
    stand_in->duty_cycle = 1;
    for (int cpu = 0; cpu < (int)attribution->cpu_count; cpu++) {
        struct source *source = &sources_on(attribution, cpu)[column];
        const struct event_reading *reading = &kernel_bpf_cpu(attribution->bpf, cpu)->last[column];
        struct group *group = source->counter ? source->counter->group : NULL;

        if (!source->counter)
            continue;
        if (source->fd < 0 || !group) {
            stand_in->error = attribution->cpus[cpu].error ?: source->counter->details->error ?: EINPROGRESS;
            stand_in->event_cpu = (struct event_cpu){cpu, cpu};
            continue;
        }
        if (reading->enabled_ns != NO_READING)
            counter_note_evidence(source->counter, reading->count);
        if (stand_in->state == GROUP_COUNTING && reading->running_ns - source->seen.running_ns <
                                                     reading->enabled_ns - source->seen.enabled_ns)
            stand_in->state = GROUP_MULTIPLEXED;
        if (group->duty_cycle < stand_in->duty_cycle)
            stand_in->duty_cycle = group->duty_cycle;
        if (group->state == GROUP_STARVED) {
            stand_in->state = GROUP_STARVED;
            stand_in->splittable = group->splittable;
            stand_in->event_cpu = group->event_cpu;
        }
        if (group->rotation.stall_limit_ns > stand_in->rotation.stall_limit_ns)
            stand_in->rotation = group->rotation;
        if (seems_unwell(source, reading, attribution->read_at))
            monitor_want(monitor, group);
    }
    attribution->states_changed |= !stand_in->error != !error_before;
}

static void drain(struct monitor *monitor)
{
    struct attribution *attribution = &monitor->attribution;
    unsigned old = attribution->generation;

    attribution->generation = !old;
    attribution->tree.has_seen_a_move = false;
    attribution->read_at = clock_now();
    for (int cpu = 0; cpu < (int)attribution->cpu_count; cpu++) {
        if (!attribution->cpus[cpu].is_attached)
            continue;
        monitor->statistics.reads++;
        if ((attribution->cpus[cpu].error = -flush(attribution, cpu))) {
            monitor->statistics.errors++;
            monitor->needs_repair = true;
        }
    }
    cgroup_tree_drain(&attribution->tree, old);
}

void attribution_read(struct monitor *monitor)
{
    struct attribution *attribution = &monitor->attribution;

    drain(monitor);
    cgroup_tree_forget_idle(&attribution->tree);
    for (unsigned column = 0; column < attribution->column_count && !monitor->paused; column++)
        check_column(monitor, column);
    accounts_update(monitor);
}

/* Its counters keep all that it counted. They must get other groups before they are used again. */
static void stop(struct monitor *monitor)
{
    struct attribution *attribution = &monitor->attribution;

    if (!attribution->bpf)
        return;
    for (int cpu = 0; cpu < (int)attribution->cpu_count; cpu++)
        if (attribution->cpus[cpu].is_attached && !flush(attribution, cpu))
            detach(attribution, cpu);
    drain(monitor);
    accounts_update(monitor);
    attribution->has_overflowed = false;
    for (size_t i = 0; i < attribution->account_count; i++)
        for (unsigned column = 0; column < attribution->column_count; column++)
            if (attribution->accounts[i].counters[column])
                attribution->accounts[i].counters[column]->group = NULL;
    attribution->replaced = attribution->bpf;
    attribution->bpf = NULL;
    attribution->account_count = attribution->column_count = 0;
    cgroup_tree_free(&attribution->tree);
    pool_free(&attribution->pool);
}

static void start(struct attribution *attribution, struct bpf *bpf, const member_list *members)
{
    struct pool *pool = &attribution->pool;
    size_t sources = (size_t)attribution->request.cpus * members->count;

    attribution->bpf = bpf;
    attribution->column_count = (unsigned)members->count;
    attribution->cpu_count = attribution->request.cpus;
    attribution->cpus = pool_alloc(pool, attribution->cpu_count, sizeof(*attribution->cpus));
    attribution->sources = pool_alloc(pool, sources, sizeof(*attribution->sources));
    attribution->columns = pool_alloc(pool, members->count, sizeof(*attribution->columns));
    for (size_t i = 0; i < sources; i++)
        attribution->sources[i].fd = -1;
    for (size_t i = 0; i < members->count; i++) {
        attribution->columns[i] = pool_new(pool, struct group);
        *attribution->columns[i] = group_stand_in(members->at[i]->pmu);
    }
    attribution->tree =
        (struct cgroup_tree){bpf, attribution->column_count, accounts_credit, .state = attribution};
    cgroup_tree_init(&attribution->tree, attribution->request.rows);
}

/* The new program is loaded first, since that is slow and nothing is attributed in between. */
void attribution_prepare(struct monitor *monitor, const struct plan *plan)
{
    struct attribution *attribution = &monitor->attribution;
    struct bpf_request *request = &attribution->request;
    const unsigned sizes[] = {request->cpus, request->rows, request->is_v1,
                              request->may_run_anywhere};
    uint64_t layout_id = hash_bytes(0, sizes, sizeof(sizes));
    struct bpf *bpf = NULL;

    list_each (member, &plan->attributed)
        layout_id = hash_bytes(layout_id, &(*member)->key, sizeof((*member)->key));
    if (attribution->bpf && layout_id == attribution->layout_id)
        return;
    attribution->layout_id = layout_id;
    request->columns = (unsigned)plan->attributed.count;
    if (request->columns && !monitor->is_dry_run)
        attribution->error = -kernel_bpf_load(request, &bpf, &attribution->features);
    stop(monitor);
    if (bpf)
        start(attribution, bpf, &plan->attributed);
}

void attribution_apply(struct monitor *monitor, const struct plan *plan, struct account *accounts)
{
    struct attribution *attribution = &monitor->attribution;

    if (attribution->bpf) {
        attribution->accounts = accounts;
        attribution->account_count = plan->targets[TARGET_CGROUP].count;
        for (int cpu = 0; cpu < (int)attribution->cpu_count; cpu++) {
            for (unsigned column = 0; column < attribution->column_count; column++)
                sources_on(attribution, cpu)[column].counter =
                    monitor_counter(monitor, plan->attributed.at[column], cpu, &system_target);
            attribution_update_cpu(monitor, cpu);
        }
        cgroup_tree_bind(&attribution->tree, accounts, attribution->account_count);
        accounts_update(monitor);
    }
    kernel_bpf_free(attribution->replaced);
    attribution->replaced = NULL;
}

void attribution_free(struct attribution *attribution)
{
    kernel_bpf_free(attribution->bpf);
    cgroup_tree_free(&attribution->tree);
    pool_free(&attribution->pool);
}

target_list attribution_new_cgroups(struct attribution *attribution, struct pool *pool,
                                    uint64_t root)
{
    return attribution->bpf ? cgroup_tree_offer(&attribution->tree, pool, root) : (target_list){0};
}

void attribution_end_scan(struct monitor *monitor)
{
    struct attribution *attribution = &monitor->attribution;

    if (!attribution->bpf)
        return;
    cgroup_tree_bind(&attribution->tree, attribution->accounts, attribution->account_count);
    /* Only draining shows which are idle, so it must not wait for a fetch that may never come. */
    if (cgroup_tree_is_half_full(&attribution->tree)) {
        drain(monitor);
        if (cgroup_tree_forget_idle(&attribution->tree))
            drain(monitor);
    }
    accounts_update(monitor);
}

void attribution_read_news(struct monitor *monitor)
{
    struct attribution *attribution = &monitor->attribution;

    if (!attribution->bpf)
        return;
    cgroup_tree_read_news(&attribution->tree);
    if (attribution->tree.has_seen_a_move)
        drain(monitor);
    accounts_update(monitor);
}

bool attribution_needs_scan(const struct attribution *attribution)
{
    return attribution->bpf && attribution->tree.unoffered &&
           (attribution->tree.unoffered > NEW_CGROUPS_MAX ||
            cgroup_tree_is_short_of_rows(&attribution->tree));
}
