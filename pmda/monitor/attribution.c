/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BPF method: loads the program, and drains its slots into the rows. */
#include "monitor/attribution.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/hash.h"
#include "common/trace.h"
#include "monitor/cgroup_slots.h"
#include "monitor/cpu_columns.h"
#include "monitor/monitor.h"
#include "monitor/overhead.h"

enum {
    /* For new cgroups, until the agent has seen whether they are chosen. */
    SPARE_SLOTS = 1024,
    SLOTS_MAX = 4 * CGROUPS_MAX,
    PROCESS_SLOTS = 1 << 15,
    THREAD_SLOTS = 1 << 16
};

struct loaded_program {
    struct pool pool;
    struct bpf *bpf;
    uint64_t layout_id; /* of all that cannot change while it is loaded */
    struct cpu_columns cpus;
    column_list columns[TARGET_KINDS]; /* the rows', in step with its own; NULL for one they lack */
    struct cgroup_slots cgroups;
    struct task_slots tasks; /* its slot_count is 0 if they are not counted */
    struct overhead overhead;
    bool has_spent_allowance;
    uint64_t spent_ns, skipped_switches; /* that the attribution's totals have */
};

static bool notice_is_of_task(const struct notice *notice)
{
    return notice->type >= NOTICE_TASK_FOUND && notice->type <= NOTICE_PROCESS_ENDED;
}

static void take_notice(void *state, const struct notice *notice)
{
    struct loaded_program *program = state;

    if (notice->type == NOTICE_TIME_SPENT)
        program->has_spent_allowance = true;
    else if (notice_is_of_task(notice))
        task_slots_take_notice(&program->tasks, notice);
    else
        cgroup_slots_take_notice(&program->cgroups, notice);
}

static void update_statistics(struct monitor *monitor, struct loaded_program *program)
{
    struct attribution *attribution = &monitor->attribution;
    uint64_t spent_ns = kernel_bpf_variables(program->bpf)->spent_ns, skipped = 0;

    for (int cpu = 0; cpu < program->cpus.cpu_count; cpu++)
        skipped += kernel_bpf_cpu(program->bpf, cpu)->skipped_switches;
    attribution->skipped_switches += skipped - program->skipped_switches;
    attribution->spent_ns += spent_ns - program->spent_ns;
    program->skipped_switches = skipped;
    program->spent_ns = spent_ns;
    attribution->overflows += program->cgroups.overflows;
    attribution->has_overflowed |= program->cgroups.overflows != 0;
    attribution->task_overflows += program->tasks.overflows;
    attribution->has_overflowed_tasks |= program->tasks.overflows != 0;
    program->cgroups.overflows = program->tasks.overflows = 0;
}

/* The notices are read again after the flush, since it may have spilled to slots that are new. */
static void drain_once(struct monitor *monitor, struct loaded_program *program)
{
    unsigned generation;

    kernel_bpf_read_notices(program->bpf, take_notice, program);
    cgroup_slots_begin_drain(&program->cgroups);
    task_slots_begin_drain(&program->tasks);
    generation = cpu_columns_flush(&program->cpus, monitor);
    kernel_bpf_read_notices(program->bpf, take_notice, program);
    cgroup_slots_drain(&program->cgroups, generation, clock_now());
    if (program->tasks.slot_count)
        task_slots_drain(&program->tasks, generation);
    update_statistics(monitor, program);
}

static void drain(struct monitor *monitor, struct loaded_program *program)
{
    drain_once(monitor, program);
    if (program->cgroups.needs_flush)
        drain_once(monitor, program);
}

static bool needs_drain(const struct loaded_program *program)
{
    return cgroup_slots_need_drain(&program->cgroups) || task_slots_need_drain(&program->tasks);
}

