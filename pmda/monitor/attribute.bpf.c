/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Attributes each CPU's counters to cgroups and tasks. A slice is a stretch of one CPU's time for
 * one cgroup and one task. When it ends, the program reads the counters once, and adds the
 * increases to the entries of both in the CPU's cache. A slice ends at a switch, when the running
 * task is moved to another cgroup, and when the agent flushes the CPU.
 *
 * With retpolines and return thunks a call costs more than all the arithmetic, so a usual switch
 * calls nothing but the helpers that read.
 */
#include "monitor/tasks.bpf.h"

/* The helper that reads a counter is only for such programs. */
char LICENSE[] SEC("license") = "GPL";

enum {
    ERRNO_MAX = 4095,
    /* A timing may exceed twice the usual by this much. Beyond that, the host took the CPU away. */
    TIMING_SLACK_NS = 1000
};

enum slice_options {
    TIME_EACH_READ = 1,
    READ_ALL_TIMES = 2 /* so that the agent can tell that an event has stopped */
};

static __always_inline __u32 cache_size(void)
{
    return settings.kinds * CACHE_ENTRIES;
}

static __always_inline bool counts_tasks(void)
{
    return settings.kinds > SLOT_TASK;
}

static __always_inline struct cache_entry *entry_at(__u32 index)
{
    return bpf_map_lookup_elem(&cache, &index);
}

/* Returns the timing, less any part that cannot have been the program's. */
static __always_inline __u64 take_timing(__u32 *usual_ns, __u64 timing_ns)
{
    __u64 most_ns = 2 * (__u64)*usual_ns + TIMING_SLACK_NS;

    if (timing_ns > most_ns)
        timing_ns = most_ns;
    *usual_ns = (__u32)((3 * (__u64)*usual_ns + timing_ns) / 4);
    return timing_ns;
}

/* The times of `sums` are those of the column before, and stay so for a sibling. */
static __always_inline void read_column(struct cpu_column *column, __u32 key, __u64 slice_ns,
                                        __u32 options, struct event_sums *sums)
{
    struct event_reading now;
    __u32 mode = column->mode;
    bool failed;

    if (mode == READ_TIMES || (always_runs(mode) && options & READ_ALL_TIMES)) {
        failed = bpf_perf_event_read_value(&events, key, (void *)&now, sizeof(now));
        if (!failed) {
            __u64 running_ns = now.running_ns - column->last.running_ns;

            sums->enabled_ns = now.enabled_ns - column->last.enabled_ns;
            sums->missed_ns = running_ns < sums->enabled_ns ? sums->enabled_ns - running_ns : 0;
            sums->lost_ns = 0;
            column->last.enabled_ns = now.enabled_ns;
            column->last.running_ns = now.running_ns;
        }
    } else if (mode == READ_UPDATED || mode == READ_COUNTED) {
        failed =
            bpf_probe_read_kernel(&now.count, sizeof(now.count), (void *)column->count_address);
    } else {
        now.count = mode == READ_LOST ? -1 : bpf_perf_event_read(&events, key);
        failed = now.count >= (__u64)-ERRNO_MAX;
    }
    if (failed) {
        *sums = (struct event_sums){.lost_ns = slice_ns};
        return;
    }
    if (always_runs(mode))
        *sums = (struct event_sums){.enabled_ns = slice_ns};
    sums->count = now.count - column->last.count;
    column->last.count = now.count;
}

