/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collects the groups that a fetch needs, and reads each of them once. */
#include "collector/private.h"

#include "common/clock.h"

/* pmcd drops an agent after 5 s. This and the longest collector_step() together stay below that. */
#define READ_NS (2 * SECOND)

void collector_want_value(struct collector *collector, const struct instance_value *value)
{
    for (size_t i = 0; i < value->term_count; i++)
        monitor_want(&collector->monitor, value->terms[i].counter->group);
}

bool collector_want_reads(struct collector *collector, struct read_list *reads)
{
    struct monitor *monitor = &collector->monitor;

    if (collector->monitor_revision != monitor->revision)
        return false;
    if (reads->batch != monitor->batch_serial + 1) {
        reads->batch = monitor->batch_serial + 1;
        list_each (group, &reads->groups)
            monitor_want(monitor, *group);
    }
    return true;
}

bool collector_want_rows(struct collector *collector, enum target_kind kind)
{
    collector->monitor.wanted_rows |= 1U << kind;
    return !collector->plan->uses_bpf;
}

void collector_want_all_rows(struct collector *collector, enum target_kind kind)
{
    if (!collector_want_rows(collector, kind))
        return;
    list_each (group, &collector->monitor.groups)
        if ((*group)->target == kind && (*group)->users)
            monitor_want(&collector->monitor, *group);
}

/* Unlike interval_want(), this does not add them to the next snapshot. */
static void want_inputs(struct collector *collector, const struct series *series)
{
    list_each (part, &series->computation->parts)
        for (size_t i = 0; i < part->source->program.inputs.count; i++)
            collector_want_series(collector, &part->inputs[i].input->series);
}

void collector_want_series(struct collector *collector, const struct series *series)
{
    if (series->row_sum && !collector_want_rows(collector, series->output->target))
        return;
    if (series->computation)
        want_inputs(collector, series);
    else if (series->reads && !collector_want_reads(collector, series->reads))
        list_each (value, &series->values)
            collector_want_value(collector, value);
}

void collector_want_health(struct collector *collector, const struct series *series)
{
    if (series->row_sum && collector->plan->uses_bpf)
        collector_want_all(collector);
    else
        collector_want_series(collector, series);
}

void collector_want_all(struct collector *collector)
{
    monitor_want_all(&collector->monitor);
}

void collector_read(struct collector *collector)
{
    collector->rows_read = collector->monitor.wanted_rows;
    collector->snapshots.read_began = clock_now();
    monitor_read(&collector->monitor, collector->snapshots.read_began + READ_NS);
}
