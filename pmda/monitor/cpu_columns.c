/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/cpu_columns.h"

#include <linux/perf_event.h>
#include <sys/param.h>

#include "monitor/monitor.h"
#include "monitor/reading.h"

struct column_on_cpu {
    struct counter *counter; /* the system-wide one; NULL if the event is not for this CPU */
    int fd;                  /* that the program has, or -1 */
    uint64_t count;          /* at the last check */
    struct interval times;   /* when it was last seen to run */
    uint64_t seen_at;
};

static struct column_on_cpu *columns_on(const struct cpu_columns *cpus, int cpu)
{
    return &cpus->on_cpus[(size_t)cpu * cpus->columns.count];
}

static void add_column(struct cpu_columns *cpus, struct pool *pool, struct table *added,
                       const struct member *member)
{
    if (member->is_column && table_add(pool, added, &member->key, sizeof(member->key)))
        list_add(pool, &cpus->columns,
                 {.key = member->key,
                  .is_topdown = member->counter_class == COUNTER_PSEUDO || member->must_lead});
}

void cpu_columns_init(struct cpu_columns *cpus, struct pool *pool, struct bpf *bpf, int cpu_count,
                      const struct plan *plan)
{
    struct table added = {0};
    size_t count = (size_t)cpu_count * plan->columns.count;

    *cpus = (struct cpu_columns){.bpf = bpf, .cpu_count = cpu_count};
    list_each (planned, &plan->groups)
        list_each (member, &planned->layout->members)
            add_column(cpus, pool, &added, *member);
    list_each (member, &plan->columns)
        add_column(cpus, pool, &added, *member);
    cpus->is_active = pool_alloc(pool, (size_t)cpu_count, sizeof(bool));
    cpus->on_cpus = pool_alloc(pool, count, sizeof(*cpus->on_cpus));
    for (size_t i = 0; i < count; i++)
        cpus->on_cpus[i].fd = -1;
}

void cpu_columns_apply(struct cpu_columns *cpus, const struct monitor *monitor,
                       const struct plan *plan)
{
    for (size_t i = 0; i < cpus->columns.count; i++) {
        const struct member *member = plan_column(plan, &cpus->columns.at[i].key);

        cpus->columns.at[i].name = member->name;
        for (int cpu = 0; cpu < cpus->cpu_count; cpu++)
            columns_on(cpus, cpu)[i].counter =
                monitor_counter(monitor, member, cpu, &system_target);
    }
}

static int open_fd(const struct column_on_cpu *column)
{
    const struct group *group = column->counter ? column->counter->group : NULL;

    for (size_t i = 0; group && group_is_enabled(group) && i < group->size; i++)
        if (group->members[i].counter == column->counter)
            return group->members[i].fd;
    return -1;
}

static int flush(struct cpu_columns *cpus, int cpu, enum flush_action action)
{
    struct flush_request request = {(uint64_t)cpu, cpus->generation, action};
    int error = kernel_bpf_flush(cpus->bpf, request);

    cpus->is_active[cpu] = !error && action == FLUSH_AND_COUNT;
    /* What a CPU that has gone offline still holds is taken from here. */
    if (error == -ENXIO) {
        request.action = FLUSH_OFFLINE;
        __atomic_store_n(&kernel_bpf_cpu(cpus->bpf, cpu)->is_active, false, __ATOMIC_SEQ_CST);
        kernel_bpf_flush(cpus->bpf, request);
    } else if (error) {
        /* The CPU may still be counting, so the next flush must not pass it over. */
        cpus->is_active[cpu] = kernel_bpf_cpu(cpus->bpf, cpu)->is_active;
    }
    return error;
}

/* The two clocks are brought up to date only by a read. */
static bool is_counted_by_kernel(const struct encoding *encoding)
{
    if (encoding->type == PERF_TYPE_SOFTWARE)
        return encoding->config[0] > PERF_COUNT_SW_TASK_CLOCK;
    return encoding->type == PERF_TYPE_TRACEPOINT;
}

static bool shares_group_with_last(enum read_mode mode)
{
    return mode == READ_SIBLING || mode == READ_UPDATED;
}