static __always_inline void end_slice_inline(struct cpu_state *state, __u32 cpu, __u32 options)
{
    struct cache_entry *of_cgroup = entry_at(state->entries[SLOT_CGROUP]);
    struct cache_entry *of_task = counts_tasks() ? entry_at(state->entries[SLOT_TASK]) : of_cgroup;
    __u64 now = bpf_ktime_get_ns(), slice_ns = now - state->since, clock_ns = 0;
    struct event_sums sums = {0};

    if (!of_cgroup || !of_task)
        return;
    state->since = now;
    state->slices++;
    of_cgroup->ran_ns += slice_ns;
    if (counts_tasks())
        of_task->ran_ns += slice_ns;
    if (options & TIME_EACH_READ) {
        now = bpf_ktime_get_ns();
        clock_ns = bpf_ktime_get_ns() - now;
    }
    for (__u32 i = 0; i < settings.columns; i++) {
        struct cpu_column *column = &state->columns[i];

        if (column->mode == READ_NOT_HERE)
            continue;
        if (options & TIME_EACH_READ)
            now = bpf_ktime_get_ns() + clock_ns;
        read_column(column, cpu * settings.columns + i, slice_ns, options, &sums);
        if (options & TIME_EACH_READ) {
            __s64 read_ns = (__s64)(bpf_ktime_get_ns() - now);

            column->spent_ns += take_timing(&column->usual_ns, read_ns > 0 ? read_ns : 0);
        }
        event_sums_add(&of_cgroup->sums[i], &sums);
        if (counts_tasks())
            event_sums_add(&of_task->sums[i], &sums);
    }
}

__noinline int end_slice(__u32 cpu, __u32 options)
{
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &(__u32){cpu});

    if (state && options & TIME_EACH_READ)
        end_slice_inline(state, cpu, TIME_EACH_READ);
    else if (state)
        end_slice_inline(state, cpu, READ_ALL_TIMES);
    return 0;
}

static __always_inline void add_shared(__u64 *to, __u64 number)
{
    if (number)
        __sync_fetch_and_add(to, number);
}

/* Empties one entry of the cache into its slot. */
__noinline int spill(__u32 index, __u32 generation)
{
    struct cache_entry *entry = entry_at(index);
    struct slot *slot;
    __u32 key;

    if (!entry || !entry->id)
        return 0;
    key = entry->slot == NO_SLOT ? NO_SLOT : generation * settings.slots + entry->slot;
    slot = bpf_map_lookup_elem(&slots, &key);
    if (slot) {
        for (__u32 i = 0; i < settings.columns; i++) {
            add_shared(&slot->sums[i].count, entry->sums[i].count);
            add_shared(&slot->sums[i].enabled_ns, entry->sums[i].enabled_ns);
            add_shared(&slot->sums[i].missed_ns, entry->sums[i].missed_ns);
            add_shared(&slot->sums[i].lost_ns, entry->sums[i].lost_ns);
        }
        add_shared(&slot->ran_ns, entry->ran_ns);
        slot->is_used = true;
    }
    entry->id = entry->ran_ns = 0;
    for (__u32 i = 0; i < settings.columns; i++)
        entry->sums[i] = (struct event_sums){0};
    return 0;
}

static __always_inline __u32 place_of(enum slot_kind kind, __u64 id)
{
    return kind * CACHE_ENTRIES + hash(id, CACHE_BITS);
}

/* Makes the task's cgroup, or the task, the one that the CPU's next slice is for. */
static __always_inline void enter(struct cpu_state *state, __u32 cpu, enum slot_kind kind, __u64 id,
                                  const struct task_struct *task)
{
    __u32 place = place_of(kind, id), index = cpu * cache_size() + place;
    struct cache_entry *entry = entry_at(index);

    if (!entry)
        return;
    state->ids[kind] = id;
    state->entries[kind] = index;
    if (entry->id != id) {
        spill(index, state->generation);
        state->used[place / 64] |= (__u64)1 << place % 64;
        entry->id = id;
        if (kind == SLOT_CGROUP)
            entry->slot = find_cgroup_slot(address_of(cgroup_of(task)));
        else
            find_task_slot(entry, address_of(task), task_checksum(task));
    }
    if (kind == SLOT_CGROUP)
        state->cgroup_slot = entry->slot;
}

/* As for two cgroups that are not chosen, or two below the same chosen one. */
static __always_inline bool shares_slot(const struct cpu_state *state, __u32 cpu, __u64 cgroup)
{
    const struct cache_entry *entry = entry_at(cpu * cache_size() + place_of(SLOT_CGROUP, cgroup));

    return entry && entry->id == cgroup && entry->slot == state->cgroup_slot;
}

