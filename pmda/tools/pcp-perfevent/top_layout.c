/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_layout.h"

#include <inttypes.h>
#include <math.h>
#include <pwd.h>
#include <sys/param.h>

#include "common/text.h"
#include "tools/pcp-perfevent/si_prefix.h"
#include "tools/pcp-perfevent/width.h"

#define PARTIAL " (partial)"

enum {
    VALUE_WIDTH = 8,
    GAP = 2,
    NAME_WIDTH_MIN = 24, /* a pod and its container, or a pid and its command */
    PID_WIDTH = 7,
    USER_WIDTH = 8,
    COMMAND_WIDTH = 15, /* the most that Linux keeps */
    CGROUP_WIDTH_MIN = 12
};

struct layout {
    struct pool *pool;
    const struct listing *listing;
    const struct row *rows;
    size_t row_count;
    size_t first_column, end_column; /* of those that fit */
    /* What follows the values. A width is 0 if there is no room for it. */
    bool has_pid, has_tid;
    size_t user_width, name_width, cgroup_width;
};

/* Only what is 0 is shown as 0. */
static const char *format_value(struct pool *pool, double value)
{
    double size = fabs(value);
    const char *prefix;

    if (isnan(value))
        return "-";
    if (size < 0.1 || size >= 1e18)
        return pool_printf(pool, "%.2g", value);
    if (size < 1e6)
        return pool_printf(pool, "%.*f", size < 100 ? 2 : 0, value);
    prefix = si_prefix_scale(&value, 999.995);
    return pool_printf(pool, "%.2f%s", value, prefix);
}

static size_t column_width(const struct column *column)
{
    return MAX(MAX(strlen(column->heading), strlen(column->unit)), (size_t)VALUE_WIDTH);
}

/* Takes a column and its gap from the room, if that leaves `kept`. */
static bool take(size_t *room, size_t width, size_t kept)
{
    if (*room < width + GAP + kept)
        return false;
    *room -= width + GAP;
    return true;
}

/* The values give way to the names, all but the one that decides the order. Returns the rest. */
static size_t fit_values(struct layout *layout, size_t room)
{
    const struct column *columns = layout->listing->columns.at;

    layout->first_column = layout->listing->sort_column;
    layout->end_column = layout->first_column + 1;
    room -= MIN(room, column_width(&columns[layout->first_column]) + GAP);
    while (layout->first_column &&
           take(&room, column_width(&columns[layout->first_column - 1]), NAME_WIDTH_MIN))
        layout->first_column--;
    while (layout->end_column < layout->listing->columns.count &&
           take(&room, column_width(&columns[layout->end_column]), NAME_WIDTH_MIN))
        layout->end_column++;
    return room;
}

static void fit_tasks(struct layout *layout, size_t room)
{
    size_t command = COMMAND_WIDTH;

    layout->has_tid = layout->listing->scope.kind == ROWS_THREADS;
    for (const struct row *row = layout->rows; row < layout->rows + layout->row_count; row++) {
        command = MAX(command, width_of(row->name) + (row->is_partial ? strlen(PARTIAL) : 0));
        layout->has_tid |= row->tid != 0;
    }
    room -= MIN(room, (size_t)PID_WIDTH + GAP);
    layout->has_pid =
        !layout->has_tid || (!layout->listing->scope.pid && take(&room, PID_WIDTH, command));
    if (take(&room, USER_WIDTH, command))
        layout->user_width = USER_WIDTH;
    layout->name_width = MIN(room, command);
    if (take(&room, command, CGROUP_WIDTH_MIN))
        layout->cgroup_width = room;
}

static const char *padded(struct pool *pool, const char *text, size_t width)
{
    return pool_printf(pool, "%s%*s", text, (int)(width - MIN(width, width_of(text)) + GAP), "");
}

/* The texts that follow the values in a line. */
struct tail {
    const char *pid, *tid, *user, *name, *cgroup;
};

static const char *line_of(const struct layout *layout, const char *const *cells, struct tail tail)
{
    struct pool *pool = layout->pool;
    const char *line = "";

    for (size_t i = layout->first_column; i < layout->end_column; i++)
        line = pool_printf(pool, "%s%*s%*s", line,
                           (int)column_width(&layout->listing->columns.at[i]), cells[i], GAP, "");
    if (!tail.name)
        return line;
    if (layout->has_pid)
        line = pool_printf(pool, "%s%*s%*s", line, PID_WIDTH, tail.pid, GAP, "");
    if (layout->has_tid)
        line = pool_printf(pool, "%s%*s%*s", line, PID_WIDTH, tail.tid, GAP, "");
    if (layout->user_width)
        line = pool_printf(pool, "%s%s", line, padded(pool, tail.user, layout->user_width));
    if (!layout->cgroup_width)
        return pool_printf(pool, "%s%s", line, tail.name);
    return pool_printf(pool, "%s%s%s", line, padded(pool, tail.name, layout->name_width),
                       width_fit(pool, tail.cgroup, layout->cgroup_width));
}

/* Another machine has other users. As in ps, a name that is too long gives way to the number. */
static const char *user_of(const struct layout *layout, const struct row *row)
{
    const struct invocation *invocation = &layout->listing->invocation;
    const struct passwd *user;

    if (row->uid == NO_UID)
        return "-";
    user = source_is_local(invocation) ? getpwuid((uid_t)row->uid) : NULL;
    if (user && strlen(user->pw_name) <= USER_WIDTH)
        return text_sanitize(pool_copy(layout->pool, user->pw_name));
    return pool_printf(layout->pool, "%" PRId64, row->uid);
}