/* Returns whether any differs from the mode that the CPU is using. */
static bool choose_modes(struct cpu_columns *cpus, int cpu)
{
    struct cpu_state *state = kernel_bpf_cpu(cpus->bpf, cpu);
    const struct group *last_read = NULL;
    bool has_read_topdown = false, differs = false;

    for (size_t i = 0; i < cpus->columns.count; i++) {
        const struct program_column *about = &cpus->columns.at[i];
        const struct column_on_cpu *column = &columns_on(cpus, cpu)[i];
        enum read_mode mode;

        if (!column->counter)
            mode = READ_NOT_HERE;
        else if (column->fd < 0 || column->fd != open_fd(column) || about->is_shed)
            mode = READ_LOST;
        else if (column->counter->group->runs_in_pause)
            mode = is_counted_by_kernel(&about->key.encoding) ? READ_COUNTED : READ_ALWAYS;
        else if (column->counter->group != last_read)
            mode = READ_TIMES;
        else
            mode = about->is_topdown && has_read_topdown ? READ_UPDATED : READ_SIBLING;
        if (mode != READ_NOT_HERE) {
            last_read = mode == READ_LOST ? NULL : column->counter->group;
            has_read_topdown =
                about->is_topdown || (has_read_topdown && shares_group_with_last(mode));
        }
        state->columns[i].next_mode = (__u16)mode;
        differs |= mode != state->columns[i].mode;
    }
    return differs;
}

/* The program must have stopped reading an event before another takes its place. */
static int set_events(struct cpu_columns *cpus, int cpu)
{
    struct column_on_cpu *columns = columns_on(cpus, cpu);
    int error = 0;

    if (choose_modes(cpus, cpu) && cpus->is_active[cpu])
        error = flush(cpus, cpu, FLUSH_AND_COUNT);
    if (error && cpus->is_active[cpu])
        return error;
    for (unsigned i = 0; i < cpus->columns.count; i++) {
        struct column_on_cpu *column = &columns[i];
        int fd = open_fd(column), failure;

        if (fd == column->fd)
            continue;
        failure = kernel_bpf_set_event(cpus->bpf, cpu, i, fd);
        error = error ?: failure;
        *column =
            (struct column_on_cpu){column->counter, failure ? -1 : fd, .seen_at = clock_now()};
        if (column->counter && fd >= 0)
            column->times = column->counter->group->seen;
    }
    return error;
}

static bool has_events(const struct cpu_columns *cpus, int cpu)
{
    for (size_t i = 0; i < cpus->columns.count; i++)
        if (columns_on(cpus, cpu)[i].counter)
            return true;
    return false;
}

int cpu_columns_update(struct cpu_columns *cpus, int cpu)
{
    int error = set_events(cpus, cpu);
    bool differs = choose_modes(cpus, cpu);

    if (!has_events(cpus, cpu) || cpus->is_detached)
        cpu_columns_stop(cpus, cpu);
    else if (differs || !cpus->is_active[cpu])
        return flush(cpus, cpu, FLUSH_AND_COUNT) ?: error;
    return error;
}

/* A failure here comes again in the update, which reports it. */
void cpu_columns_take_over(struct cpu_columns *cpus, struct cpu_columns *old)
{
    int count = MIN(cpus->cpu_count, old->cpu_count);

    for (int cpu = 0; cpu < count; cpu++) {
        set_events(cpus, cpu);
        choose_modes(cpus, cpu);
        kernel_bpf_cpu(old->bpf, cpu)->awaits_handover = old->is_active[cpu];
        kernel_bpf_cpu(cpus->bpf, cpu)->awaits_handover =
            old->is_active[cpu] && has_events(cpus, cpu);
    }
    kernel_bpf_take_charge(cpus->bpf);
    for (int cpu = 0; cpu < count; cpu++) {
        cpu_columns_stop(old, cpu);
        kernel_bpf_cpu(old->bpf, cpu)->awaits_handover = false;
        if (kernel_bpf_cpu(cpus->bpf, cpu)->awaits_handover)
            flush(cpus, cpu, FLUSH_AND_COUNT);
        kernel_bpf_cpu(cpus->bpf, cpu)->awaits_handover = false;
    }
}

void cpu_columns_stop(struct cpu_columns *cpus, int cpu)
{
    if (cpus->is_active[cpu])
        flush(cpus, cpu, FLUSH_AND_STOP);
}

