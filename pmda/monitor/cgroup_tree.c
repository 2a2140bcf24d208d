/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/cgroup_tree.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/hash.h"

enum node_state {
    NODE_NEW,
    NODE_OFFERED,
    NODE_DECIDED /* it has an account, or is not wanted */
};

struct cgroup_node {
    uint64_t id;
    struct cgroup_node *parent;
    char *name;        /* NULL until it is announced */
    uint64_t path_key; /* the hash of its path, where that is known; else 0 */
    struct account *account;
    enum node_state state;
    unsigned rows, children;
    uint64_t active_in; /* the last drain that had counts of it, or of one below it */
    bool is_incomplete, is_touched;
    struct event_reading sums[]; /* not yet credited */
};

struct row_use {
    struct cgroup_node *node; /* NULL if it is free */
    uint64_t forgotten_in; /* the drain at which the kernel was told to forget the cgroup, or 0 */
};

void cgroup_tree_init(struct cgroup_tree *tree, uint32_t rows)
{
    tree->row_count = rows;
    tree->rows = memory_checked(calloc(rows, sizeof(*tree->rows)));
}

static void free_node(struct cgroup_node *node)
{
    free(node->name);
    free(node);
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
    list_each (node, &tree->nodes)
        free_node(*node);
    free(tree->rows);
    pool_free(&tree->pool);
    *tree = (struct cgroup_tree){0};
}

static void add_node(struct cgroup_tree *tree, struct cgroup_node *node)
{
    list_add(&tree->pool, &tree->nodes, node);
    table_put(&tree->pool, &tree->by_id, &node->id, sizeof(node->id), node);
}

static struct cgroup_node *node_for(struct cgroup_tree *tree, uint64_t id)
{
    struct cgroup_node *node = table_get(&tree->by_id, &id, sizeof(id));

    if (!node) {
        node = memory_checked(calloc(1, sizeof(*node) + tree->columns * sizeof(*node->sums)));
        node->id = id;
        tree->unoffered++;
        add_node(tree, node);
    }
    return node;
}

static void set_incomplete(struct cgroup_tree *tree, struct cgroup_node *node, bool is_incomplete)
{
    if (node->account && node->account->is_incomplete != is_incomplete) {
        node->account->is_incomplete = is_incomplete;
        tree->accounts_changed = true;
    }
    node->is_incomplete = is_incomplete;
}

static void use_row(struct cgroup_tree *tree, struct cgroup_node *node, uint32_t row)
{
    set_incomplete(tree, node, false);
    /* A CPU that was announcing a reserved row has put it back, if it was forgotten just then. */
    tree->rows[row].forgotten_in = 0;
    if (tree->rows[row].node)
        return;
    tree->rows[row] = (struct row_use){.node = node};
    tree->rows_used++;
    tree->rows_reached = MAX(tree->rows_reached, row + 1);
    node->rows++;
}

static void take_news(void *state, const struct cgroup_news *news)
{
    struct cgroup_tree *tree = state;
    struct cgroup_node *node;

    if (news->id == NEWS_OF_A_MOVE) {
        tree->has_seen_a_move = true;
        return;
    }
    node = node_for(tree, news->id);
    if (!node->name)
        node->name = memory_checked(strdup(news->name));
    if (!node->parent && news->parent) {
        node->parent = node_for(tree, news->parent);
        node->parent->children++;
    }
    if (news->row < tree->row_count) {
        use_row(tree, node, news->row);
        return;
    }
    /* It may have got the last row on another CPU, and would then never be announced again. */
    tree->overflows += !node->is_incomplete;
    set_incomplete(tree, node, !node->rows);
}

void cgroup_tree_read_news(struct cgroup_tree *tree)
{
    struct program_variables before = tree->seen, now = kernel_bpf_variables(tree->bpf);

    kernel_bpf_read_news(tree->bpf, take_news, tree);
    tree->seen = now;
    if (now.unannounced_reserved == before.unannounced_reserved &&
        now.unannounced == before.unannounced)
        return;
    /* Any that has not been announced may be one that could not be. */
    tree->overflows++;
    list_each (node, &tree->nodes)
        if (!(*node)->name &&
            (!(*node)->rows || now.unannounced_reserved != before.unannounced_reserved))
            set_incomplete(tree, *node, true);
}

static void add_up(struct cgroup_tree *tree, struct cgroup_node *node,
                   const struct event_reading *sums)
{
    for (; node; node = node->parent) {
        node->active_in = tree->drains;
        if (node->state == NODE_DECIDED && !node->account)
            continue;
        for (unsigned column = 0; column < tree->columns; column++) {
            node->sums[column].count += sums[column].count;
            node->sums[column].enabled_ns += sums[column].enabled_ns;
            node->sums[column].running_ns += sums[column].running_ns;
        }
        if (node->account && !node->is_touched)
            list_add(&tree->pool, &tree->touched, node);
        node->is_touched = true;
    }
}

static void hand_over(struct cgroup_tree *tree, struct cgroup_node *node)
{
    if (node->account && node->is_touched)
        tree->credit(tree->state, node->account, node->sums);
    memset(node->sums, 0, tree->columns * sizeof(*node->sums));
    node->is_touched = false;
}

static bool is_current(const struct cgroup_node *node)
{
    const struct target *target = node->account ? node->account->target : NULL;

    return target && target->id == node->id && !target->finished_at;
}

static bool is_dispensable(const struct cgroup_tree *tree, const struct cgroup_node *node)
{
    return node->state == NODE_DECIDED && node->active_in != tree->drains && !is_current(node);
}

