/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_browser.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/top_layout.h"
#include "tools/pcp-perfevent/top_screen.h"
#include "tools/pcp-perfevent/width.h"

/* A listing on the screen. Those that it was opened from wait in the callers of run(). */
struct browser {
    struct listing *listing;
    bool has_parent;
    size_t most_rows;
    struct pool pool; /* of the ranking and the picture */
    struct ranking ranking;
    size_t first_row, page_rows; /* that the window shows, and has room for */
    size_t selected;
    /* Whether the selection stays on its row as the order changes. If not, it stays at the top. */
    bool follows_id;
    int selected_id;
    const char *message; /* why the last key did nothing, or NULL */
};

static bool run(struct browser *browser);

static size_t row_count(const struct browser *browser)
{
    return MIN(browser->ranking.rows.count, browser->most_rows);
}

static void rank(struct browser *browser)
{
    pool_free(&browser->pool);
    browser->ranking = ranking_make(&browser->pool, browser->listing);
    for (size_t i = 0; i < row_count(browser) && browser->follows_id; i++)
        if (browser->ranking.rows.at[i].id == browser->selected_id)
            browser->selected = i;
    if (browser->selected >= row_count(browser))
        browser->selected = row_count(browser) ? row_count(browser) - 1 : 0;
}

/* A narrow window loses the last keys. */
static const char *help_line(struct browser *browser, size_t width)
{
    const struct listing *listing = browser->listing;
    enum row_kind kind = listing->scope.kind;
    const char *const items[] = {"q quit",
                                 kind == ROWS_CGROUPS     ? "Enter processes"
                                 : kind == ROWS_PROCESSES ? "Enter threads"
                                                          : NULL,
                                 browser->has_parent ? "Esc back" : NULL,
                                 "< > sort",
                                 listing->sampler.archive ? "[ ] time" : NULL,
                                 "r reverse",
                                 kind == ROWS_CGROUPS ? "p all processes" : NULL,
                                 "w paths"};
    const char *line = "";

    for (size_t i = 0; i < COUNT_OF(items); i++) {
        const char *longer =
            items[i] ? pool_printf(&browser->pool, "%s%s%s", line, i ? "  " : "", items[i]) : line;

        if (strlen(longer) > width)
            break;
        line = longer;
    }
    return line;
}

static void scroll_to_selection(struct browser *browser)
{
    size_t last_page = row_count(browser) - MIN(row_count(browser), browser->page_rows);

    if (browser->selected >= browser->first_row + browser->page_rows)
        browser->first_row = browser->selected + 1 - browser->page_rows;
    browser->first_row = MIN(browser->first_row, MIN(browser->selected, last_page));
}

static enum look look_of(const struct browser *browser, size_t row)
{
    if (row == browser->selected)
        return LOOK_REVERSED;
    return browser->ranking.rows.at[row].has_ended ? LOOK_DIM : LOOK_PLAIN;
}

static void draw(struct browser *browser)
{
    struct pool *pool = &browser->pool;
    size_t height, width, above_help, rows, sums;
    text_list notes;
    struct table_text text;

    screen_clear(&height, &width);
    if (browser->message)
        list_add(pool, &browser->ranking.notes, browser->message);
    notes = layout_notes(pool, &browser->ranking.notes, width);
    above_help = height - MIN(height, (size_t)HEADING_LINES + 1);
    notes.count = MIN(notes.count, above_help);
    /* The sums give way if no row would be left. */
    sums = above_help > notes.count + browser->ranking.sums.count ? browser->ranking.sums.count : 0;
    browser->page_rows = above_help - notes.count - sums;
    scroll_to_selection(browser);
    rows = MIN(row_count(browser) - browser->first_row, browser->page_rows);
    text = layout_table(pool, &browser->ranking, browser->first_row, rows, width);
    for (size_t i = 0; i < HEADING_LINES; i++)
        screen_put(i, text.lines.at[i], i < TITLE_LINES ? LOOK_PLAIN : LOOK_BOLD);
    screen_highlight(TITLE_LINES, text.sort_from, text.sort_width);
    for (size_t i = 0; i < rows; i++)
        screen_put(HEADING_LINES + i, text.lines.at[HEADING_LINES + i],
                   look_of(browser, browser->first_row + i));
    for (size_t i = HEADING_LINES + rows; i < HEADING_LINES + rows + sums; i++)
        screen_put(i, text.lines.at[i], LOOK_BOLD);
    for (size_t i = 0; i < notes.count; i++)
        screen_put(HEADING_LINES + browser->page_rows + sums + i, notes.at[i], LOOK_BOLD);
    if (height > HEADING_LINES)
        screen_put(height - 1, help_line(browser, width), LOOK_REVERSED);
}

