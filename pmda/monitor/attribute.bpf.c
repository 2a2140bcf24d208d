/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Attributes each CPU's counters to cgroups. It runs when the next task is in another cgroup, while
 * the last one is still current, and once on each CPU for a fetch.
 *
 * It is compiled twice. WITH_BTF reads the kernel's structures, which gives it cgroup v1, the names
 * of cgroups, and the next task. Without it, helpers give the current task's ids in cgroup v2.
 */
#include <stdbool.h>
#include <stddef.h>

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "monitor/bpf_layout.h"

enum {
    /* A cgroup that is nested deeper is counted as its ancestor at this depth. */
    DEPTH_MAX = 32,
    NESTING_MAX = 256,
    /*
     * How full the news may be for a cgroup to be announced: any, or one with a reserved row. The
     * rest is for their ancestors, without which the agent could not add their counts to any other.
     */
    NEWS_LIMIT = NEWS_SIZE / 2,
    NEWS_LIMIT_IF_RESERVED = NEWS_SIZE / 8 * 7
};

/* The helper that reads a counter is only for such programs. */
char LICENSE[] SEC("license") = "GPL";

const volatile struct program_settings settings = {0};
struct program_variables variables = {0};

/* The agent sets the sizes that are missing here. */
#define MAP(name, map_type, key, value, flags)                                                     \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(key_size, key);                                                                     \
        __uint(value_size, value);                                                                 \
        __uint(map_flags, flags);                                                                  \
    } name SEC(".maps")

MAP(events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(__u32), sizeof(int), 0);
MAP(cpus, BPF_MAP_TYPE_ARRAY, sizeof(__u32), 0, BPF_F_MMAPABLE);
MAP(cache, BPF_MAP_TYPE_ARRAY, sizeof(__u32), 0, 0);
MAP(rows, BPF_MAP_TYPE_ARRAY, sizeof(__u32), 0, BPF_F_MMAPABLE);
MAP(free_rows, BPF_MAP_TYPE_STACK, 0, sizeof(__u32), 0);
MAP(known, BPF_MAP_TYPE_HASH, sizeof(__u64), sizeof(struct known_cgroup), 0);
MAP(news, BPF_MAP_TYPE_RINGBUF, 0, 0, 0);

/* One cgroup, on the way from a task's own up to the root. */
struct cursor {
    __u64 id; /* 0 above the root */
    const struct cgroup *cgroup;
    int level;
};

static __always_inline __u32 hash(__u64 key, int bits)
{
    return (__u32)(key * 0x9e3779b97f4a7c15 >> (64 - bits));
}

#ifdef WITH_BTF

/* libbpf fits these to the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

struct rq {
    struct task_struct *curr;
};

struct cfs_rq {
    struct rq *rq;
};

struct sched_entity {
    struct cfs_rq *cfs_rq;
};

struct signal_struct {
    int nr_threads;
};

struct task_struct {
    int on_cpu;
    struct sched_entity se;
    struct css_set *cgroups;
    struct signal_struct *signal;
};
#pragma clang attribute pop

enum cgroup_subsys_id {
    perf_event_cgrp_id
};

static __always_inline const struct cgroup *cgroup_of(const struct task_struct *task)
{
    const struct css_set *set = BPF_CORE_READ(task, cgroups);
    const struct cgroup_subsys_state *state;

    bpf_probe_read_kernel(&state, sizeof(state),
                          (const char *)set + bpf_core_field_offset(set->subsys) +
                              sizeof(state) *
                                  bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id));
    return BPF_CORE_READ(state, cgroup);
}

static __always_inline __u64 id_of(__u64 task)
{
    const struct cgroup *cgroup = cgroup_of((const struct task_struct *)task);

    return BPF_CORE_READ(cgroup, kn, id);
}

static __always_inline __u64 current_id(void)
{
    return settings.is_v1 ? id_of(bpf_get_current_task()) : bpf_get_current_cgroup_id();
}

/* No earlier than the last move of the task's process, whose threads share `signal`. */
static __always_inline __u64 *last_move_of(__u64 task)
{
    __u64 process = (__u64)BPF_CORE_READ((const struct task_struct *)task, signal);

    return &variables.last_move[hash(process, PROCESS_HASH_BITS)];
}

