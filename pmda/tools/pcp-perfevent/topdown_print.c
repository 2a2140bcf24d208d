/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_print.h"

#include <math.h>
#include <sys/param.h>

#include "common/text.h"
#include "tools/pcp-perfevent/metadata.h"

enum {
    INDENT = 2,
    LINE_WIDTH = 79
};

/* A node, with what the sample says of it. Each pointer to a number is NULL if it is absent. */
struct row {
    const struct node *node;
    int depth;
    const double *value, *threshold, *dutycycle, *interval;
    const char *remark;
};

typedef LIST(struct row) row_list;

/* A total that is not split by core type is shown with each of them. */
static const char *instance_for(const struct view *view, const struct node *node)
{
    return view->totals && !watched_reading(node->value, view->instance) ? "" : view->instance;
}

bool view_has_values(const struct view *view)
{
    list_each (node, view->tree)
        if (watched_value((*node)->value, instance_for(view, *node)))
            return true;
    return false;
}

/* "cpu3" and "cpu12" are of one kind, and "socket0/core1" is of another. */
static bool is_same_kind(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* Whether only the other core type of a hybrid CPU has the node. */
static bool is_foreign(const struct view *view, const struct node *node)
{
    const struct watched *metric = node->value;

    if (!metric || !metric->readings.count || watched_reading(metric, instance_for(view, node)))
        return false;
    return view->totals || is_same_kind(metric->readings.at[0].instance, view->instance);
}

static bool is_marked(const struct row *row)
{
    return row->value && row->threshold && *row->threshold != 0;
}

static const char *remark_on(const struct view *view, const struct node *node)
{
    const struct watched *metric = node->value;

    if (!metric || !metric->readings.count || watched_reading(metric, view->instance))
        return NULL;
    return view->totals ? "all core types" : "not counted at this scope";
}

static row_list rows_of(struct pool *pool, const struct view *view)
{
    row_list rows = {0};

    list_each (each, view->tree) {
        const struct node *node = *each;
        const char *instance = instance_for(view, node);
        struct row row = {.node = node,
                          .value = watched_value(node->value, instance),
                          .threshold = watched_value(node->threshold, instance),
                          .dutycycle = watched_value(node->dutycycle, instance),
                          .interval = watched_value(node->interval, ""),
                          .remark = remark_on(view, node)};

        if (is_foreign(view, node))
            continue;
        list_each (above, &rows)
            if (above->node == node->parent)
                row.depth = above->depth + 1;
        list_add(pool, &rows, row);
    }
    return rows;
}

static bool is_percentage(const struct node *node)
{
    return !node->units || *node->units == '%' || text_after(node->units, "percent");
}

static double shown_value(const struct row *row)
{
    return row->node->units ? *row->value : 100 * *row->value;
}

static const char *format_value(struct pool *pool, const struct row *row)
{
    if (!row->value)
        return "no value";
    if (is_percentage(row->node))
        return pool_printf(pool, "%.1f%%", shown_value(row));
    return pool_printf(pool, "%g %s", shown_value(row), row->node->units);
}

static void print_heading(struct pool *pool, const struct view *view, const row_list *rows)
{
    double interval = 0, dutycycle = INFINITY;

    list_each (row, rows) {
        if (row->value && row->interval)
            interval = MAX(interval, *row->interval);
        if (row->value && row->dutycycle)
            dutycycle = MIN(dutycycle, *row->dutycycle);
    }
    printf("Host:     %s, %s%s\n", view->sampler->host,
           !view->totals     ? ""
           : *view->instance ? "all CPUs of "
                             : "all CPUs",
           view->instance);
    printf("Time:     %s\n", sampler_format_time(pool, view->sampler->time));
    printf("Interval: %s, least duty cycle %s\n\n",
           interval > 0 ? pool_printf(pool, "%.2f s", interval) : "unknown",
           isfinite(dutycycle) ? pool_printf(pool, "%.0f%%", 100 * dutycycle) : "unknown");
}

/* A node whose parent is not shown must not seem to belong to the one above it. NULL for others. */
static const char *caption_of(struct pool *pool, const struct row *row)
{
    const struct node *node = row->node;

    if (row->depth || node->level == 1)
        return NULL;
    if (!node->parent_name)
        return pool_printf(pool, "Level %d:", node->level);
    return pool_printf(pool, "Level %d, under %s:", node->level, node->parent_name);
}

static bool has_thresholds(const row_list *rows)
{
    list_each (row, rows)
        if (row->value && row->threshold)
            return true;
    return false;
}

static void print_rows(struct pool *pool, const row_list *rows)
{
    const char *last_caption = "";
    bool judged = has_thresholds(rows);
    int width = 0;

    list_each (row, rows)
        width = MAX(width, INDENT * row->depth + (int)strlen(row->node->name));
    list_each (row, rows) {
        const char *caption = caption_of(pool, row);
        int indent = INDENT * row->depth;

        if (caption && strcmp(caption, last_caption) != 0)
            printf("%s%s\n", row == rows->at ? "" : "\n", last_caption = caption);
        printf("%*s%-*s  %8s", indent, "", width - indent, row->node->name,
               format_value(pool, row));
        if (is_marked(row))
            printf("  <== over threshold");
        else if (judged && row->value && row->node->threshold && !row->threshold)
            printf("  (threshold not measured)");
        if (row->remark)
            printf("  (%s)", row->remark);
        putchar('\n');
    }
}

static bool is_larger(const struct row *row, const struct row *other)
{
    return !other || shown_value(row) > shown_value(other);
}

static const struct row *deepest_marked(const row_list *rows)
{
    const struct row *deepest = NULL;

    list_each (row, rows) {
        int lead = deepest ? row->node->level - deepest->node->level : 0;

        if (is_marked(row) && (lead > 0 || (lead == 0 && is_larger(row, deepest))))
            deepest = row;
    }
    return deepest;
}

/* Starts at the highest level that has a value. */
static const struct row *end_of_largest_path(const row_list *rows)
{
    const struct row *end = NULL;

    list_each (row, rows) {
        int lead = end ? end->node->level - row->node->level : 0;

        if (row->value && (lead > 0 || (lead == 0 && is_larger(row, end))))
            end = row;
    }
    for (const struct row *child = end; child;) {
        end = child;
        child = NULL;
        list_each (row, rows)
            if (row->value && row->node->parent == end->node && is_larger(row, child))
                child = row;
    }
    return end;
}

/* The help has the brief description on one line, the full one, a blank line, and notes. */
static const char *description_of(struct pool *pool, const struct node *node)
{
    char *full = metadata_help(pool, node->pmid), *notes = strstr(full, "\n\n");
    const char *brief;

    if (notes)
        *notes = '\0';
    brief = strsep(&full, "\n");
    if (!full || !*full)
        return brief;
    /* Intel's full descriptions begin with the brief one. */
    if (!*brief || text_after(full, brief))
        return full;
    return pool_printf(pool, "%s%s %s", brief, text_ends(brief, ".") ? "" : ".", full);
}

static void print_wrapped(struct pool *pool, const char *text, int indent)
{
    size_t column = 0;

    while (*(text += strspn(text, BLANKS))) {
        size_t length = strcspn(text, BLANKS);

        if (column && column + 1 + length > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += (size_t)printf("%*s%s", column ? 1 : indent, "",
                                 text_sanitize(pool_slice(pool, text, length)));
        text += length;
    }
    if (column)
        putchar('\n');
}

static void explain(struct pool *pool, const struct view *view, const row_list *rows)
{
    const struct row *row = deepest_marked(rows);
    const char *lead = "The deepest node over its threshold is", *description;

    if (!row && has_thresholds(rows)) {
        printf("\nNo node is over its threshold.\n");
        return;
    }
    if (!row) {
        row = end_of_largest_path(rows);
        lead = pool_printf(pool, "%s. The path of the largest shares ends at",
                           view->sampler->archive ? "No thresholds were logged with this sample"
                                                  : "There are no thresholds for these nodes");
    }
    if (!row)
        return;
    description = description_of(pool, row->node);
    putchar('\n');
    print_wrapped(pool,
                  pool_printf(pool, "%s %s (%s)%s", lead, row->node->name, format_value(pool, row),
                              *description ? ":" : "."),
                  0);
    print_wrapped(pool, description, INDENT);
}

void view_print(const struct view *view)
{
    struct pool pool = {0};
    row_list rows = rows_of(&pool, view);

    print_heading(&pool, view, &rows);
    print_rows(&pool, &rows);
    explain(&pool, view, &rows);
    pool_free(&pool);
}