static const char *id_text(struct pool *pool, int id)
{
    return id ? pool_printf(pool, "%d", id) : "-";
}

static struct tail tail_of(const struct layout *layout, const struct row *row)
{
    struct pool *pool = layout->pool;
    const char *mark = row->is_partial ? PARTIAL : "";
    size_t room = layout->name_width - MIN(layout->name_width, strlen(mark));

    return (struct tail){id_text(pool, row->pid), id_text(pool, row->tid), user_of(layout, row),
                         pool_printf(pool, "%s%s", width_fit(pool, row->name, room), mark),
                         row->cgroup_name ?: "-"};
}

static const char *when_of(struct pool *pool, const struct sampler *sampler)
{
    const char *when;

    if (!sampler->taken)
        return pool_printf(pool, "%s, measuring", sampler->host);
    if (sampler->is_period)
        return pool_printf(pool, "%s from %s to %s, over %.*f s", sampler->host,
                           client_format_time(pool, sampler->earlier_time),
                           client_format_time(pool, sampler->time),
                           sampler_seconds(sampler) < 100 ? 2 : 0, sampler_seconds(sampler));
    when = pool_printf(pool, "%s at %s", sampler->host, client_format_time(pool, sampler->time));
    if (!sampler->earlier_time)
        return when;
    return pool_printf(pool, "%s, over %.2f s", when, sampler_seconds(sampler));
}

static const char *what_of(const struct layout *layout, size_t count, size_t width)
{
    struct pool *pool = layout->pool;
    const struct listing *listing = layout->listing;
    const struct scope *scope = &listing->scope;
    size_t hidden = listing->columns.count - (layout->end_column - layout->first_column);
    const char *what = scope->kind == ROWS_PROCESSES && count != 1
                           ? pool_printf(pool, "%zu processes", count)
                           : text_count(pool, count, row_noun(scope->kind));

    if (layout->row_count < count)
        what = pool_printf(pool, "%zu of %s", layout->row_count, what);
    if (scope->pid)
        what = pool_printf(pool, "%s of process %d", what, scope->pid);
    if (scope->cgroup)
        what = pool_printf(pool, "%s in %s", what, width_fit(pool, scope->cgroup, width / 2));
    return pool_printf(pool, "%s by %s, %s first%s", what,
                       listing->columns.at[listing->sort_column].heading,
                       listing->lowest_first ? "lowest" : "highest",
                       hidden ? pool_printf(pool, "; no room for %zu of the columns", hidden) : "");
}

struct table_text layout_table(struct pool *pool, const struct ranking *ranking, size_t first_row,
                               size_t rows, size_t width)
{
    const struct listing *listing = ranking->listing;
    const column_list *columns = &listing->columns;
    const char **cells = pool_alloc(pool, columns->count, sizeof(*cells));
    struct layout layout = {pool, listing, rows ? ranking->rows.at + first_row : NULL,
                            .row_count = rows};
    bool are_cgroups = listing->scope.kind == ROWS_CGROUPS;
    struct table_text text = {.sort_width = column_width(&columns->at[listing->sort_column])};

    layout.name_width = fit_values(&layout, width);
    if (!are_cgroups)
        fit_tasks(&layout, layout.name_width);
    for (size_t i = layout.first_column; i < listing->sort_column; i++)
        text.sort_from += column_width(&columns->at[i]) + GAP;
    list_add(pool, &text.lines, when_of(pool, &listing->sampler));
    list_add(pool, &text.lines, what_of(&layout, ranking->rows.count, width));
    for (size_t i = 0; i < columns->count; i++)
        cells[i] = columns->at[i].heading;
    list_add(pool, &text.lines, line_of(&layout, cells, (struct tail){0}));
    for (size_t i = 0; i < columns->count; i++)
        cells[i] = columns->at[i].unit;
    list_add(
        pool, &text.lines,
        line_of(&layout, cells,
                (struct tail){"pid", "tid", "user", are_cgroups ? "cgroup" : "command", "cgroup"}));
    for (size_t n = 0; n < rows + ranking->sums.count; n++) {
        const struct row *row = n < rows ? &layout.rows[n] : &ranking->sums.at[n - rows];

        for (size_t i = 0; i < columns->count; i++)
            cells[i] = format_value(pool, row->values[i]);
        list_add(pool, &text.lines, line_of(&layout, cells, tail_of(&layout, row)));
    }
    list_each (line, &text.lines)
        *line = pool_slice(pool, *line, (size_t)width_bytes_within(*line, width));
    return text;
}

text_list layout_notes(struct pool *pool, const text_list *notes, size_t width)
{
    text_list lines = {0};

    list_each (note, notes) {
        for (const char *rest = *note; *rest;) {
            /* Any character fits in two columns, so this always advances. */
            size_t bytes = (size_t)width_bytes_within(rest, MAX(width, 2U));
            const char *blank = rest[bytes] ? memrchr(rest, ' ', bytes + 1) : NULL;

            list_add(pool, &lines, pool_slice(pool, rest, blank ? (size_t)(blank - rest) : bytes));
            rest = blank ? blank + 1 : rest + bytes;
        }
    }
    return lines;
}
