/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/saved_totals.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/value.h"
#include "common/file.h"
#include "common/text.h"

#define HEADER "perfevent-totals 1 "

enum {
    FILE_SIZE_MAX = 1 << 30,
    /* The file is written anew once appending has doubled it, and added this much more. */
    GROWTH_MAX = 1 << 20
};

/* The numbers that begin a row's line. Times since the epoch are in milliseconds. */
enum field {
    ID,
    FINISHED_AT,
    START_TIME,
    END_TIME,
    WORK,
    LOST,
    WORK_MINUS_USAGE,
    COVERAGE_IS_UNKNOWN,
    FIELDS
};

/* A cgroup's id and the monotonic clock mean nothing after a reboot. */
static const char *header_line(struct pool *pool)
{
    return pool_printf(pool, HEADER "%s",
                       sysfs_read(pool, "/proc/sys/kernel/random/boot_id") ?: "");
}

static bool is_saved(const struct carried_series *carried, const struct cgroup_rows *table)
{
    return carried->series && carried->rows == &table->rows;
}

static void write_total(FILE *stream, const struct series *series, const struct row *row)
{
    struct row_total total = row_sum_total(series->row_sum, row, row->sections);
    double highest = row_sum_carried(series->row_sum, row->slot)->highest;

    if (!total.is_served || (row->finished_at && !total.has_count)) {
        fputs(" -", stream);
        return;
    }
    if (series->measure == MEASURE_REAL)
        fprintf(stream, " %.17g", fmax(total.amount.real, highest));
    else
        fprintf(stream, " %" PRIu64, total.amount.whole);
    fprintf(stream, " %" PRIu64 " %" PRIu64, (uint64_t)fmax(total.enabled_ns, 0),
            (uint64_t)fmax(total.running_ns, 0));
}

static void write_row(FILE *stream, const struct cgroup_rows *table,
                      const struct row_carryover *carryover, const struct cgroup_row *row)
{
    const uint64_t fields[FIELDS] = {[ID] = row->id,
                                     [FINISHED_AT] = row->row.finished_at,
                                     [START_TIME] = (uint64_t)llround(1e3 * row->row.start_time),
                                     [END_TIME] = (uint64_t)llround(1e3 * row->row.end_time),
                                     [WORK] = row->row.work_ns,
                                     [LOST] = row->row.lost_ns,
                                     [WORK_MINUS_USAGE] = (uint64_t)row->work_minus_usage_ns,
                                     [COVERAGE_IS_UNKNOWN] = row->row.is_coverage_unknown};

    fputs("row", stream);
    for (size_t i = 0; i < FIELDS; i++)
        fprintf(stream, " %" PRIu64, fields[i]);
    list_each (carried, &carryover->series)
        if (is_saved(*carried, table))
            write_total(stream, (*carried)->series, &row->row);
    fprintf(stream, " %s\n", row->row.name);
    if (row->row.alias)
        fprintf(stream, "name %s\n", row_known_name(&row->row));
    if (row->row.earlier)
        list_each (run, row->row.earlier)
            fprintf(stream, "earlier %" PRIu64 " %" PRIu64 " %" PRIu64 " %.3f %.3f %g%s\n",
                    run->number, run->work_ns, run->lost_ns, run->start_time, run->end_time,
                    run->coverage, run->totals);
}

static void write_header(FILE *stream, const struct cgroup_rows *table,
                         const struct row_carryover *carryover)
{
    struct pool scratch = {0};

    fprintf(stream, "%s\n", header_line(&scratch));
    list_each (carried, &carryover->series)
        if (is_saved(*carried, table))
            fprintf(stream, "total %s\n", (*carried)->name);
    pool_free(&scratch);
}

static void write_removed(FILE *stream, const struct rows *rows)
{
    const struct row *row;

    TAILQ_FOREACH_REVERSE (row, &rows->removed, removed_rows, removed_link) {
        if (row->changed_in != rows->changes)
            break;
        fprintf(stream, "gone %s\n", row->name);
    }
}

