/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/loaded_program.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/hash.h"

enum {
    /* For new cgroups, until the agent has seen whether they are chosen. */
    SPARE_SLOTS = 1024,
    SLOTS_MAX = 4 * CGROUPS_MAX,
    PROCESS_SLOTS = 1 << 15,
    THREAD_SLOTS = 1 << 16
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

void loaded_program_read_notices(struct loaded_program *program)
{
    kernel_bpf_read_notices(program->bpf, take_notice, program);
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

    loaded_program_read_notices(program);
    cgroup_slots_begin_drain(&program->cgroups);
    task_slots_begin_drain(&program->tasks);
    generation = cpu_columns_flush(&program->cpus, monitor);
    loaded_program_read_notices(program);
    cgroup_slots_drain(&program->cgroups, generation, clock_now());
    if (program->tasks.slot_count)
        task_slots_drain(&program->tasks, generation);
    update_statistics(monitor, program);
}

void loaded_program_drain(struct monitor *monitor, struct loaded_program *program)
{
    drain_once(monitor, program);
    if (program->cgroups.needs_flush)
        drain_once(monitor, program);
}

bool loaded_program_needs_drain(const struct loaded_program *program)
{
    return cgroup_slots_need_drain(&program->cgroups) || task_slots_need_drain(&program->tasks);
}

void loaded_program_set_measured(struct monitor *monitor, struct loaded_program *program,
                                 bool is_measured)
{
    cgroup_rows_set_all_measured(&monitor->cgroups, is_measured);
    monitor_select_tasks(monitor, ALL_ROWS);
    for (size_t i = 0; i < TASK_TABLES; i++) {
        task_rows_note_gap(&monitor->tasks[i]);
        task_rows_end_missing(&monitor->tasks[i]);
    }
    task_slots_note_gap(&program->tasks);
}

static void free_program(struct loaded_program *program)
{
    cgroup_slots_free(&program->cgroups);
    task_slots_free(&program->tasks);
    kernel_bpf_free(program->bpf);
    pool_free(&program->pool);
    free(program);
}

void loaded_program_unload(struct monitor *monitor, struct loaded_program *program)
{
    for (int cpu = 0; cpu < program->cpus.cpu_count; cpu++)
        cpu_columns_stop(&program->cpus, cpu);
    loaded_program_drain(monitor, program);
    monitor_select_tasks(monitor, ALL_ROWS);
    if (program->cpus.is_detached)
        loaded_program_set_measured(monitor, program, true);
    free_program(program);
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

bool loaded_program_suits(const struct loaded_program *program, const struct monitor *monitor,
                          const struct plan *plan)
{
    return program->layout_id == layout_id_of(monitor, plan);
}

struct loaded_program *loaded_program_load(struct monitor *monitor, const struct plan *plan)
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
    program->cgroups = (struct cgroup_slots){.bpf = bpf,
                                             .table = &monitor->cgroups,
                                             .columns = &program->columns[TARGET_CGROUP],
                                             .slot_count = request.slots[SLOT_CGROUP]};
    cgroup_slots_init(&program->cgroups);
    program->tasks = (struct task_slots){.bpf = bpf,
                                         .cgroups = &program->cgroups,
                                         .tables = monitor->tasks,
                                         .columns = &program->columns[TARGET_PROCESS],
                                         .first_slot = request.slots[SLOT_CGROUP],
                                         .slot_count = request.slots[SLOT_TASK],
                                         .by_thread = request.by_thread,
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

void loaded_program_apply(struct monitor *monitor, struct loaded_program *program,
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
    loaded_program_read_notices(program);
    program->overhead.allowed_cpus = monitor->attribution.allowed_cpus;
    kernel_bpf_variables(program->bpf)->wake_at_ns = overhead_due_at_spent(&program->overhead);
}
