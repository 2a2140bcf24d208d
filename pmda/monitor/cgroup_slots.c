/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/cgroup_slots.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "monitor/cgroup_naming.h"
#include "monitor/slot_sums.h"

enum {
    /* Far fewer than the spare slots. */
    WAITING_FOR_DRAIN_MAX = 256
};

struct cgroup_node {
    uint64_t id;
    uint64_t chosen_above; /* the id of the nearest cgroup above it that has a row, or 0 */
    char *path;            /* NULL if it is not below the root */
    struct row_handle row;
    uint32_t slot;
    bool is_known;       /* to the program */
    bool is_releasing;   /* its slot is among the released */
    uint64_t removed_at; /* 0 while it exists */
    struct slot *sums;   /* of the drain that is under way, with those of the cgroups below it */
    TAILQ_ENTRY(cgroup_node) link;
};

void cgroup_slots_init(struct cgroup_slots *slots)
{
    TAILQ_INIT(&slots->nodes);
    slots->owners = pool_alloc(&slots->pool, slots->slot_count, sizeof(*slots->owners));
}

static void free_node(struct cgroup_node *node)
{
    free(node->path);
    free(node);
}

void cgroup_slots_free(struct cgroup_slots *slots)
{
    for (struct cgroup_node *node = TAILQ_FIRST(&slots->nodes), *next; node; node = next) {
        next = TAILQ_NEXT(node, link);
        free_node(node);
    }
    pool_free(&slots->pool);
}

static struct cgroup_node *node_of(const struct cgroup_slots *slots, uint64_t id)
{
    return table_get(&slots->by_id, &id, sizeof(id));
}

const char *cgroup_slots_path(const struct cgroup_slots *slots, uint64_t id)
{
    const struct cgroup_node *node = node_of(slots, id);

    return node ? node->path : NULL;
}

static uint64_t find_chosen_above(const struct cgroup_rows *table, const char *path)
{
    for (size_t length = strlen(path); length > 1;) {
        const char *slash = memrchr(path, '/', length);
        const struct cgroup_row *row;

        /* The root's path is the only one that keeps its last slash. */
        length = MAX((size_t)(slash - path), 1);
        if ((row = table_get(&table->by_path, path, length)))
            return row->id;
    }
    return 0;
}

static struct cgroup_node *add_node(struct cgroup_slots *slots, uint64_t id, const char *path)
{
    struct cgroup_node *node =
        memory_checked(calloc(1, sizeof(*node) + slot_size(slots->columns->count)));

    *node = (struct cgroup_node){.id = id, .slot = NO_SLOT, .sums = (struct slot *)(node + 1)};
    if (path) {
        node->path = memory_checked(strdup(path));
        node->chosen_above = find_chosen_above(slots->table, path);
    }
    TAILQ_INSERT_TAIL(&slots->nodes, node, link);
    table_put(&slots->pool, &slots->by_id, &node->id, sizeof(node->id), node);
    return node;
}

static void own_slot(struct cgroup_slots *slots, struct cgroup_node *node, uint32_t slot)
{
    node->slot = slot;
    node->is_known = true;
    slots->owners[slot] = node;
    slots->slots_reached = MAX(slots->slots_reached, slot + 1);
}

static void release_slot(struct cgroup_slots *slots, struct cgroup_node *node)
{
    if (node->slot == NO_SLOT || node->is_releasing)
        return;
    kernel_bpf_skip_cgroup(slots->bpf, node->id);
    node->is_releasing = true;
    list_add(&slots->pool, &slots->released, node->slot);
}

/* NULL if the cgroup has no row, or a later cgroup has taken its path. */
static struct cgroup_row *current_row(const struct cgroup_slots *slots,
                                      const struct cgroup_node *node)
{
    struct cgroup_row *row = cgroup_rows_find(slots->table, node->row);

    return row && row->id == node->id ? row : NULL;
}

/* A cgroup that waits for room is counted too, so that it is whole when it is admitted. */
static bool deserves_slot(const struct cgroup_rows *table, const struct cgroup_row *row)
{
    return row->stage == CGROUP_ADMITTED ||
           (row->stage == CGROUP_WAITING && table->waiting_count <= table->limit);
}