/* During a switch this is already the next task. */
static __always_inline __u64 task_on(__u64 run_queue)
{
    return (__u64)BPF_CORE_READ((const struct rq *)run_queue, curr);
}

/* This CPU's, or 0 if it cannot be found. */
static __always_inline __u64 find_run_queue(void)
{
    const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
    __u64 run_queue;

    if (!bpf_core_field_exists(task->se.cfs_rq))
        return 0;
    run_queue = (__u64)BPF_CORE_READ(task, se.cfs_rq, rq);
    return task_on(run_queue) == (__u64)task ? run_queue : 0;
}

static __always_inline void climb(struct cursor *cursor)
{
    const struct cgroup *cgroup = cursor->cgroup;

    /* A cgroup begins with its `self`. */
    cgroup = (const struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
    cursor->cgroup = cgroup;
    cursor->id = cgroup ? BPF_CORE_READ(cgroup, kn, id) : 0;
}

static __always_inline struct cursor cursor_at(__u64 task)
{
    const struct cgroup *cgroup = cgroup_of((const struct task_struct *)task);
    int excess = BPF_CORE_READ(cgroup, level) - (DEPTH_MAX - 1);

    for (int i = 0; i < NESTING_MAX && i < excess; i++)
        cgroup = (const struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
    return (struct cursor){BPF_CORE_READ(cgroup, kn, id), cgroup, 0};
}

static __always_inline long read_name(const struct cursor *cursor, char *name)
{
    const struct cgroup *cgroup = cursor->cgroup;

    return bpf_probe_read_kernel_str(name, CGROUP_NAME_SIZE, BPF_CORE_READ(cgroup, kn, name));
}

#else

static __always_inline __u64 current_id(void)
{
    return bpf_get_current_cgroup_id();
}

static __always_inline void climb(struct cursor *cursor)
{
    cursor->id = --cursor->level < 0 ? 0 : bpf_get_current_ancestor_cgroup_id(cursor->level);
}

static __always_inline struct cursor cursor_at(__u64 task)
{
    struct cursor cursor = {.level = DEPTH_MAX};

    /* Or clang would not pass it on, and the verifier would object. */
    barrier_var(task);
    for (int i = 0; i < DEPTH_MAX && !cursor.id; i++)
        climb(&cursor);
    return cursor;
}

static __always_inline long read_name(const struct cursor *cursor, char *name)
{
    (void)cursor;
    name[0] = '\0';
    return 1;
}

#endif

static __always_inline __u32 give_up(const struct known_cgroup *reserved)
{
    __sync_fetch_and_add(&variables.unannounced, 1);
    if (reserved)
        __sync_fetch_and_add(&variables.unannounced_reserved, 1);
    return NO_ROW;
}

/*
 * Gives the cgroup a row and tells the agent. Two CPUs may both do so, and it then has two.
 * `is_needed` says that one below it has a row.
 */
static __always_inline __u32 announce(struct cursor *cursor, const struct known_cgroup *reserved,
                                      bool is_needed)
{
    struct cgroup_news item = {.id = cursor->id, .row = reserved ? reserved->row : NO_ROW};
    long length = read_name(cursor, item.name);
    __u64 waiting = bpf_ringbuf_query(&news, BPF_RB_AVAIL_DATA);

    climb(cursor);
    item.parent = cursor->id;
    if (!is_needed && waiting > (reserved ? NEWS_LIMIT_IF_RESERVED : NEWS_LIMIT))
        return give_up(reserved);
    if (!reserved && bpf_map_pop_elem(&free_rows, &item.row))
        item.row = NO_ROW;
    if (length < 1 || length > CGROUP_NAME_SIZE)
        length = 1;
    if (bpf_ringbuf_output(&news, &item, offsetof(struct cgroup_news, name) + length,
                           waiting > NEWS_WAKEUP_SIZE ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP)) {
        if (!reserved && item.row != NO_ROW)
            bpf_map_push_elem(&free_rows, &item.row, 0);
        return give_up(reserved);
    }
    if (item.row != NO_ROW)
        bpf_map_update_elem(&known, &item.id, &(struct known_cgroup){item.row, true}, BPF_ANY);
    return item.row;
}

/*
 * The verifier checks a global function once. Inlined, these two would be checked for every pair of
 * turns of their loops, and loading would keep pmcd waiting.
 */
__noinline int begin_search(struct cursor *cursor, __u64 task)
{
    if (cursor)
        *cursor = cursor_at(task);
    return 0;
}

/* Takes the row of one cgroup, and climbs unless the agent knows of all that is above. */
__noinline __u32 search_on(struct cursor *cursor, __u32 row_below)
{
    const struct known_cgroup *found;
    __u32 row;

    if (!cursor)
        return NO_ROW;
    found = bpf_map_lookup_elem(&known, &(__u64){cursor->id});
    if (found && found->is_announced) {
        cursor->id = 0;
        row = found->row;
    } else {
        row = announce(cursor, found, row_below != NO_ROW);
    }
    return row_below == NO_ROW ? row : row_below;
}

/* The row of the task's cgroup, or else of its nearest ancestor that has one. */
__noinline __u32 find_row(__u64 task)
{
    struct cursor cursor = {0};
    __u32 row = NO_ROW;

    begin_search(&cursor, task);
    for (int i = 0; i < DEPTH_MAX && cursor.id; i++)
        row = search_on(&cursor, row);
    return row;
}

/* Empties one entry of the cache into its row. */
__noinline int spill(__u32 index, __u32 generation)
{
    struct cache_entry *entry = bpf_map_lookup_elem(&cache, &index);
    struct cgroup_row *row;
    __u32 key;

    if (!entry || !entry->id)
        return 0;
    key = entry->row == NO_ROW ? NO_ROW : generation * settings.rows + (__u32)entry->row;
    row = bpf_map_lookup_elem(&rows, &key);
    entry->id = 0;
    if (row) {
        for (__u32 column = 0; column < settings.columns; column++) {
            const struct event_reading *sum = &entry->sums[column];

            __sync_fetch_and_add(&row->sums[column].count, sum->count);
            __sync_fetch_and_add(&row->sums[column].enabled_ns, sum->enabled_ns);
            __sync_fetch_and_add(&row->sums[column].running_ns, sum->running_ns);
        }
        row->is_used = true;
    }
    for (__u32 column = 0; column < settings.columns; column++)
        entry->sums[column] = (struct event_reading){0};
    return 0;
}

/* Makes a cgroup the one that this CPU counts for. */
static __always_inline void enter(struct cpu_state *state, __u32 cpu, __u64 id, __u64 task)
{
    __u32 place = hash(id, CACHE_BITS);
    __u32 index = cpu * CACHE_ENTRIES + place;
    struct cache_entry *entry = bpf_map_lookup_elem(&cache, &index);

    state->entry = index;
    state->id = id;
    state->task = task;
    state->moves = variables.moves;
    if (!entry || entry->id == id)
        return;
    spill(index, state->generation);
    entry->id = id;
    entry->row = find_row(task);
    state->dirty |= (__u64)1 << place;
}

/* Adds to that cgroup what the CPU has counted since the last call. */
__noinline int charge(__u32 cpu)
{
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &cpu);
    struct cache_entry *entry;
    __u32 index;

    if (!state)
        return 0;
    index = state->entry;
    if (!(entry = bpf_map_lookup_elem(&cache, &index)))
        return 0;
    for (__u32 column = 0; column < settings.columns; column++) {
        struct event_reading *last = &state->last[column], *sum = &entry->sums[column], now;

        if (bpf_perf_event_read_value(&events, cpu * settings.columns + column, (void *)&now,
                                      sizeof(now))) {
            last->enabled_ns = NO_READING;
            continue;
        }
        if (last->enabled_ns != NO_READING) {
            sum->count += now.count - last->count;
            sum->enabled_ns += now.enabled_ns - last->enabled_ns;
            sum->running_ns += now.running_ns - last->running_ns;
        }
        *last = now;
    }
    return 0;
}

/*
 * A running task can be moved to another cgroup. If the next task is known at a switch, it is
 * entered as it begins, and what it did before a move stays with the old cgroup. Without a move of
 * its own the current task is the better guide, since the kernel skips the program at a switch away
 * from a task that is using a BPF map, or that it hides from perf.
 */
static __always_inline void end_slice(struct cpu_state *state, __u32 cpu)
{
    __u64 task = bpf_get_current_task();

    if (!state->run_queue)
        enter(state, cpu, current_id(), task);
#ifdef WITH_BTF
    else if (state->task != task && state->id != current_id() &&
             *last_move_of(task) <= state->moves) {
        state->skipped_switches++;
        enter(state, cpu, current_id(), task);
    }
#endif
    charge(cpu);
}

SEC("perf_event")
int on_switch(void *context)
{
    __u32 cpu = bpf_get_smp_processor_id();
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &cpu);

    (void)context;
    if (!state || !state->is_attached)
        return 0;
    end_slice(state, cpu);
#ifdef WITH_BTF
    if (state->run_queue) {
        __u64 next = task_on(state->run_queue);

        enter(state, cpu, id_of(next), next);
    }
#endif
    return 0;
}