/* From now on the CPU counts for this task. */
static __always_inline void follow(struct cpu_state *state, __u32 cpu,
                                   const struct task_struct *task, __u32 options)
{
    __u64 cgroup = cgroup_of(task)->kn->id, id = counts_tasks() ? task_id(task) : 0;
    bool is_other_task = counts_tasks() && id != state->ids[SLOT_TASK];
    bool is_other_cgroup = cgroup != state->ids[SLOT_CGROUP];

    if (is_other_task || (is_other_cgroup && !shares_slot(state, cpu, cgroup)) ||
        (state->hidden_process && task->tgid == state->hidden_process)) {
        if (options)
            end_slice(cpu, options);
        else
            end_slice_inline(state, cpu, 0);
    }
    if (is_other_cgroup)
        enter(state, cpu, SLOT_CGROUP, cgroup, task);
    if (is_other_task)
        enter(state, cpu, SLOT_TASK, id, task);
}

static __always_inline void enter_task(struct cpu_state *state, __u32 cpu,
                                       const struct task_struct *task)
{
    state->task = address_of(task);
    enter(state, cpu, SLOT_CGROUP, cgroup_of(task)->kn->id, task);
    if (counts_tasks())
        enter(state, cpu, SLOT_TASK, task_id(task), task);
}

/*
 * Before a slice ends. Some sandboxes hide the switches away from their own tasks, and the slice
 * then goes to the task that is running. A thread that has called exec may have another id.
 */
static __always_inline void check_current(struct cpu_state *state, __u32 cpu,
                                          const struct task_struct *task)
{
    const struct task_struct *expected = (const void *)state->task;
    struct cache_entry *entry;

    if (state->task != address_of(task)) {
        state->skipped_switches++;
        state->hidden_process = BPF_CORE_READ(expected, tgid);
        enter_task(state, cpu, task);
    }
    entry = counts_tasks() ? entry_at(state->entries[SLOT_TASK]) : NULL;
    if (entry && entry->id == task_id(task))
        check_task(entry, task);
    else if (entry)
        end_task(address_of(task), entry->id);
}

/* Two CPUs may both wake the agent, which does no harm. */
__noinline int note_timing(__u32 cpu, __u64 began)
{
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &cpu);

    if (!state)
        return 0;
    add_shared(&variables.spent_ns,
               TIMING_PERIOD * take_timing(&state->usual_ns, bpf_ktime_get_ns() - began));
    state->countdown = TIMING_PERIOD;
    if (variables.wake_at_ns && variables.spent_ns >= variables.wake_at_ns &&
        !bpf_ringbuf_output(&notices, &(__u32){NOTICE_TIME_SPENT}, sizeof(__u32),
                            BPF_RB_FORCE_WAKEUP))
        variables.wake_at_ns = 0;
    return 0;
}

/* Where the kernel keeps the count of one of the events. */
static __always_inline __u64 find_count_address(__u32 key)
{
    const struct bpf_array *array = (const void *)address_of(&events);
    const struct bpf_event_entry *entry;
    const struct perf_event *event;

    bpf_probe_read_kernel(&entry, sizeof(entry),
                          (const char *)array + bpf_core_field_offset(array->ptrs) +
                              key * sizeof(entry));
    event = BPF_CORE_READ(entry, event);
    return event ? (__u64)event + bpf_core_field_offset(event->count) : 0;
}

/* Takes over the column's next mode, with a new baseline. */
__noinline int change_mode(struct cpu_column *column, __u32 key)
{
    if (!column || column->mode == column->next_mode)
        return 0;
    column->mode = column->next_mode;
    if (!is_read(column->mode))
        return 0;
    if (bpf_perf_event_read_value(&events, key, (void *)&column->last, sizeof(column->last)))
        column->mode = READ_LOST;
    column->count_address = find_count_address(key);
    return 0;
}

