/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BPF method: keeps a program loaded that suits the plan, and within [agent] max_overhead. */
#include "monitor/attribution.h"

#include <string.h>

#include "common/trace.h"
#include "monitor/loaded_program.h"

static void update_columns(struct monitor *monitor)
{
    struct loaded_program *program = monitor->attribution.program;

    if (!program)
        return;
    cpu_columns_check(&program->cpus);
    for (int target = 0; target < TARGET_KINDS; target++) {
        for (size_t i = 0; i < program->columns[target].count; i++) {
            const struct program_column *about = &program->cpus.columns.at[i];
            struct column *column = program->columns[target].at[i];

            if (!column)
                continue;
            column->state = about->state;
            column->stops_in_pause = about->stops_in_pause;
            if (about->rotation.stall_limit_ns)
                column->rotation = about->rotation;
        }
    }
}

static void note_failure(struct monitor *monitor, int cpu, int error)
{
    trace(TRACE_GROUPS, "BPF on cpu%d: %s", cpu, strerror(error));
    monitor->needs_repair = true;
    if (!open_error_is_transient(error) && error != ENXIO) {
        monitor->attribution.error = error;
        monitor->needs_plan = true;
    }
}

static void update_cpu(struct monitor *monitor, int cpu)
{
    struct loaded_program *program = monitor->attribution.program;
    int error;

    if (program && cpu < program->cpus.cpu_count &&
        (error = cpu_columns_update(&program->cpus, cpu)))
        note_failure(monitor, cpu, -error);
}

static void update_all_cpus(struct monitor *monitor)
{
    for (int cpu = 0; cpu < monitor->attribution.program->cpus.cpu_count; cpu++)
        update_cpu(monitor, cpu);
}

static void stop(struct monitor *monitor)
{
    struct attribution *attribution = &monitor->attribution;

    if (attribution->program)
        loaded_program_unload(monitor, attribution->program);
    attribution->program = NULL;
    attribution->is_shedding = attribution->has_overflowed_tasks = false;
}

static void replace(struct monitor *monitor, const struct plan *plan)
{
    struct loaded_program *old = monitor->attribution.program,
                          *fresh = loaded_program_load(monitor, plan);

    monitor->attribution.program = fresh;
    monitor->attribution.is_shedding = false;
    if (fresh) {
        loaded_program_apply(monitor, fresh, plan);
        if (old)
            cpu_columns_take_over(&fresh->cpus, &old->cpus);
        update_all_cpus(monitor);
        fresh->tasks.counted_since = clock_now();
    }
    if (old)
        loaded_program_unload(monitor, old);
    for (size_t i = 0; i < TASK_TABLES; i++)
        task_rows_end_missing(&monitor->tasks[i]);
}

static void apply(struct monitor *monitor, const struct plan *plan)
{
    struct loaded_program *program = monitor->attribution.program;

    if (!plan->columns.count || monitor->is_dry_run) {
        stop(monitor);
    } else if (!program || !loaded_program_suits(program, monitor, plan)) {
        replace(monitor, plan);
    } else {
        /* A column that the rows have dropped is about to be freed. */
        loaded_program_drain(monitor, program);
        monitor_select_tasks(monitor, ALL_ROWS);
        loaded_program_apply(monitor, program, plan);
        update_all_cpus(monitor);
    }
    update_columns(monitor);
}

static void begin_read(struct monitor *monitor)
{
    struct loaded_program *program = monitor->attribution.program;

    if (!program)
        return;
    update_columns(monitor);
    loaded_program_drain(monitor, program);
    monitor_select_tasks(monitor, monitor->wanted_rows);
    cpu_columns_want_doubtful(&program->cpus, monitor);
    if (program->cpus.is_detached)
        cgroup_rows_read_unmeasured_usage(&monitor->cgroups);
}

static int poll_fd(const struct monitor *monitor)
{
    const struct loaded_program *program = monitor->attribution.program;

    return program ? kernel_bpf_notices_fd(program->bpf) : -1;
}

static void poll_notices(struct monitor *monitor)
{
    struct loaded_program *program = monitor->attribution.program;

    if (program)
        loaded_program_read_notices(program);
}

static struct overhead_sample sample_overhead(const struct loaded_program *program)
{
    struct overhead_sample sample = {clock_now(), kernel_bpf_variables(program->bpf)->spent_ns,
                                     .slices = 0};

    for (int cpu = 0; cpu < program->cpus.cpu_count; cpu++) {
        const struct cpu_state *state = kernel_bpf_cpu(program->bpf, cpu);

        sample.slices += state->slices;
        for (size_t i = 0; i < program->cpus.columns.count; i++)
            sample.column_ns[i] += TIMING_PERIOD * state->columns[i].spent_ns;
    }
    return sample;
}

static void set_detached(struct monitor *monitor, struct loaded_program *program, bool is_detached)
{
    int error = is_detached ? 0 : kernel_bpf_attach(program->bpf, true);

    trace(TRACE_GROUPS, "the BPF program is %s", is_detached ? "detached" : "attached again");
    if (error) {
        monitor->attribution.error = -error;
        monitor->needs_plan = true;
        return;
    }
    program->cpus.is_detached = is_detached;
    update_all_cpus(monitor);
    if (is_detached) {
        kernel_bpf_attach(program->bpf, false);
        loaded_program_drain(monitor, program);
    }
    loaded_program_set_measured(monitor, program, !is_detached);
}

static void limit_overhead(struct monitor *monitor, struct loaded_program *program)
{
    const struct overhead_sample sample = sample_overhead(program);
    struct overhead *overhead = &program->overhead;

    overhead_update(overhead, &sample);
    program->has_spent_allowance = false;
    kernel_bpf_variables(program->bpf)->wake_at_ns = overhead_due_at_spent(overhead);
    for (size_t i = 0; i < program->cpus.columns.count; i++)
        program->cpus.columns.at[i].is_shed = overhead_sheds(overhead, i);
    if (program->cpus.is_detached != (overhead->attach_at != 0))
        set_detached(monitor, program, !program->cpus.is_detached);
    update_all_cpus(monitor);
    update_columns(monitor);
    monitor->attribution.is_shedding = overhead->shed_count > 0;
}

static uint64_t limit_due(const struct loaded_program *program)
{
    return program->has_spent_allowance ? 0 : overhead_due(&program->overhead);
}

static uint64_t due(const struct monitor *monitor)
{
    const struct loaded_program *program = monitor->attribution.program;

    if (!program)
        return NEVER;
    return loaded_program_needs_drain(program) ? 0 : limit_due(program);
}

static void work(struct monitor *monitor)
{
    struct loaded_program *program = monitor->attribution.program;

    if (clock_now() >= limit_due(program))
        limit_overhead(monitor, program);
    if (loaded_program_needs_drain(program))
        loaded_program_drain(monitor, program);
}

text_list attribution_shed_events(const struct attribution *attribution, struct pool *pool)
{
    const struct loaded_program *program = attribution->program;
    struct table seen = {0};
    text_list names = {0};

    for (size_t i = 0; program && i < program->overhead.shed_count; i++) {
        const char *name = program->cpus.columns.at[program->overhead.shed[i].column].name;

        if (table_add_text(pool, &seen, name))
            list_add(pool, &names, name);
    }
    return names;
}

const struct source_ops bpf_source = {.name = "bpf",
                                      .apply = apply,
                                      .update_cpu = update_cpu,
                                      .begin_read = begin_read,
                                      .end_read = update_columns,
                                      .poll_fd = poll_fd,
                                      .poll = poll_notices,
                                      .due = due,
                                      .work = work,
                                      .stop = stop};