/* Returns an errno, or 0. */
static int write_to(struct saved_totals *file, const char *path, bool is_whole,
                    const struct cgroup_rows *table, const struct row_carryover *carryover)
{
    int fd = open(path,
                  O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC |
                      (is_whole ? O_CREAT | O_EXCL : 0),
                  0600);
    FILE *stream = fd < 0 ? NULL : memory_checked(fdopen(fd, "a"));
    int error = 0;

    if (!stream)
        return errno;
    if (is_whole)
        write_header(stream, table, carryover);
    else
        write_removed(stream, &table->rows);
    rows_each (const struct cgroup_row, row, &table->rows)
        if ((is_whole || row->row.changed_in == table->rows.changes) &&
            (row->row.is_counted || row->row.work_ns))
            write_row(stream, table, carryover, row);
    if (fflush(stream) != 0 || ferror(stream))
        error = errno ?: EIO;
    file->size = ftell(stream);
    if (fclose(stream) != 0 && !error)
        error = errno;
    return error;
}

static int write_whole(struct saved_totals *file, const struct cgroup_rows *table,
                       const struct row_carryover *carryover)
{
    struct pool scratch = {0};
    const char *temporary = pool_printf(&scratch, "%s.new", file->path);
    int error;

    unlink(temporary);
    error = write_to(file, temporary, true, table, carryover);
    if (!error && rename(temporary, file->path) < 0)
        error = errno;
    if (error)
        unlink(temporary);
    file->size_when_written = error ? 0 : file->size;
    pool_free(&scratch);
    return error;
}

void saved_totals_save(struct saved_totals *file, struct cgroup_rows *table,
                       const struct row_carryover *carryover)
{
    bool appends = file->size_when_written && file->size < 2 * file->size_when_written + GROWTH_MAX;

    file->error = 0;
    if (!appends || write_to(file, file->path, false, table, carryover))
        file->error = write_whole(file, table, carryover);
    table->rows.changes++;
}

struct saved_row {
    const char *path;
    uint64_t fields[FIELDS];
    struct carried_total *totals;
    char *name;           /* or NULL */
    LIST(char *) earlier; /* the rest of each such line */
    bool is_gone;
};

struct loader {
    struct pool pool;
    text_list names; /* of the totals */
    LIST(struct saved_row *) rows;
    struct table by_path;
    struct saved_row *last; /* NULL if its line was unsound */
};

static bool take_number(char **line, uint64_t *number)
{
    return *line && text_to_number(strsep(line, " "), number);
}

static bool take_total(char **line, struct carried_total *total)
{
    const char *amount = *line ? strsep(line, " ") : "";
    uint64_t enabled_ns, running_ns;
    bool is_whole = text_to_number(amount, &total->amount.whole);

    if (strcmp(amount, "-") == 0) {
        total->is_suspended = true;
        return true;
    }
    if (!text_to_real(amount, &total->amount.real) || !take_number(line, &enabled_ns) ||
        !take_number(line, &running_ns))
        return false;
    total->amount = amount_in_both_forms(total->amount, 0, is_whole ? MEASURE_WHOLE : MEASURE_REAL);
    total->enabled_ns = (double)enabled_ns;
    total->running_ns = (double)running_ns;
    return true;
}

/* A later line for a path takes the place of an earlier one. */
static void read_row(struct loader *loader, char *line)
{
    struct saved_row row = {
        .totals = pool_alloc(&loader->pool, loader->names.count, sizeof(*row.totals))};
    struct saved_row *kept;
    bool is_sound = true;

    loader->last = NULL;
    for (size_t i = 0; i < FIELDS; i++)
        is_sound &= take_number(&line, &row.fields[i]);
    for (size_t i = 0; i < loader->names.count; i++)
        is_sound &= take_total(&line, &row.totals[i]);
    if (!is_sound || !line || *line != '/' || row.fields[LOST] > row.fields[WORK])
        return;
    row.path = line;
    if (!(kept = table_get_text(&loader->by_path, line))) {
        kept = pool_new(&loader->pool, struct saved_row);
        table_put_text(&loader->pool, &loader->by_path, line, kept);
        list_add(&loader->pool, &loader->rows, kept);
    }
    *kept = row;
    loader->last = kept;
}