static void select_row(struct browser *browser, size_t row)
{
    if (!row_count(browser))
        return;
    browser->selected = MIN(row, row_count(browser) - 1);
    browser->selected_id = browser->ranking.rows.at[browser->selected].id;
    browser->follows_id = true;
}

static void select_top(struct browser *browser)
{
    browser->selected = 0;
    browser->follows_id = false;
}

/* Shows another listing until the user comes back from it. False if the user quits instead. */
static bool descend(struct browser *browser, struct scope scope)
{
    struct sampler *sampler = &browser->listing->sampler;
    struct listing listing;
    bool goes_on = true;

    browser->message =
        listing_open(&listing, &browser->listing->invocation, scope, browser->listing);
    if (!browser->message && sampler->archive && !sampler_align(&listing.sampler, sampler))
        browser->message = "the archive has no counts by process this late";
    if (!browser->message) {
        goes_on = run(&(struct browser){&listing, true, .most_rows = browser->most_rows});
        if (sampler->archive)
            sampler_align(sampler, &listing.sampler);
    }
    listing_close(&listing);
    sampler_use(sampler);
    return goes_on;
}

static bool open_selection(struct browser *browser)
{
    enum row_kind kind = browser->listing->scope.kind;
    const struct row *row;

    if (!row_count(browser) || kind == ROWS_THREADS)
        return true;
    select_row(browser, browser->selected);
    row = &browser->ranking.rows.at[browser->selected];
    if (kind == ROWS_CGROUPS)
        return descend(browser, (struct scope){ROWS_PROCESSES, .cgroup = row->path});
    if (row->pid)
        return descend(browser, (struct scope){ROWS_THREADS, .pid = row->pid});
    browser->message = "that row is a sum of processes, and has no threads";
    return true;
}

static void change_order(struct browser *browser, enum key key)
{
    struct listing *listing = browser->listing;
    size_t count = listing->columns.count;

    if (key == REVERSE)
        listing->lowest_first = !listing->lowest_first;
    else
        listing->sort_column = (listing->sort_column + (key == SORT_RIGHT ? 1 : count - 1)) % count;
    select_top(browser);
}

/* False if the user has quit. */
static bool obey(struct browser *browser, enum key key)
{
    struct listing *listing = browser->listing;
    size_t step = key == PAGE_UP || key == PAGE_DOWN ? browser->page_rows : 1;

    switch (key) {
    case QUIT:
        return false;
    case OPEN:
        return open_selection(browser);
    case ALL_PROCESSES:
        return listing->scope.kind != ROWS_CGROUPS ||
               descend(browser, (struct scope){.kind = ROWS_PROCESSES});
    case UP:
    case PAGE_UP:
        select_row(browser, browser->selected - MIN(browser->selected, step));
        break;
    case DOWN:
    case PAGE_DOWN:
        select_row(browser, browser->selected + step);
        break;
    case FIRST:
        select_top(browser);
        break;
    case LAST:
        select_row(browser, SIZE_MAX);
        break;
    case SORT_LEFT:
    case SORT_RIGHT:
    case REVERSE:
        change_order(browser, key);
        break;
    case WHOLE_PATHS:
        listing->invocation.whole_paths = !listing->invocation.whole_paths;
        break;
    case EARLIER:
    case LATER:
        if (listing->sampler.archive && !sampler_step(&listing->sampler, key == LATER))
            browser->message = "the archive has no more samples that way";
        break;
    case BACK:
    case NO_KEY:
        break;
    }
    return true;
}

/* Returns true to go back to the parent, and false to quit. */
static bool run(struct browser *browser)
{
    struct sampler *sampler = &browser->listing->sampler;
    bool goes_on = true;

    sampler->wanted = INT_MAX;
    for (enum key key = NO_KEY; goes_on && !(key == BACK && browser->has_parent);) {
        uint64_t due = sampler->archive ? NEVER : sampler_due(sampler);

        if (clock_now() >= due) {
            listing_next(browser->listing);
            due = sampler_due(sampler);
        }
        rank(browser);
        draw(browser);
        key = screen_await_key(due);
        if (key != NO_KEY)
            browser->message = NULL;
        goes_on = obey(browser, key);
    }
    pool_free(&browser->pool);
    return goes_on;
}

void browse(struct listing *listing, size_t most_rows)
{
    run(&(struct browser){listing, .most_rows = most_rows});
}