/* `kinds` is as the monitor's wanted_rows. */
static void select_tasks(struct monitor *monitor, unsigned kinds)
{
    for (size_t i = 0; i < TASK_TABLES; i++)
        if (kinds & 1U << (TARGET_PROCESS + i) && monitor->tasks[i].choice.is_on)
            task_rows_select(&monitor->tasks[i]);
}

static void set_watched(struct monitor *monitor, struct loaded_program *program, bool is_watched)
{
    cgroup_rows_watch_all(&monitor->cgroups, is_watched);
    select_tasks(monitor, ~0U);
    for (size_t i = 0; i < TASK_TABLES; i++) {
        task_rows_note_gap(&monitor->tasks[i]);
        task_rows_end_missing(&monitor->tasks[i]);
    }
    task_slots_note_gap(&program->tasks);
}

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

static void free_program(struct loaded_program *program)
{
    cgroup_slots_free(&program->cgroups);
    task_slots_free(&program->tasks);
    kernel_bpf_free(program->bpf);
    pool_free(&program->pool);
    free(program);
}

/* The rows keep all that the program counted. */
static void unload(struct monitor *monitor, struct loaded_program *program)
{
    for (int cpu = 0; cpu < program->cpus.cpu_count; cpu++)
        cpu_columns_stop(&program->cpus, cpu);
    drain(monitor, program);
    select_tasks(monitor, ~0U);
    if (program->cpus.is_detached)
        set_watched(monitor, program, true);
    free_program(program);
}

static void stop(struct monitor *monitor)
{
    struct attribution *attribution = &monitor->attribution;

    if (attribution->program)
        unload(monitor, attribution->program);
    attribution->program = NULL;
    attribution->is_shedding = attribution->has_overflowed_tasks = false;
}

static struct bpf_request request_for(const struct monitor *monitor, const struct plan *plan)
{
    /* For each cgroup that may be served, another can wait for room. */
    size_t cgroups = MIN(2 * monitor->cgroups.limit + SPARE_SLOTS, SLOTS_MAX);
    struct bpf_request request = {.columns = (uint32_t)plan->columns.count,
                                  .cpus = monitor->attribution.cpus,
                                  .slots[SLOT_CGROUP] = (uint32_t)cgroups};

    for (size_t i = 0; i < TASK_TABLES; i++) {
        const struct task_choice *choice = &monitor->task_choices[i];

        if (!choice->is_on)
            continue;
        request.by_thread |= choice->unit == TASK_THREAD || choice->adds_threads;
        request.slots[SLOT_TASK] = request.by_thread ? THREAD_SLOTS : PROCESS_SLOTS;
    }
    return request;
}

/* The order of the columns makes no difference. */
static uint64_t layout_id_of(const struct monitor *monitor, const struct plan *plan)
{
    const struct bpf_request request = request_for(monitor, plan);
    uint64_t id = hash_bytes(monitor->attribution.choice_id, &request, sizeof(request));

    list_each (member, &plan->columns)
        id += hash_bytes(0, &(*member)->key, sizeof((*member)->key));
    return id;
}

/* NULL, with the attribution's error set, if the kernel will not have it. */
static struct loaded_program *load(struct monitor *monitor, const struct plan *plan)
{
    const struct bpf_request request = request_for(monitor, plan);
    const struct loaded_program *old = monitor->attribution.program;
    struct loaded_program *program;
    struct bpf *bpf;