/* A crash can leave a last line without its newline, which is ignored. */
static void read_lines(struct loader *loader, char *rest)
{
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n")) {
        const char *kind = strsep(&line, " ");
        struct saved_row *row;

        if (line && strcmp(kind, "total") == 0 && !loader->rows.count)
            list_add(&loader->pool, &loader->names, line);
        else if (strcmp(kind, "row") == 0)
            read_row(loader, line);
        else if (strcmp(kind, "earlier") == 0 && loader->last)
            list_add(&loader->pool, &loader->last->earlier, line);
        else if (strcmp(kind, "name") == 0 && loader->last)
            loader->last->name = line;
        else if (line && strcmp(kind, "gone") == 0 &&
                 (row = table_get_text(&loader->by_path, line)))
            row->is_gone = true;
    }
}

/* Finished rows come first, so that none takes a running one's place even for a moment. */
static int by_end(const void *a, const void *b)
{
    const uint64_t *left = (*(struct saved_row *const *)a)->fields;
    const uint64_t *right = (*(struct saved_row *const *)b)->fields;

    return THREE_WAY(left[FINISHED_AT] ?: NEVER, right[FINISHED_AT] ?: NEVER)
               ?: THREE_WAY(left[ID], right[ID]);
}

static void restore_earlier_run(struct row *row, char *line)
{
    struct earlier_run earlier = {0};

    if (!take_number(&line, &earlier.number) || !take_number(&line, &earlier.work_ns) ||
        !take_number(&line, &earlier.lost_ns) || !line || earlier.work_ns > row->work_ns ||
        earlier.lost_ns > row->lost_ns)
        return;
    earlier.start_time = strtod(line, &line);
    earlier.end_time = strtod(line, &line);
    earlier.coverage = strtod(line, &line);
    earlier.totals = memory_checked(strdup(line));
    *row_add_earlier_run(row) = earlier;
}

static void restore(struct cgroup_rows *table, struct carried_series *const *series, size_t count,
                    const struct saved_row *saved)
{
    const uint64_t *fields = saved->fields;
    struct cgroup_row *row =
        cgroup_rows_restore(table, saved->path, fields[ID], fields[FINISHED_AT]);

    if (!row)
        return;
    row->row.start_time = (double)fields[START_TIME] / 1e3;
    row->row.end_time = (double)fields[END_TIME] / 1e3;
    row->row.work_ns = fields[WORK];
    row->row.lost_ns = fields[LOST];
    row->row.is_coverage_unknown = fields[COVERAGE_IS_UNKNOWN];
    row->work_minus_usage_ns = (int64_t)fields[WORK_MINUS_USAGE];
    list_each (line, &saved->earlier)
        restore_earlier_run(&row->row, *line);
    if (saved->name)
        row_set_known_name(&row->row, text_sanitize(saved->name));
    for (size_t i = 0; i < count; i++) {
        *carried_total_at(&series[i]->totals, row->row.slot) = saved->totals[i];
        row->row.has_totals |= saved->totals[i].running_ns > 0;
    }
}

void saved_totals_load(const struct saved_totals *file, struct cgroup_rows *table,
                       struct row_carryover *carryover)
{
    struct loader loader = {0};
    struct carried_series **series;
    char *text;

    if (file_read(&loader.pool, file->path, O_NOFOLLOW, FILE_SIZE_MAX, &text) > 0 &&
        strcmp(strsep(&text, "\n"), header_line(&loader.pool)) == 0 && text)
        read_lines(&loader, text);
    series = pool_alloc(&loader.pool, loader.names.count, sizeof(*series));
    for (size_t i = 0; i < loader.names.count; i++)
        series[i] = row_carryover_series(carryover, &table->rows, loader.names.at[i]);
    list_sort(&loader.rows, by_end);
    list_each (row, &loader.rows)
        if (!(*row)->is_gone)
            restore(table, series, loader.names.count, *row);
    pool_free(&loader.pool);
}
