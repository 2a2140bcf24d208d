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

static const char *format_value(struct pool *pool, const struct node *node)
{
    double value = node_shown_value(node);

    if (isnan(value))
        return "no value";
    /* A trifle below zero would be printed as -0.0. */
    if (node_is_percentage(node))
        return pool_printf(pool, "%.1f%%", fabs(value) < 0.05 ? 0 : value);
    return pool_printf(pool, "%g %s", value, node->units);
}

static void print_heading(struct pool *pool, const struct measurement *measurement,
                          const struct view *view)
{
    double dutycycle = NAN;

    list_each (node, &view->nodes)
        if (!isnan((*node)->value))
            dutycycle = fmin(dutycycle, (*node)->dutycycle);
    printf("Host:     %s, %s\nTime:     ", measurement->host, view->subject.title);
    if (measurement->start)
        printf("%s to ", client_format_time(pool, measurement->start));
    printf("%s\nInterval: %s, least duty cycle %s\n\n", client_format_time(pool, measurement->end),
           view->seconds > 0 ? pool_printf(pool, "%.2f s", view->seconds) : "unknown",
           isnan(dutycycle) ? "unknown" : format_percentage(pool, dutycycle));
}

/* A node whose parent is not shown must not seem to belong to the one above it. NULL for others. */
static const char *caption_of(struct pool *pool, const struct node *node)
{
    if (node->depth || node->level == 1)
        return NULL;
    if (!node->parent_name)
        return pool_printf(pool, "Level %d:", node->level);
    return pool_printf(pool, "Level %d, under %s:", node->level, node->parent_name);
}

static const char *mark_of(const struct view *view, const struct node *node)
{
    if (node_is_mismeasured(node))
        return "  (mismeasured)";
    if (node->is_over == 1)
        return "  <== over threshold";
    if (node->threshold && isnan(node->is_over) && !isnan(node->value) && view_has_thresholds(view))
        return "  (threshold not measured)";
    return "";
}

static void print_nodes(struct pool *pool, const struct view *view)
{
    const char *last_caption = "";
    int width = 0;

    list_each (node, &view->nodes)
        width = MAX(width, INDENT * (*node)->depth + (int)strlen((*node)->name));
    list_each (each, &view->nodes) {
        const struct node *node = *each;
        const char *caption = caption_of(pool, node);
        int indent = INDENT * node->depth;

        if (caption && strcmp(caption, last_caption) != 0)
            printf("%s%s\n", each == view->nodes.at ? "" : "\n", last_caption = caption);
        printf("%*s%-*s  %8s%s", indent, "", width - indent, node->name, format_value(pool, node),
               mark_of(view, node));
        if (node->remark)
            printf("  (%s)", node->remark);
        putchar('\n');
    }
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

static void print_paragraph(struct pool *pool, const char *text)
{
    putchar('\n');
    print_wrapped(pool, text, 0);
}

static void print_caveats(struct pool *pool, const struct view *view)
{
    bool has_mismeasured = false;

    list_each (node, &view->nodes)
        has_mismeasured |= node_is_mismeasured(*node);
    if (view->left_out.count)
        print_paragraph(pool, pool_printf(pool, "Not counted here: %s",
                                          text_join(pool, &view->left_out, ", ", LEFT_OUT_SHOWN)));
    if (view->method == METHOD_PARTIAL)
        print_paragraph(pool, "Some of the work was not counted.");
    if (view->method >= METHOD_MEAN)
        print_paragraph(pool, "Some shares are the means of their samples, since their counters "
                              "were not logged. An idle minute then weighs as much as a busy one.");
    if (has_mismeasured)
        print_paragraph(pool, "A mismeasured share is impossible, and nothing is drawn from it. "
                              "Events that take turns on the counters cause that, and so do "
                              "formulas that estimate a cost.");
}

static const char *why_no_bottleneck(const struct view *view)
{
    if (view->verdict == VERDICT_MISMEASURED)
        return "There is no verdict, since level 1 is mismeasured. Try a longer time, or count "
               "fewer events.";
    if (!view_has_thresholds(view))
        return "There is no verdict, since no loss was measured.";
    list_each (node, &view->nodes)
        if ((*node)->is_over == 1)
            return "No node at the top of the tree is over its threshold.";
    return "No node is over its threshold.";
}

static void print_verdict(struct pool *pool, const struct view *view)
{
    static const char *const leads[] = {
        [VERDICT_BOTTLENECK] = "Bottleneck:",
        [VERDICT_LARGEST_LOSS] = "There are no thresholds. The largest loss:",
        [VERDICT_RETIRING] = "No loss is over its threshold, but the work itself is:"};
    node_list path = view_path(pool, view);
    text_list steps = {0};

    if (!view->bottleneck) {
        print_paragraph(pool, why_no_bottleneck(view));
        return;
    }
    list_each (node, &path)
        list_add(pool, &steps,
                 pool_printf(pool, "%s (%s)", (*node)->name, format_value(pool, *node)));
    print_paragraph(pool, pool_printf(pool, "%s %s", leads[view->verdict],
                                      text_join(pool, &steps, " > ", SIZE_MAX)));
    print_wrapped(pool, view->bottleneck->description, INDENT);
    printf("\nTo find the code:\n%*s%s\n", INDENT, "", view->record);
}

void measurement_print(const struct measurement *measurement)
{
    struct pool pool = {0};

    list_each (view, &measurement->views) {
        if (view > measurement->views.at)
            putchar('\n');
        print_heading(&pool, measurement, view);
        print_nodes(&pool, view);
        print_caveats(&pool, view);
        print_verdict(&pool, view);
    }
    pool_free(&pool);
}