/* A parent goes at a later call than its last child, unless it comes later in the list. */
static void remove_unused_nodes(struct cgroup_tree *tree)
{
    struct cgroup_tree old = *tree;

    tree->pool = (struct pool){0};
    tree->nodes = tree->touched = (__typeof__(tree->nodes)){0};
    tree->by_id = (struct table){0};
    list_each (each, &old.nodes) {
        struct cgroup_node *node = *each;

        if (node->rows || node->children || !is_dispensable(tree, node) ||
            (node->is_incomplete && node->account)) {
            add_node(tree, node);
            continue;
        }
        if (node->parent)
            node->parent->children--;
        free_node(node);
    }
    pool_free(&old.pool);
}

/* It is not known which have been removed. One that has only been idle will be news again. */
bool cgroup_tree_forget_idle(struct cgroup_tree *tree)
{
    bool has_forgotten = false;

    if (!cgroup_tree_is_short_of_rows(tree))
        return false;
    for (uint32_t row = 0; row < tree->rows_reached; row++) {
        struct row_use *use = &tree->rows[row];

        if (use->node && !use->forgotten_in && is_dispensable(tree, use->node)) {
            kernel_bpf_forget(tree->bpf, use->node->id);
            use->forgotten_in = tree->drains;
            has_forgotten = true;
        }
    }
    return has_forgotten;
}

bool cgroup_tree_is_half_full(const struct cgroup_tree *tree)
{
    return MAX(tree->rows_used, tree->nodes.count) > tree->row_count / 2;
}

bool cgroup_tree_is_short_of_rows(const struct cgroup_tree *tree)
{
    return MAX(tree->rows_used, tree->nodes.count) > (size_t)tree->row_count / 4 * 3;
}

static void drain_row(struct cgroup_tree *tree, unsigned generation, uint32_t index)
{
    struct cgroup_row *row = kernel_bpf_row(tree->bpf, generation, index);
    struct row_use *use = &tree->rows[index];

    if (row->is_used) {
        add_up(tree, use->node, row->sums);
        memset(row, 0, sizeof(*row) + tree->columns * sizeof(*row->sums));
    }
    /* Each CPU has emptied its cache since, so nothing will be added to either generation. */
    if (use->forgotten_in && use->forgotten_in < tree->drains) {
        kernel_bpf_free_row(tree->bpf, index);
        use->node->rows--;
        *use = (struct row_use){0};
        tree->rows_used--;
    }
}

void cgroup_tree_drain(struct cgroup_tree *tree, unsigned generation)
{
    uint32_t rows_used;

    cgroup_tree_read_news(tree);
    rows_used = tree->rows_used;
    tree->drains++;
    for (uint32_t row = 0; row < tree->rows_reached; row++)
        if (tree->rows[row].node)
            drain_row(tree, generation, row);
    list_each (node, &tree->touched)
        hand_over(tree, *node);
    tree->touched.count = 0;
    if (tree->rows_used < rows_used || tree->nodes.count > tree->row_count)
        remove_unused_nodes(tree);
}

/* NULL if it is not below the root, or a name is unknown. */
static const char *path_of(struct pool *pool, const struct cgroup_node *node, uint64_t root)
{
    const char *above;

    if (node->id == root)
        return "";
    if (!node->parent || !node->name || !*node->name ||
        !(above = path_of(pool, node->parent, root)))
        return NULL;
    return pool_printf(pool, "%s/%s", above, node->name);
}

target_list cgroup_tree_offer(struct cgroup_tree *tree, struct pool *pool, uint64_t root)
{
    target_list offered = {0};

    cgroup_tree_read_news(tree);
    list_each (each, &tree->nodes) {
        struct cgroup_node *node = *each;
        const char *path = node->state == NODE_NEW ? path_of(pool, node, root) : NULL;

        if (node->state == NODE_NEW)
            node->state = NODE_OFFERED;
        if (!path || !*path)
            continue;
        node->path_key = hash_text(path);
        list_add(pool, &offered, {.kind = TARGET_CGROUP, .name = path, .id = node->id});
    }
    tree->unoffered = 0;
    return offered;
}

/* With a row of its own, it does not matter to a counted cgroup how many others there are. */
static void claim(struct cgroup_tree *tree, const struct target *target, uint64_t path_key)
{
    struct cgroup_node *node = node_for(tree, target->id);
    uint32_t row;

    tree->unoffered -= node->state == NODE_NEW;
    node->state = NODE_DECIDED;
    node->path_key = path_key;
    node->account = NULL;
    if (!node->rows && (row = kernel_bpf_reserve(tree->bpf, node->id)) != NO_ROW)
        use_row(tree, node, row);
}

void cgroup_tree_bind(struct cgroup_tree *tree, struct account *accounts, size_t count)
{
    struct pool scratch = {0};
    uint64_t *keys = pool_alloc(&scratch, count, sizeof(*keys));
    struct table by_path = {0};

    for (size_t i = 0; i < count; i++) {
        keys[i] = hash_text(accounts[i].target->name);
        table_put(&scratch, &by_path, &keys[i], sizeof(*keys), &accounts[i]);
        accounts[i].is_incomplete = false;
        if (!accounts[i].target->finished_at)
            claim(tree, accounts[i].target, keys[i]);
    }
    list_each (each, &tree->nodes) {
        struct cgroup_node *node = *each;

        if (node->state == NODE_NEW)
            continue;
        node->state = NODE_DECIDED;
        node->account = table_get(&by_path, &node->path_key, sizeof(node->path_key));
        if (node->account && !node->account->target->finished_at && !is_current(node))
            node->is_incomplete = false;
        if (node->account)
            node->account->is_incomplete |= node->is_incomplete;
        hand_over(tree, node);
    }
    tree->accounts_changed = true;
    pool_free(&scratch);
}