__noinline int spill_word(__u32 first, __u64 used, __u32 generation)
{
    for (__u32 bit = 0; bit < 64; bit++)
        if (used >> bit & 1)
            spill(first + bit, generation);
    return 0;
}

static __always_inline void empty_cache(struct cpu_state *state, __u32 cpu)
{
    for (__u32 word = 0; word < cache_size() / 64; word++) {
        if (state->used[word])
            spill_word(cpu * cache_size() + word * 64, state->used[word], state->generation);
        state->used[word] = 0;
    }
}

/* Moves all that the CPU has counted to the slots of its generation, and gives it the next one. */
__noinline int flush(__u32 cpu, __u32 generation, __u32 action)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &(__u32){cpu});

    if (!state)
        return 0;
    state->is_busy = true;
    barrier();
    if (state->is_active && action != FLUSH_OFFLINE) {
        check_current(state, cpu, task);
        end_slice(cpu, READ_ALL_TIMES);
    }
    empty_cache(state, cpu);
    state->generation = generation;
    for (__u32 i = 0; i < settings.columns; i++) {
        if (!state->is_active)
            state->columns[i].mode = READ_NOT_HERE;
        if (action == FLUSH_AND_COUNT)
            change_mode(&state->columns[i], cpu * settings.columns + i);
    }
    if (action == FLUSH_AND_COUNT) {
        if (!state->is_active) {
            state->since = bpf_ktime_get_ns();
            state->countdown = TIMING_PERIOD;
        }
        enter_task(state, cpu, task);
    }
    state->is_active = action == FLUSH_AND_COUNT;
    barrier();
    state->is_busy = false;
    return 0;
}

SEC("raw_tp")
int on_flush(const struct flush_request *request)
{
    return flush((__u32)request->cpu, (__u32)request->generation, (__u32)request->action);
}

/*
 * The agent can be preempted between two system calls, so it cannot itself stop one program and
 * start the next without a gap. Both do that here instead, at the same switch or interrupt.
 */
static __always_inline bool is_counting(struct cpu_state *state, __u32 cpu)
{
    const __u32 *serial;

    if (state->is_busy)
        return false;
    if (state->awaits_handover && (serial = bpf_map_lookup_elem(&in_charge, &(__u32){0})) &&
        (*serial == settings.serial) != state->is_active)
        flush(cpu, state->generation, state->is_active ? FLUSH_AND_STOP : FLUSH_AND_COUNT);
    return state->is_active;
}

/*
 * A slice is charged to the cgroup that its task had when it was switched in. Interrupts are off
 * here, so only a real-time kernel, where on_move can be preempted, finds the state busy.
 */
SEC("tp_btf/sched_switch")
int on_switch(struct task_struct *const *arguments)
{
    const struct task_struct *previous = arguments[1], *next = arguments[2];
    __u32 cpu = bpf_get_smp_processor_id();
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &(__u32){cpu});
    __u64 began = 0;

    if (!state || !is_counting(state, cpu))
        return 0;
    if (--state->countdown == 0)
        began = bpf_ktime_get_ns();
    check_current(state, cpu, previous);
    state->task = address_of(next);
    /* Timing each read would inflate the time of the whole switch, so another switch does that. */
    follow(state, cpu, next, state->countdown == TIMING_PERIOD / 2 ? TIME_EACH_READ : 0);
    if (began)
        note_timing(cpu, began);
    return 0;
}

/*
 * When the kernel moves a task, it calls a function on the task's CPU for the sake of its own
 * cgroup events, and waits for it. This runs at every such call, whatever it is for.
 */
SEC("raw_tp")
int on_move(void *context)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    __u32 cpu = bpf_get_smp_processor_id();
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &(__u32){cpu});

    (void)context;
    if (!state || !is_counting(state, cpu) || cgroup_of(task)->kn->id == state->ids[SLOT_CGROUP])
        return 0;
    state->is_busy = true;
    barrier();
    check_current(state, cpu, task);
    follow(state, cpu, task, READ_ALL_TIMES);
    barrier();
    state->is_busy = false;
    return 0;
}