    monitor->attribution.error = -kernel_bpf_load(&request, old ? old->bpf : NULL, &bpf);
    if (monitor->attribution.error)
        return NULL;
    program = memory_checked(calloc(1, sizeof(*program)));
    program->bpf = bpf;
    program->layout_id = layout_id_of(monitor, plan);
    program->overhead = (struct overhead){.columns = request.columns, .last.at = clock_now()};
    program->cgroups =
        (struct cgroup_slots){bpf, &monitor->cgroups, &program->columns[TARGET_CGROUP],
                              .slot_count = request.slots[SLOT_CGROUP]};
    cgroup_slots_init(&program->cgroups);
    program->tasks = (struct task_slots){bpf,
                                         &program->cgroups,
                                         monitor->tasks,
                                         &program->columns[TARGET_PROCESS],
                                         request.slots[SLOT_CGROUP],
                                         request.slots[SLOT_TASK],
                                         request.by_thread,
                                         .counted_since = NEVER};
    task_slots_init(&program->tasks);
    cpu_columns_init(&program->cpus, &program->pool, bpf, (int)request.cpus, plan);
    monitor->attribution.error = -kernel_bpf_attach(bpf, true);
    if (monitor->attribution.error) {
        free_program(program);
        return NULL;
    }
    monitor->attribution.cgroup_slots = request.slots[SLOT_CGROUP];
    monitor->attribution.task_slots = request.slots[SLOT_TASK];
    monitor->attribution.has_overflowed = monitor->attribution.has_overflowed_tasks = false;
    /* The program tells of every change from now on. */
    cgroup_rows_scan(&monitor->cgroups, false);
    return program;
}

static void take_plan(struct monitor *monitor, struct loaded_program *program,
                      const struct plan *plan)
{
    cpu_columns_apply(&program->cpus, monitor, plan);
    for (enum target_kind kind = TARGET_CGROUP; kind < TARGET_KINDS; kind++) {
        program->columns[kind].count = 0;
        list_each (column, &program->cpus.columns)
            list_add(&program->pool, &program->columns[kind],
                     rows_column(monitor_rows(monitor, kind), plan_column(plan, &column->key)));
    }
    /* A notice of a death is ignored unless the cgroup has been adopted. */
    cgroup_slots_adopt_rows(&program->cgroups);
    kernel_bpf_read_notices(program->bpf, take_notice, program);
    program->overhead.allowed_cpus = monitor->attribution.allowed_cpus;
    kernel_bpf_variables(program->bpf)->wake_at_ns = overhead_due_at_spent(&program->overhead);
}

static void replace(struct monitor *monitor, const struct plan *plan)
{
    struct loaded_program *old = monitor->attribution.program, *fresh = load(monitor, plan);

    monitor->attribution.program = fresh;
    monitor->attribution.is_shedding = false;
    if (fresh) {
        take_plan(monitor, fresh, plan);
        if (old)
            cpu_columns_take_over(&fresh->cpus, &old->cpus);
        update_all_cpus(monitor);
        fresh->tasks.counted_since = clock_now();
    }
    if (old)
        unload(monitor, old);
    for (size_t i = 0; i < TASK_TABLES; i++)
        task_rows_end_missing(&monitor->tasks[i]);
}

static void apply(struct monitor *monitor, const struct plan *plan)
{
    struct loaded_program *program = monitor->attribution.program;

    if (!plan->columns.count || monitor->is_dry_run) {
        stop(monitor);
    } else if (!program || program->layout_id != layout_id_of(monitor, plan)) {
        replace(monitor, plan);
    } else {
        /* A column that the rows have dropped is about to be freed. */
        drain(monitor, program);
        select_tasks(monitor, ~0U);
        take_plan(monitor, program, plan);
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
    drain(monitor, program);
    select_tasks(monitor, monitor->wanted_rows);
    cpu_columns_want_doubtful(&program->cpus, monitor);
    if (program->cpus.is_detached)
        cgroup_rows_read_unwatched_usage(&monitor->cgroups);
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
        kernel_bpf_read_notices(program->bpf, take_notice, program);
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
        drain(monitor, program);
    }
    set_watched(monitor, program, !is_detached);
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
    return needs_drain(program) ? 0 : limit_due(program);
}

static void work(struct monitor *monitor)
{
    struct loaded_program *program = monitor->attribution.program;

    if (clock_now() >= limit_due(program))
        limit_overhead(monitor, program);
    if (needs_drain(program))
        drain(monitor, program);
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