/* Takes a CPU and its next generation. It must run on that CPU, unless that is detached. */
SEC("raw_tp")
int on_fetch(const __u64 *arguments)
{
    __u32 cpu = (__u32)arguments[0];
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &cpu);

    if (!state)
        return 0;
    if (state->is_attached)
        end_slice(state, cpu);
    for (__u32 place = 0; place < CACHE_ENTRIES; place++)
        if (state->dirty >> place & 1)
            spill(cpu * CACHE_ENTRIES + place, state->generation);
    state->dirty = 0;
    state->generation = (__u32)arguments[1];
#ifdef WITH_BTF
    if (!state->is_attached || !settings.follows_moves)
        state->run_queue = 0;
    else if (state->run_queue || (state->run_queue = find_run_queue()))
        enter(state, cpu, current_id(), bpf_get_current_task());
#endif
    return 0;
}

#ifdef WITH_BTF

/* This comes just after the move. For a task that runs elsewhere, the agent must flush that CPU. */
SEC("raw_tp/cgroup_attach_task")
int on_move(const __u64 *arguments)
{
    const struct task_struct *task = (const struct task_struct *)arguments[2];
    __u32 cpu = bpf_get_smp_processor_id();
    struct cpu_state *state = bpf_map_lookup_elem(&cpus, &cpu);
    bool runs_elsewhere = (__u64)task != bpf_get_current_task() && BPF_CORE_READ(task, on_cpu);

    /* The kernel moves one process at a time. */
    *last_move_of((__u64)task) = ++variables.moves;
    if (!state || !state->is_attached || !state->run_queue)
        return 0;
    end_slice(state, cpu);
    enter(state, cpu, current_id(), bpf_get_current_task());
    if (runs_elsewhere || BPF_CORE_READ(task, signal, nr_threads) > 1)
        bpf_ringbuf_output(&news, &(__u64){NEWS_OF_A_MOVE}, sizeof(__u64), BPF_RB_FORCE_WAKEUP);
    return 0;
}

#endif