/* Returns whether the cgroup has a slot now. */
static bool find_slot(struct cgroup_slots *slots, struct cgroup_node *node)
{
    uint32_t slot = NO_SLOT;

    if (node->slot == NO_SLOT)
        slot = kernel_bpf_add_cgroup(slots->bpf, node->id, node->is_known);
    if (slot != NO_SLOT) {
        own_slot(slots, node, slot);
        slots->needs_flush = true;
    }
    return node->slot != NO_SLOT && !node->is_releasing;
}

static void count_row(struct cgroup_slots *slots, struct cgroup_node *node, struct cgroup_row *row)
{
    bool is_counted = deserves_slot(slots->table, row) && find_slot(slots, node);

    /* If the program found the cgroup just before the agent could add it, a notice will come. */
    if (!is_counted && !node->is_known && kernel_bpf_knows(slots->bpf, SLOT_CGROUP, node->id))
        return;
    if (!is_counted)
        release_slot(slots, node);
    if (!is_counted && row->stage == CGROUP_ADMITTED)
        list_add(&slots->pool, &slots->lacking, node->id);
    cgroup_rows_set_counted(slots->table, row, is_counted);
}

void cgroup_slots_adopt_rows(struct cgroup_slots *slots)
{
    slots->lacking.count = 0;
    rows_each (struct cgroup_row, row, &slots->table->rows) {
        struct cgroup_node *node = node_of(slots, row->id);

        if (row->stage == CGROUP_FINISHED || (node && node->removed_at))
            continue;
        node = node ?: add_node(slots, row->id, row->row.name);
        node->row = row_handle(&row->row);
        if (node->slot == NO_SLOT || node->is_releasing)
            count_row(slots, node, row);
    }
}

/* NULL if the cgroup is not below the root. */
static const char *path_in(struct pool *pool, const struct cgroup_slots *slots,
                           const struct notice *notice)
{
    const char *above = cgroup_slots_path(slots, notice->parent);

    if (notice->id == slots->table->hierarchy.root)
        return "/";
    return above ? pool_printf(pool, "%s/%s", above[1] ? above : "", notice->name) : NULL;
}

/* A death takes effect at the next drain, which is too late if the path has been made again. */
static void end_earlier_run(struct cgroup_slots *slots, const struct cgroup_node *successor)
{
    struct cgroup_row *row = cgroup_rows_at(slots->table, successor->path);
    const struct cgroup_node *node = row ? node_of(slots, row->id) : NULL;

    if (node && node->removed_at && node->id < successor->id)
        rows_finish(&slots->table->rows, &row->row, node->removed_at);
}

static void take_birth(struct cgroup_slots *slots, const struct notice *notice)
{
    struct cgroup_node *node = node_of(slots, notice->id);
    bool is_whole = notice->type == NOTICE_CGROUP_MADE && notice->slot != NO_SLOT;
    struct pool scratch = {0};
    struct cgroup_row *row = NULL;

    node = node ?: add_node(slots, notice->id, path_in(&scratch, slots, notice));
    pool_free(&scratch);
    node->is_known = true;
    /* The program found the cgroup again just as it was being removed. */
    if (node->slot != NO_SLOT || node->removed_at) {
        if (notice->slot != NO_SLOT)
            list_add(&slots->pool, &slots->released, notice->slot);
        return;
    }
    if (notice->slot != NO_SLOT)
        own_slot(slots, node, notice->slot);
    if (node->path) {
        end_earlier_run(slots, node);
        row = cgroup_rows_add(slots->table, node->path, node->id, is_whole ? notice->time : 0);
    }
    if (!row) {
        release_slot(slots, node);
        return;
    }
    node->row = row_handle(&row->row);
    if (notice->slot == NO_SLOT)
        slots->overflows++;
    if (row->stage != CGROUP_FINISHED)
        count_row(slots, node, row);
}