unsigned cpu_columns_flush(struct cpu_columns *cpus, struct monitor *monitor)
{
    unsigned old = cpus->generation;

    cpus->generation = !old;
    for (int cpu = 0; cpu < cpus->cpu_count; cpu++) {
        if (!cpus->is_active[cpu])
            continue;
        monitor->statistics.reads++;
        if (flush(cpus, cpu, FLUSH_AND_COUNT)) {
            monitor->statistics.errors++;
            monitor->needs_repair = true;
        }
    }
    return old;
}

/* Whether its group has missed more turns than were planned, or has stopped as after hotplug. */
static bool times_are_doubtful(struct column_on_cpu *column, const struct event_reading *reading,
                               uint64_t now)
{
    const struct group *group = column->counter->group;
    struct interval since = {reading->enabled_ns - column->times.enabled_ns,
                             reading->running_ns - column->times.running_ns};
    bool has_frozen = !since.enabled_ns && now > column->seen_at + FROZEN_NS;
    bool is_doubtful = has_frozen || group_missed_turns(group, since);

    if (since.running_ns || is_doubtful) {
        column->times = (struct interval){reading->enabled_ns, reading->running_ns};
        column->seen_at = now;
    }
    return is_doubtful;
}

static void want_groups_of(struct cpu_columns *cpus, struct monitor *monitor, size_t index)
{
    for (int cpu = 0; cpu < cpus->cpu_count; cpu++)
        if (columns_on(cpus, cpu)[index].counter)
            monitor_want(monitor, columns_on(cpus, cpu)[index].counter->group);
}

/* Reading every group would interrupt each CPU a second time. */
void cpu_columns_want_doubtful(struct cpu_columns *cpus, struct monitor *monitor)
{
    uint64_t now = clock_now();

    for (size_t i = 0; i < cpus->columns.count; i++) {
        bool has_advanced = false, may_be_dead = false, needs_evidence = false;

        for (int cpu = 0; cpu < cpus->cpu_count; cpu++) {
            struct column_on_cpu *column = &columns_on(cpus, cpu)[i];
            const struct cpu_column *read = &kernel_bpf_cpu(cpus->bpf, cpu)->columns[i];
            bool has_times = read->mode == READ_TIMES || always_runs(read->mode);

            if (!cpus->is_active[cpu] || !is_read(read->mode) || open_fd(column) < 0)
                continue;
            has_advanced |= read->last.count != column->count;
            column->count = read->last.count;
            may_be_dead |=
                column->counter->details->evidence || column->counter->group->pmu->unprobed;
            needs_evidence |=
                column->counter->needs_evidence || column->counter->state == TOTAL_UNMOVED;
            if ((has_times && times_are_doubtful(column, &read->last, now)) ||
                !group_runs_as_planned(column->counter->group))
                monitor_want(monitor, column->counter->group);
        }
        if (needs_evidence || (may_be_dead && !has_advanced))
            want_groups_of(cpus, monitor, i);
    }
}

static void check_column(struct cpu_columns *cpus, size_t index)
{
    struct program_column *about = &cpus->columns.at[index];
    bool is_off = false, is_dead = false;

    about->stops_in_pause = false;
    about->rotation = (struct rotation){0};
    for (int cpu = 0; cpu < cpus->cpu_count; cpu++) {
        const struct counter *counter = columns_on(cpus, cpu)[index].counter;
        const struct group *group = counter ? counter->group : NULL;

        if (!counter)
            continue;
        is_off |= !cpus->is_active[cpu] || !group || group->error ||
                  kernel_bpf_cpu(cpus->bpf, cpu)->columns[index].mode == READ_LOST;
        is_dead |= counter_may_be_dead(counter) || counter->state == TOTAL_UNMOVED;
        about->stops_in_pause |= !group || !group->runs_in_pause;
        if (group && group->rotation.stall_limit_ns > about->rotation.stall_limit_ns)
            about->rotation = group->rotation;
    }
    if (is_dead)
        about->state = COLUMN_DEAD;
    else if (about->is_shed)
        about->state = COLUMN_SHED;
    else
        about->state = is_off ? COLUMN_OFF : COLUMN_COUNTING;
}

void cpu_columns_check(struct cpu_columns *cpus)
{
    for (size_t i = 0; i < cpus->columns.count; i++)
        check_column(cpus, i);
}
