/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_view.h"

#include <math.h>

#include "common/text.h"
#include "config/expr.h"

/* In points. Intel's counters round each share to 1/255, and a share can be made of several. */
#define ROUNDING 1.0
/* Likewise. Two formulas whose events took turns can disagree by this much. */
#define DISAGREEMENT 5.0
/* Down to this level the shares are parts of one whole, so an error in one is in another too. */
#define LAST_LEVEL_OF_SLOTS 2
/* A node that has no threshold is followed if it is this much of its parent. */
#define NOTABLE_PART (1.0 / 3)

/* Level 1 in the order of the pipeline, as the vendors draw it. */
enum stage {
    FRONTEND,
    BAD_SPECULATION,
    BACKEND,
    RETIRING,
    OTHER_THREAD,
    NO_STAGE
};

struct subject subject_of_core_type(struct pool *pool, const char *core_type)
{
    return (struct subject){core_type ? pool_printf(pool, "all CPUs of %s", core_type) : "all CPUs",
                            .core_type = core_type};
}

const char *node_describe(struct pool *pool, const char *brief, const char *full)
{
    if (!*full)
        return brief;
    /* Intel's full descriptions begin with the brief one. */
    if (text_after(full, brief))
        return full;
    return pool_printf(pool, "%s%s %s", brief, text_ends(brief, ".") ? "" : ".", full);
}

const char *node_plain_name(const char *name)
{
    return text_after(name, "tma_") ?: name;
}

static bool is_called(const struct node *node, const char *name)
{
    return text_alike(node_plain_name(node->name), node_plain_name(name));
}

/* The name may go on, as it does with a modifier. */
static enum stage stage_of(const char *name)
{
    static const char *const names[NO_STAGE] = {"frontend_bound", "bad_speculation",
                                                "backend_bound", "retiring", "smt_contention"};
    enum stage stage = 0;

    while (stage < NO_STAGE && !text_after(node_plain_name(name), names[stage]))
        stage++;
    return stage;
}

bool node_is_percentage(const struct node *node)
{
    return !node->units || *node->units == '%' || text_after(node->units, "percent");
}

double node_shown_value(const struct node *node)
{
    return node->units ? node->value : 100 * node->value;
}

bool node_is_mismeasured(const struct node *node)
{
    return node->error > ROUNDING;
}

bool view_has_values(const struct view *view)
{
    list_each (node, &view->nodes)
        if (!isnan((*node)->value))
            return true;
    return false;
}

bool view_has_thresholds(const struct view *view)
{
    list_each (node, &view->nodes)
        if (!isnan((*node)->is_over))
            return true;
    return false;
}

static int by_place(const void *first, const void *second)
{
    const struct node *a = *(struct node *const *)first, *b = *(struct node *const *)second;

    return THREE_WAY(a->level, b->level)
               ?: strverscmp(node_plain_name(a->parent_name ?: ""), node_plain_name(b->parent_name ?: ""))
               ?: THREE_WAY(stage_of(a->name), stage_of(b->name))
               ?: strverscmp(node_plain_name(a->name), node_plain_name(b->name));
}

static void add_below(struct pool *pool, const node_list *nodes, const struct node *parent,
                      node_list *tree)
{
    list_each (node, nodes) {
        if ((*node)->parent != parent)
            continue;
        (*node)->depth = parent ? parent->depth + 1 : 0;
        list_add(pool, tree, *node);
        add_below(pool, nodes, *node, tree);
    }
}

/* A parent must be of a higher level, which rules out loops. */
static void arrange(struct pool *pool, struct view *view)
{
    node_list tree = {0};

    list_sort(&view->nodes, by_place);
    list_each (node, &view->nodes)
        list_each (other, &view->nodes)
            if ((*node)->parent_name && (*other)->level < (*node)->level &&
                is_called(*other, (*node)->parent_name))
                (*node)->parent = *other;
    add_below(pool, &view->nodes, NULL, &tree);
    view->nodes = tree;
}

static bool is_share(const struct node *node)
{
    return node_is_percentage(node) && !isnan(node->value);
}

/* Whether the two are shares of the same slots. */
static bool are_comparable(const struct node *a, const struct node *b)
{
    return is_share(a) && is_share(b) && a->window == b->window &&
           strcmp(a->remark ?: "", b->remark ?: "") == 0;
}

static double error_of(const struct node *node)
{
    const struct node *parent = node->parent;
    double share = node_shown_value(node), error = fmax(-share, share - 100);

    if (!is_share(node))
        return 0;
    if (node->level <= LAST_LEVEL_OF_SLOTS && parent && !node_is_mismeasured(parent) &&
        are_comparable(node, parent) && share > node_shown_value(parent) + DISAGREEMENT)
        error = fmax(error, share - node_shown_value(parent));
    return fmax(error, 0);
}

/* The first node of each stage. One that follows it has a modifier, and counts the same slots. */
static node_list stages_of(struct pool *pool, const struct view *view)
{
    node_list stages = {0};

    list_each (node, &view->nodes)
        if ((*node)->level == 1 && is_share(*node) && stage_of((*node)->name) != NO_STAGE &&
            (!stages.count || stage_of((*list_last(&stages))->name) != stage_of((*node)->name)))
            list_add(pool, &stages, *node);
    return stages;
}

