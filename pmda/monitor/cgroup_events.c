/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events method: each cgroup has groups of its own, whose counters are added to its row. */
#include <errno.h>

#include "monitor/monitor.h"

/* One cgroup's counter of one event on one CPU. */
struct cgroup_counter {
    const struct counter *counter;
    struct column *column;
    struct row_handle row;
    bool is_clock; /* the first of its cgroup on its CPU, whose enabled time is the row's work */
    uint64_t total, enabled_ns, running_ns; /* that the row's cell has already */
};

static enum total_state state_of(const struct counter *counter)
{
    /* A plan has dropped it, after a last read. */
    if (!counter->details)
        return counter->state == TOTAL_STALLED ? TOTAL_CURRENT : counter->state;
    if (!counter->group)
        return TOTAL_UNREAD;
    return counter_may_be_dead(counter) ? TOTAL_UNMOVED : counter->state;
}

static void add_to_row(struct rows *rows, struct cgroup_counter *from, struct cgroup_row *row)
{
    const struct counter *counter = from->counter;
    struct counter *sum = &column_cell(from->column, row->row.slot)->counter;
    uint64_t ran_ns = counter->enabled_ns - from->enabled_ns;

    counter_raise(sum, counter->total - from->total);
    sum->enabled_ns += ran_ns;
    sum->running_ns += counter->running_ns - from->running_ns;
    sum->missed_ns += counter_uncovered_ns(counter);
    if (sum->state == TOTAL_CURRENT)
        sum->state = state_of(counter);
    if (from->is_clock && !row->is_unmeasured)
        row->row.work_ns += ran_ns;
    if (ran_ns) {
        row->row.has_totals = true;
        row->row.changed_in = rows->changes;
    }
    from->total = counter->total;
    from->enabled_ns = counter->enabled_ns;
    from->running_ns = counter->running_ns;
}

/* A cell's state is that of its worst counter, and its missed time the sum of theirs. */
static void collect(struct monitor *monitor)
{
    struct cgroup_rows *table = &monitor->cgroups;

    list_each (each, &monitor->cgroup_events.counters) {
        struct counter *sum;

        if (!cgroup_rows_find(table, each->row))
            continue;
        sum = &column_cell(each->column, each->row.slot)->counter;
        sum->state = TOTAL_CURRENT;
        sum->missed_ns = 0;
    }
    list_each (each, &monitor->cgroup_events.counters) {
        struct cgroup_row *row = cgroup_rows_find(table, each->row);

        if (row)
            add_to_row(&table->rows, each, row);
    }
}

static void stop(struct monitor *monitor)
{
    collect(monitor);
    list_each (each, &monitor->cgroup_events.counters) {
        struct cgroup_row *row = cgroup_rows_find(&monitor->cgroups, each->row);

        if (row && row->stage == CGROUP_FINISHED && each->is_clock)
            cgroup_rows_finish(&monitor->cgroups, row, row->row.finished_at);
    }
    pool_free(&monitor->cgroup_events.pool);
    monitor->cgroup_events = (struct cgroup_events){0};
}

static void add_counters(struct monitor *monitor, const struct planned_group *planned,
                         struct table *clocks)
{
    struct cgroup_events *events = &monitor->cgroup_events;
    const struct cgroup_row *row = cgroup_rows_at(&monitor->cgroups, planned->target->name);
    const int64_t place[] = {row->row.slot, planned->event_cpu.cpu};

    list_each (member, &planned->layout->members) {
        struct column *column = rows_column(&monitor->cgroups.rows, *member);
        const struct counter *counter =
            monitor_counter(monitor, *member, planned->event_cpu.instance_cpu, planned->target);
        bool is_clock;

        /* The leader of Intel's topdown events may be opened only for their sake. */
        if (!column)
            continue;
        column->stops_in_pause |= !group_layout_runs_in_pause(planned->layout);
        is_clock = table_add(&events->pool, clocks, place, sizeof(place));
        list_add(&events->pool, &events->counters,
                 {counter, column, row_handle(&row->row), is_clock, counter->total,
                  counter->enabled_ns, counter->running_ns});
    }
}

static void update_columns(struct monitor *monitor)
{
    list_each (each, &monitor->cgroups.rows.columns) {
        struct column *column = *each;

        column->state = monitor->paused && column->stops_in_pause ? COLUMN_OFF : COLUMN_COUNTING;
    }
}

static void apply(struct monitor *monitor, const struct plan *plan)
{
    struct cgroup_rows *table = &monitor->cgroups;
    struct table clocks = {0}, planned_rows = {0};

    stop(monitor);
    list_each (column, &table->rows.columns)
        (*column)->stops_in_pause = false;
    list_each (planned, &plan->groups)
        if (planned->target->kind == TARGET_CGROUP)
            add_counters(monitor, planned, &clocks);
    list_each (target, &plan->targets[TARGET_CGROUP])
        table_add_text(&monitor->cgroup_events.pool, &planned_rows, target->name);
    rows_each (struct cgroup_row, row, &table->rows)
        if (row->stage != CGROUP_FINISHED)
            cgroup_rows_set_counted(table, row, table_get_text(&planned_rows, row->row.name));
    update_columns(monitor);
    monitor->cgroup_events.needs_check = true;
}

static bool has_paused_column(const struct monitor *monitor, const struct cgroup_row *row)
{
    list_each (column, &monitor->cgroups.rows.columns)
        if ((*column)->sections & row->row.sections && (*column)->state == COLUMN_OFF)
            return true;
    return false;
}

/* The kernel refuses a cgroup whose directory the agent may not read. */
static void find_refused(struct monitor *monitor)
{
    list_each (each, &monitor->cgroup_events.counters) {
        struct cgroup_row *row = cgroup_rows_find(&monitor->cgroups, each->row);

        if (row && each->counter->details->error == EACCES)
            cgroup_rows_set_counted(&monitor->cgroups, row, false);
    }
}

static uint64_t due(const struct monitor *monitor)
{
    const struct cgroup_events *events = &monitor->cgroup_events;

    if (!monitor->cgroups.rows.columns.count || monitor_is_busy(monitor))
        return NEVER;
    return events->needs_check || events->was_paused != monitor->paused ? 0 : NEVER;
}

/* A cgroup's events begin some time after it does, and cpu.stat says what they have missed. */
static void work(struct monitor *monitor)
{
    struct cgroup_rows *table = &monitor->cgroups;

    monitor->cgroup_events.needs_check = false;
    monitor->cgroup_events.was_paused = monitor->paused;
    find_refused(monitor);
    list_each (each, &monitor->cgroup_events.counters) {
        const struct cgroup_row *row = cgroup_rows_find(table, each->row);

        if (row && (row->needs_usage || row->is_unmeasured != monitor->paused))
            monitor_want(monitor, each->counter->group);
    }
    monitor->wanted_rows |= 1U << TARGET_CGROUP;
    monitor_read(monitor, NEVER);
    rows_each (struct cgroup_row, row, &table->rows) {
        if (has_paused_column(monitor, row))
            cgroup_rows_stop_measuring(table, row);
        else
            cgroup_rows_measure_again(table, row);
    }
    cgroup_rows_read_needed_usage(table);
}

static void end_read(struct monitor *monitor)
{
    collect(monitor);
    update_columns(monitor);
    if (monitor->paused)
        cgroup_rows_read_unmeasured_usage(&monitor->cgroups);
}

const struct source_ops events_source = {
    .name = "events", .apply = apply, .end_read = end_read, .due = due, .work = work, .stop = stop};