/* The agent may have added the cgroup to the map just after the program tried to delete it. */
static void take_death(struct cgroup_slots *slots, struct cgroup_node *node, uint64_t at)
{
    if (!node || node->removed_at)
        return;
    kernel_bpf_forget(slots->bpf, SLOT_CGROUP, node->id);
    node->removed_at = at;
    list_add(&slots->pool, &slots->removed, node);
}

static void take_job_start(struct cgroup_slots *slots, const struct notice *notice)
{
    const char *path = cgroup_slots_path(slots, notice->id);

    if (path)
        cgroup_rows_name_job(slots->table, path, notice->job_owner);
}

void cgroup_slots_take_notice(struct cgroup_slots *slots, const struct notice *notice)
{
    if (notice->type == NOTICE_CGROUP_REMOVED)
        take_death(slots, node_of(slots, notice->id), notice->time);
    else if (notice->type == NOTICE_JOB_STARTED)
        take_job_start(slots, notice);
    else
        take_birth(slots, notice);
}

static bool has_missed_notices(const struct cgroup_slots *slots)
{
    return kernel_bpf_variables(slots->bpf)->unsent[SLOT_CGROUP] != slots->unsent;
}

bool cgroup_slots_need_drain(const struct cgroup_slots *slots)
{
    return slots->released.count + slots->removed.count > WAITING_FOR_DRAIN_MAX ||
           slots->table->needing_usage.count;
}

/* A scan finds the births that were missed, and the program's table shows the deaths. */
static void recover_missed_notices(struct cgroup_slots *slots)
{
    struct cgroup_node *node;

    slots->unsent = kernel_bpf_variables(slots->bpf)->unsent[SLOT_CGROUP];
    slots->overflows++;
    TAILQ_FOREACH (node, &slots->nodes, link)
        if (node->is_known && !kernel_bpf_knows(slots->bpf, SLOT_CGROUP, node->id))
            take_death(slots, node, clock_now());
    cgroup_rows_scan(slots->table, false);
    cgroup_slots_adopt_rows(slots);
}

void cgroup_slots_begin_drain(struct cgroup_slots *slots)
{
    if (has_missed_notices(slots))
        recover_missed_notices(slots);
    slots->released_before_drain = slots->released.count;
    slots->removed_before_drain = slots->removed.count;
    slots->needs_flush = false;
}

static void add_upwards(struct cgroup_slots *slots, struct cgroup_node *node,
                        const struct slot *slot)
{
    for (; node; node = node->chosen_above ? node_of(slots, node->chosen_above) : NULL) {
        if (!node->sums->is_used)
            list_add(&slots->pool, &slots->touched, node);
        slot_add(node->sums, slot, slots->columns->count);
    }
}

static void drain_slot(struct cgroup_slots *slots, unsigned generation, uint32_t index)
{
    struct slot *slot =
        slots->owners[index] ? kernel_bpf_slot(slots->bpf, generation, index) : NULL;

    if (!slot || !slot->is_used)
        return;
    add_upwards(slots, slots->owners[index], slot);
    slot_clear(slot, slots->columns->count);
}

/*
 * A notice can be held up behind one that another CPU is still writing, and the last drain then
 * left its slot alone. No CPU adds to a slot that is about to be freed, so both generations are
 * read.
 */
static void drain_slots(struct cgroup_slots *slots, unsigned generation)
{
    for (uint32_t i = 0; i < slots->slots_reached; i++)
        drain_slot(slots, generation, i);
    for (size_t i = 0; i < slots->released_before_drain; i++)
        drain_slot(slots, !generation, slots->released.at[i]);
    for (size_t i = 0; i < slots->removed_before_drain; i++)
        if (slots->removed.at[i]->slot != NO_SLOT)
            drain_slot(slots, !generation, slots->removed.at[i]->slot);
}

static void credit_row(struct cgroup_slots *slots, const struct cgroup_node *node,
                       struct cgroup_row *row, uint64_t now)
{
    struct rows *rows = &slots->table->rows;
    const struct earlier_run *run = row_earlier_run(&row->row, node->id);
    bool is_of_earlier_run = run && run->work_ns == row->row.work_ns;

