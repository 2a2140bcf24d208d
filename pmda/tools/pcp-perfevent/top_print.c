/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_print.h"

#include <math.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"

#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[K"
#define ERASE_BELOW "\033[J"
#define ELLIPSIS "..."

enum {
    USUAL_WIDTH = 80,
    USUAL_HEIGHT = 24,
    HEADING_LINES = 4,
    VALUE_WIDTH = 8,
    GAP = 2,
    NAME_WIDTH_MIN = 24 /* a pod and its container */
};

struct page {
    struct pool pool;
    enum output_style style;
    size_t width, lines_left;
    LIST(int) column_widths; /* of those that fit */
    size_t name_width;
};

/* Whatever the locale, no character of one or two bytes is wide, and any other may be. */
static size_t width_at(const char *text)
{
    unsigned char byte = (unsigned char)*text;

    if ((byte & 0xc0) == 0x80)
        return 0;
    return byte >= 0xe0 ? 2 : 1;
}

static size_t width_of(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += width_at(text);
    return width;
}

/* How many bytes of the text fit in a width. */
static int bytes_within(const char *text, size_t width)
{
    int bytes = 0;

    for (; text[bytes] && width_at(text + bytes) <= width; bytes++)
        width -= width_at(text + bytes);
    return bytes;
}

/* Names differ at either end, so the middle goes. */
static const char *fitted_name(struct page *page, const char *name)
{
    size_t left = width_of(name), room;
    const char *tail = name;

    if (left <= page->name_width || page->name_width <= strlen(ELLIPSIS))
        return name;
    room = page->name_width - strlen(ELLIPSIS);
    for (; *tail && (left > room - room / 2 || !width_at(tail)); tail++)
        left -= width_at(tail);
    return pool_printf(&page->pool, "%.*s" ELLIPSIS "%s", bytes_within(name, room / 2), name, tail);
}

static void print_line(struct page *page, const char *line)
{
    if (!page->lines_left)
        return;
    page->lines_left--;
    /* Erasing after a line that fills the width would take its last character. */
    printf("%s%.*s\n", page->style == OUTPUT_REDRAWN ? ERASE_LINE : "",
           bytes_within(line, page->width), line);
}

/* Only what is 0 is shown as 0. */
static const char *format_value(struct pool *pool, double value)
{
    double size = fabs(value);

    if (isnan(value))
        return "-";
    if (size < 0.1)
        return pool_printf(pool, "%.2g", value);
    if (size < 1e6)
        return pool_printf(pool, "%.*f", size < 100 ? 2 : 0, value);
    for (const char *prefix = "MGTP"; *prefix; prefix++)
        if (fabs(value /= *prefix == 'M' ? 1e6 : 1e3) < 1e3)
            return pool_printf(pool, "%.2f%c", value, *prefix);
    return pool_printf(pool, "%.2g", value * 1e15);
}

static void measure_window(struct page *page)
{
    struct winsize window = {0};

    page->width = page->lines_left = SIZE_MAX;
    if (page->style == OUTPUT_PLAIN)
        return;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    page->width = window.ws_col ?: USUAL_WIDTH;
    /* The cursor needs the last line, or the window would scroll. */
    page->lines_left = (size_t)(window.ws_row ?: USUAL_HEIGHT) - 1;
}

/* The last columns give way to the names. */
static void fit_columns(struct page *page, const column_list *columns)
{
    page->name_width = page->width;
    list_each (column, columns) {
        size_t width = MAX(strlen(column->heading), strlen(column->unit));

        width = MAX(width, (size_t)VALUE_WIDTH);
        if (column > columns->at && page->name_width < width + GAP + NAME_WIDTH_MIN)
            break;
        list_add(&page->pool, &page->column_widths, (int)width);
        page->name_width -= MIN(page->name_width, width + GAP);
    }
}

static void print_cells(struct page *page, const char *const *cells, const char *name)
{
    const char *line = "";

    for (size_t i = 0; i < page->column_widths.count; i++)
        line = pool_printf(&page->pool, "%s%*s%*s", line, page->column_widths.at[i], cells[i], GAP,
                           "");
    print_line(page, pool_printf(&page->pool, "%s%s", line, fitted_name(page, name)));
}

static void print_title(struct page *page, const struct ranking *ranking, size_t shown)
{
    const struct sampler *sampler = ranking->sampler;
    const struct column *first = ranking->columns->at;
    struct pool *pool = &page->pool;
    size_t count = ranking->rows.count,
           hidden = ranking->columns->count - page->column_widths.count;

    print_line(page, pool_printf(
                         pool, "%s at %s%s", sampler->host, client_format_time(pool, sampler->time),
                         sampler->earlier_time
                             ? pool_printf(pool, ", over %.2f s",
                                           (double)(sampler->time - sampler->earlier_time) / SECOND)
                             : ""));
    print_line(
        page,
        pool_printf(pool, "%s%s by %s, %s first%s",
                    shown < count ? pool_printf(pool, "%zu of ", shown) : "",
                    text_count(pool, count, "cgroup"), first->heading,
                    ranking->lowest_first ? "lowest" : "highest",
                    hidden ? pool_printf(pool, "; no room for %zu of the columns", hidden) : ""));
}

/* A remark may be longer than the window is wide. */
static void print_remark(struct page *page, const char *remark)
{
    while (*remark && page->lines_left) {
        print_line(page, remark);
        remark += bytes_within(remark, page->width);
    }
}

void ranking_print(const struct ranking *ranking, enum output_style style)
{
    const column_list *columns = ranking->columns;
    struct page page = {.style = style};
    const char **cells = pool_alloc(&page.pool, columns->count, sizeof(*cells));
    size_t shown = MIN(ranking->rows.count, ranking->most_rows), reserved = HEADING_LINES;

    measure_window(&page);
    fit_columns(&page, columns);
    if (ranking->remark && style == OUTPUT_REDRAWN)
        reserved += strlen(ranking->remark) / page.width + 1;
    shown = MIN(shown, page.lines_left - MIN(page.lines_left, reserved));
    if (style == OUTPUT_REDRAWN)
        fputs(CURSOR_HOME, stdout);
    print_title(&page, ranking, shown);
    for (size_t i = 0; i < columns->count; i++)
        cells[i] = columns->at[i].heading;
    print_cells(&page, cells, "");
    for (size_t i = 0; i < columns->count; i++)
        cells[i] = columns->at[i].unit;
    print_cells(&page, cells, "cgroup");
    for (size_t row = 0; row < shown; row++) {
        for (size_t i = 0; i < columns->count; i++)
            cells[i] = format_value(&page.pool, ranking->rows.at[row].values[i]);
        print_cells(&page, cells, ranking->rows.at[row].name);
    }
    if (style == OUTPUT_REDRAWN) {
        print_remark(&page, ranking->remark ?: "");
        fputs(ERASE_BELOW, stdout);
    }
    pool_free(&page.pool);
}
