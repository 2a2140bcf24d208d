/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_print.h"

#include <math.h>
#include <sys/param.h>

#include "common/text.h"

enum {
    INDENT = 2,
    LINE_WIDTH = 79,
    LEFT_OUT_SHOWN = 6
};

/* A node, with what the sample says of it. Each pointer to a number is NULL if it is absent. */
struct row {
    const struct node *node;
    int depth;
    const double *value, *threshold, *dutycycle, *interval;
    const char *remark;
};

typedef LIST(struct row) row_list;

/*
 * A formula can be by core though its neighbours are by CPU, and so can its threshold. A total that
 * is not split by core type is shown with each of them.
 */
static const struct reading *reading_for(const struct view *view, const struct watched *metric)
{
    const struct reading *reading = watched_reading(metric, view->instance);

    list_each (place, &view->places)
        reading = reading ?: watched_reading(metric, *place);
    return reading ?: view->totals ? watched_reading(metric, "") : NULL;
}

static const double *value_for(const struct view *view, const struct watched *metric)
{
    const struct reading *reading = reading_for(view, metric);

    return reading && reading->measured ? &reading->value : NULL;
}

bool view_reaches(const struct view *view, const struct watched *metric)
{
    return reading_for(view, metric) != NULL;
}

bool view_has_values(const struct view *view)
{
    list_each (node, view->tree)
        if (value_for(view, (*node)->value))
            return true;
    return false;
}

static bool has_any_value(const struct watched *metric)
{
    if (metric)
        list_each (reading, &metric->readings)
            if (reading->measured)
                return true;
    return false;
}

/*
 * As a node of a hybrid CPU's other core type is, though the two share their instances. One that
 * counted here and divided by zero has a duty cycle.
 */
static bool counts_only_elsewhere(const struct view *view, const struct node *node)
{
    return (view->totals || view_reaches(view, node->value)) && !value_for(view, node->value) &&
           !value_for(view, node->dutycycle) &&
           (has_any_value(node->value) || has_any_value(node->dutycycle));
}

static bool is_marked(const struct row *row)
{
    return row->value && row->threshold && *row->threshold != 0;
}

static const char *remark_on(struct pool *pool, const struct view *view, const struct node *node)
{
    const struct reading *reading = reading_for(view, node->value);

    if (!reading)
        return node->value && node->value->readings.count ? "not counted at this scope" : NULL;
    if (strcmp(reading->instance, view->instance) == 0)
        return NULL;
    return view->totals ? "all core types" : pool_printf(pool, "all of %s", reading->instance);
}

static row_list rows_of(struct pool *pool, const struct view *view, text_list *left_out)
{
    row_list rows = {0};

    list_each (each, view->tree) {
        const struct node *node = *each;
        struct row row = {.node = node,
                          .value = value_for(view, node->value),
                          .threshold = value_for(view, node->threshold),
                          .dutycycle = value_for(view, node->dutycycle),
                          .interval = watched_value(node->interval, ""),
                          .remark = remark_on(pool, view, node)};

        if (counts_only_elsewhere(view, node)) {
            list_add(pool, left_out, node->name);
            continue;
        }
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
    /* A trifle below zero would be printed as -0.0. */
    if (is_percentage(row->node))
        return pool_printf(pool, "%.1f%%", fabs(shown_value(row)) < 0.05 ? 0 : shown_value(row));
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
    printf("Time:     %s\n", client_format_time(pool, view->sampler->time));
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

/* The notes have a line for each core type that describes the metric in words of its own. */
static const char *description_on(struct pool *pool, const char *notes, const char *core_type)
{
    const char *lead = pool_printf(pool, "\nOn %s: ", core_type);
    const char *line = notes ? strstr(notes, lead) : NULL;

    return line ? pool_slice(pool, line + strlen(lead), strcspn(line + strlen(lead), "\n")) : NULL;
}

/* The help has the brief description on one line, the full one, a blank line, and notes. */
static const char *description_of(struct pool *pool, const struct view *view,
                                  const struct node *node)
{
    char *full = client_help(pool, node->pmid), *notes = strstr(full, "\n\n");
    const char *own = description_on(pool, notes, view->instance), *brief;

    list_each (place, &view->places)
        own = own ?: description_on(pool, notes, *place);
    if (own)
        return own;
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
    description = description_of(pool, view, row->node);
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
    text_list left_out = {0};
    row_list rows = rows_of(&pool, view, &left_out);

    print_heading(&pool, view, &rows);
    print_rows(&pool, &rows);
    if (left_out.count) {
        putchar('\n');
        print_wrapped(&pool,
                      pool_printf(&pool, "Not counted on %s: %s", view->instance,
                                  text_join(&pool, &left_out, ", ", LEFT_OUT_SHOWN)),
                      0);
    }
    explain(&pool, view, &rows);
    pool_free(&pool);
}