    rows_credit(rows, &row->row, node->sums->ran_ns, slots->columns, node->sums->sums, now);
    /* The cpu.stat of the cgroup that has the path now lacks an earlier one's work. */
    if (row->id != node->id)
        row->work_minus_usage_ns += (int64_t)node->sums->ran_ns;
    if (is_of_earlier_run)
        rows->note_earlier_runs(rows, &row->row, node->id);
}

/* A cgroup's counts stand even if a later one with its path has found no room. */
static void empty_sums(struct cgroup_slots *slots, const struct cgroup_node *node, uint64_t now)
{
    struct cgroup_row *row = cgroup_rows_find(slots->table, node->row);

    if (row && (row->row.is_counted || row->id != node->id))
        credit_row(slots, node, row, now);
    slot_clear(node->sums, slots->columns->count);
}

static int by_id(const void *a, const void *b)
{
    return THREE_WAY((*(struct cgroup_node *const *)a)->id, (*(struct cgroup_node *const *)b)->id);
}

/* All that is below a cgroup is summed first, since one ratio of sums scales better than many. */
static void credit_rows(struct cgroup_slots *slots, uint64_t now)
{
    LIST(struct cgroup_node *) replaced = {0};
    struct pool scratch = {0};

    /* The cgroups of one path go in their order, so that the runs can be told apart. */
    list_each (node, &slots->touched)
        if (!current_row(slots, *node))
            list_add(&scratch, &replaced, *node);
    list_sort(&replaced, by_id);
    list_each (node, &replaced)
        empty_sums(slots, *node, now);
    pool_free(&scratch);
    list_each (node, &slots->touched)
        if (current_row(slots, *node))
            empty_sums(slots, *node, now);
    slots->touched.count = 0;
}

static void free_slot(struct cgroup_slots *slots, uint32_t slot)
{
    struct cgroup_node *owner = slots->owners[slot];

    if (owner) {
        owner->slot = NO_SLOT;
        owner->is_releasing = false;
    } else {
        for (unsigned generation = 0; generation < 2; generation++)
            slot_clear(kernel_bpf_slot(slots->bpf, generation, slot), slots->columns->count);
    }
    slots->owners[slot] = NULL;
    kernel_bpf_free_slot(slots->bpf, slot);
}

static void drop_node(struct cgroup_slots *slots, struct cgroup_node *node)
{
    struct cgroup_row *row = current_row(slots, node);

    if (row)
        cgroup_rows_finish(slots->table, row, node->removed_at);
    if (node->slot != NO_SLOT)
        free_slot(slots, node->slot);
    TAILQ_REMOVE(&slots->nodes, node, link);
    table_remove(&slots->by_id, &node->id, sizeof(node->id));
    free_node(node);
}

static void count_admitted(struct cgroup_slots *slots)
{
    size_t lacking = slots->lacking.count;

    for (size_t i = 0; i < lacking; i++) {
        struct cgroup_node *node = node_of(slots, slots->lacking.at[i]);
        struct cgroup_row *row = node && !node->removed_at ? current_row(slots, node) : NULL;

        if (row && row->stage == CGROUP_ADMITTED)
            count_row(slots, node, row);
    }
    list_drop_first(&slots->lacking, lacking);
    for (struct cgroup_row *row; (row = cgroup_rows_admit_next(slots->table));) {
        struct cgroup_node *node = node_of(slots, row->id);

        if (node && !node->removed_at)
            count_row(slots, node, row);
    }
}

void cgroup_slots_drain(struct cgroup_slots *slots, unsigned generation, uint64_t now)
{
    drain_slots(slots, generation);
    credit_rows(slots, now);
    for (size_t i = 0; i < slots->released_before_drain; i++)
        free_slot(slots, slots->released.at[i]);
    list_drop_first(&slots->released, slots->released_before_drain);
    for (size_t i = 0; i < slots->removed_before_drain; i++)
        drop_node(slots, slots->removed.at[i]);
    list_drop_first(&slots->removed, slots->removed_before_drain);
    count_admitted(slots);
    if (!slots->needs_flush)
        cgroup_rows_read_needed_usage(slots->table);
    rows_settle_idle(&slots->table->rows, now);
}