static void find_errors(struct pool *pool, const struct view *view)
{
    node_list stages = stages_of(pool, view);
    bool has_impossible_share = false;
    double excess = -100;

    list_each (node, &view->nodes)
        (*node)->error = error_of(*node);
    list_each (stage, &stages) {
        excess += node_shown_value(*stage);
        has_impossible_share |= (*stage)->error > DISAGREEMENT;
    }
    if (excess > 2 * DISAGREEMENT && !has_impossible_share)
        list_each (stage, &stages)
            (*stage)->error = excess;
}

/* A threshold's names are those of nodes. Any other is unknown, which need not spoil the result. */
static double evaluate(const struct view *view, const struct expr *expr)
{
    if (!expr)
        return NAN;
    if (expr->op == EXPR_NUMBER)
        return expr->number;
    if (expr->op >= EXPR_NEGATE)
        return expr_apply(expr->op, evaluate(view, expr->arguments[0]),
                          evaluate(view, expr->arguments[1]), evaluate(view, expr->arguments[2]));
    list_each (node, &view->nodes)
        if (expr->op == EXPR_NAME && is_called(*node, expr->name) && !node_is_mismeasured(*node))
            return (*node)->value / (*node)->scale;
    return NAN;
}

/* A deep node's threshold names those above it, so it is as wrong as any of them. */
static bool rests_on_mismeasured(const struct node *node)
{
    return node && (node_is_mismeasured(node) || rests_on_mismeasured(node->parent));
}

static void apply_threshold(struct pool *pool, const struct view *view, struct node *node)
{
    const char *error;

    if (isnan(node->value) || rests_on_mismeasured(node))
        node->is_over = NAN;
    /* With a modifier, the node is not the one that its threshold names. */
    else if (isnan(node->is_over) && node->threshold && strstr(node->threshold, node->name))
        node->is_over = evaluate(view, expr_parse(pool, node->threshold, &error));
    if (!isnan(node->is_over))
        node->is_over = node->is_over != 0;
}

static bool is_sound(const struct node *node)
{
    return !isnan(node->value) && !node_is_mismeasured(node);
}

/* Whether the nodes that divide the parent's slots cannot be ranked. NULL stands for all slots. */
static bool is_split_wrongly(const struct view *view, const struct node *parent)
{
    int level = parent ? parent->level + 1 : 1;

    list_each (node, &view->nodes)
        if ((*node)->parent == parent && (*node)->level == level && level <= LAST_LEVEL_OF_SLOTS &&
            (*node)->error > DISAGREEMENT)
            return true;
    return false;
}

static bool outranks(const struct node *node, const struct node *other)
{
    if (!other)
        return true;
    if (node->level != other->level)
        return node->level < other->level;
    return node_shown_value(node) > node_shown_value(other);
}

static bool is_notable_part(const struct node *node, const struct node *parent)
{
    if (!isnan(node->is_over))
        return node->is_over != 0;
    return node_shown_value(node) >= NOTABLE_PART * node_shown_value(parent);
}

static const struct node *follow_down(const struct view *view, const struct node *node)
{
    const struct node *next = NULL;

    if (is_split_wrongly(view, node))
        return node;
    list_each (child, &view->nodes)
        if ((*child)->parent == node && is_sound(*child) && is_notable_part(*child, node) &&
            outranks(*child, next))
            next = *child;
    return next ? follow_down(view, next) : node;
}

/* The slots of a core's other thread are not lost either, but are nothing to look into. */
static const struct node *first_node(const struct view *view, bool of_retiring)
{
    bool has_thresholds = view_has_thresholds(view);
    const struct node *first = NULL;

    list_each (each, &view->nodes) {
        const struct node *node = *each;
        enum stage stage = stage_of(node->parent_name ?: node->name);

        if (node->parent || !is_sound(node) || stage == OTHER_THREAD ||
            (stage == RETIRING) != of_retiring)
            continue;
        if ((has_thresholds ? node->is_over == 1 : !of_retiring) && outranks(node, first))
            first = node;
    }
    return first;
}

void view_judge(struct pool *pool, struct view *view)
{
    const struct node *first = NULL;

    arrange(pool, view);
    find_errors(pool, view);
    list_each (node, &view->nodes)
        apply_threshold(pool, view, *node);
    list_each (node, &view->nodes)
        if ((*node)->dutycycle < 1 && view->method == METHOD_EXACT)
            view->method = METHOD_ESTIMATE;
    if (is_split_wrongly(view, NULL))
        view->verdict = VERDICT_MISMEASURED;
    else if ((first = first_node(view, false)))
        view->verdict = view_has_thresholds(view) ? VERDICT_BOTTLENECK : VERDICT_LARGEST_LOSS;
    else if ((first = first_node(view, true)))
        view->verdict = VERDICT_RETIRING;
    else
        view->verdict = VERDICT_NONE;
    view->bottleneck = first ? follow_down(view, first) : NULL;
}

node_list view_path(struct pool *pool, const struct view *view)
{
    node_list path = {0};

    list_each (node, &view->nodes)
        for (const struct node *above = view->bottleneck; above; above = above->parent)
            if (above == *node)
                list_add(pool, &path, *node);
    return path;
}
