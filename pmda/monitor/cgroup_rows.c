/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/cgroup_rows.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/hash.h"
#include "machine/cgroup_match.h"

#define UNMEASURED_READ_GAP_NS SECOND

#define each_section(index, set)                                                                   \
    for (unsigned(index) = 0; (index) < CGROUP_SECTIONS_MAX && (set) >> (index); (index)++)        \
        if ((set) >> (index)&1)

void cgroup_rows_init(struct cgroup_rows *table)
{
    static const cgroup_section_list none = {0};

    *table = (struct cgroup_rows){.sections = &none};
    rows_init(&table->rows);
    TAILQ_INIT(&table->waiting);
    TAILQ_INIT(&table->finished);
}

void cgroup_rows_free(struct cgroup_rows *table)
{
    rows_free(&table->rows);
    pool_free(&table->hierarchy.pool);
}

static void update_served(struct cgroup_rows *table, struct cgroup_row *row)
{
    rows_serve(&table->rows, &row->row,
               row->stage == CGROUP_FINISHED ||
                   (row->stage == CGROUP_ADMITTED && row->row.is_counted));
}

static void enter_stage(struct cgroup_rows *table, struct cgroup_row *row, enum cgroup_stage stage)
{
    row->stage = stage;
    each_section (section, row->row.sections)
        table->by_section[section].rows[stage]++;
    if (stage == CGROUP_FINISHED) {
        TAILQ_INSERT_TAIL(&table->finished, row, link);
        table->finished_count++;
    } else if (stage == CGROUP_WAITING) {
        TAILQ_INSERT_TAIL(&table->waiting, row, link);
        table->waiting_count++;
    }
    table->revision++;
    update_served(table, row);
}

static void leave_stage(struct cgroup_rows *table, struct cgroup_row *row)
{
    each_section (section, row->row.sections)
        table->by_section[section].rows[row->stage]--;
    if (row->stage == CGROUP_FINISHED) {
        TAILQ_REMOVE(&table->finished, row, link);
        table->finished_count--;
    } else if (row->stage == CGROUP_WAITING) {
        TAILQ_REMOVE(&table->waiting, row, link);
        table->waiting_count--;
    }
}

static bool has_room(const struct section_rows *section)
{
    return section->rows[CGROUP_ADMITTED] < section->limit;
}

/* Room in any one of its sections will do. */
static enum cgroup_stage stage_while_running(const struct cgroup_rows *table,
                                             const struct cgroup_row *row)
{
    each_section (section, row->row.sections)
        if (has_room(&table->by_section[section]))
            return CGROUP_ADMITTED;
    return CGROUP_WAITING;
}

static uint64_t linger_ns(const struct cgroup_rows *table, const struct cgroup_row *row)
{
    uint64_t longest = 0;

    each_section (section, row->row.sections)
        longest = MAX(longest, table->sections->at[section]->linger_s * SECOND);
    return longest;
}

/* The caller must have called leave_stage(). */
static void remove_row(struct cgroup_rows *table, struct cgroup_row *row)
{
    table_remove(&table->by_path, row->row.name, strlen(row->row.name));
    if (row->row.has_totals)
        row_withhold_id(&row->row);
    rows_remove(&table->rows, &row->row);
}

static void remove_finished(struct cgroup_rows *table, struct cgroup_row *row)
{
    leave_stage(table, row);
    remove_row(table, row);
}

/* The admitted come first, so that a reload takes no cgroup's place for a newer one. */
static int by_admission_order(const void *a, const void *b)
{
    const struct cgroup_row *left = *(struct cgroup_row *const *)a;
    const struct cgroup_row *right = *(struct cgroup_row *const *)b;

    return THREE_WAY(left->stage == CGROUP_WAITING, right->stage == CGROUP_WAITING)
               ?: THREE_WAY(left->row.finished_at, right->row.finished_at)
               ?: THREE_WAY(left->id, right->id);
}

void cgroup_rows_configure(struct cgroup_rows *table, const cgroup_section_list *sections,
                           size_t default_limit)
{
    LIST(struct cgroup_row *) all = {0};
    struct pool scratch = {0};

    rows_each (struct cgroup_row, row, &table->rows) {
        leave_stage(table, row);
        list_add(&scratch, &all, row);
    }
    table->sections = sections;
    table->limit = 0;
    for (size_t i = 0; i < sections->count; i++) {
        uint64_t most = sections->at[i]->max_cgroups;

        table->by_section[i].limit = most == DEFAULT_LIMIT ? default_limit : (size_t)most;
        table->limit += table->by_section[i].limit;
    }
    list_sort(&all, by_admission_order);
    list_each (each, &all) {
        struct cgroup_row *row = *each;

        row->row.sections = cgroup_match_path(sections, row->row.name);
        if (!row->row.sections) {
            remove_row(table, row);
        } else if (row->stage == CGROUP_FINISHED) {
            row->expires_at = row->row.finished_at + linger_ns(table, row);
            enter_stage(table, row, CGROUP_FINISHED);
        } else {
            enter_stage(table, row, stage_while_running(table, row));
        }
    }
    pool_free(&scratch);
}

static void need_usage(struct cgroup_rows *table, struct cgroup_row *row)
{
    if (!row->needs_usage)
        list_add(&table->rows.pool, &table->needing_usage, row_handle(&row->row));
    row->needs_usage = true;
}

static struct cgroup_row *add_row(struct cgroup_rows *table, const char *path)
{
    section_set sections = cgroup_match_path(table->sections, path);
    struct cgroup_row *row;

    if (!sections)
        return NULL;
    row = (struct cgroup_row *)rows_add(&table->rows, sizeof(*row), path, hash_text(path),
                                        (int)(hash_text(path) % INT_MAX), 1);
    row->row.sections = row->row.earlier_sections = sections;
    table_put_text(&table->rows.pool, &table->by_path, row->row.name, row);
    return row;
}

/* Only the cgroup's cpu.stat could say how much, and that goes when the cgroup does. */
static bool may_lack_work(const struct cgroup_row *row)
{
    return !row->row.is_counted || row->is_unmeasured || row->needs_usage;
}

/* The totals of a path go on from those of the last cgroup that had it. */
static void take_over_path(struct cgroup_rows *table, struct cgroup_row *row)
{
    leave_stage(table, row);
    if (may_lack_work(row))
        row->row.is_coverage_unknown = true;
    if (!row->row.finished_at)
        rows_finish(&table->rows, &row->row, clock_now());
}

/* For a cgroup that turns out to exist: the first scan after a restart had not found it. */
static bool was_wrongly_finished(const struct cgroup_row *row)
{
    return row->stage == CGROUP_FINISHED && row->is_unconfirmed;
}

struct cgroup_row *cgroup_rows_add(struct cgroup_rows *table, const char *path, uint64_t id,
                                   uint64_t born_at)
{
    struct cgroup_row *row = cgroup_rows_at(table, path);

    /* The kernel's ids only grow. A scan and a notice can tell of two cgroups in either order. */
    if (row && id < row->id)
        return NULL;
    if (row && id == row->id && !was_wrongly_finished(row)) {
        row->is_unconfirmed = false;
        return row;
    }
    if (row)
        take_over_path(table, row);
    else
        row = add_row(table, path);
    if (!row)
        return NULL;
    if (id != row->id && row->row.finished_at && table->rows.note_earlier_runs)
        table->rows.note_earlier_runs(&table->rows, &row->row, row->id);
    if (id != row->id)
        row->work_minus_usage_ns = (int64_t)row->row.work_ns;
    row->id = id;
    row->row.is_counted = true;
    row->is_unmeasured = table->is_unmeasured;
    row->is_unconfirmed = row->is_nameless = false;
    row->added_at = clock_now();
    rows_begin(&table->rows, &row->row, born_at);
    if (!born_at)
        need_usage(table, row);
    enter_stage(table, row, stage_while_running(table, row));
    return row;
}

/* Without a fetch, rows still go when others finish, so that a first fetch gets no stale ones. */
static void make_room_for_finished(struct cgroup_rows *table)
{
    size_t most = MIN(FINISHED_PER_RUNNING * table->limit, FINISHED_MAX);
    uint64_t now = clock_now();

    for (struct cgroup_row *oldest; (oldest = TAILQ_FIRST(&table->finished));) {
        if (oldest->expires_at > now && table->finished_count < most)
            break;
        if (oldest->expires_at > now)
            table->dropped++;
        remove_finished(table, oldest);
    }
}

void cgroup_rows_finish(struct cgroup_rows *table, struct cgroup_row *row, uint64_t at)
{
    if (row->stage == CGROUP_FINISHED) {
        rows_finish(&table->rows, &row->row, at);
        return;
    }
    leave_stage(table, row);
    if (!row->row.is_counted && !row->row.has_totals) {
        table->dropped++;
        table->revision++;
        remove_row(table, row);
        return;
    }
    if (may_lack_work(row))
        row->row.is_coverage_unknown = true;
    row->is_unmeasured = row->needs_usage = false;
    row->row.is_counted = true;
    rows_finish(&table->rows, &row->row, at);
    row->expires_at = at + linger_ns(table, row);
    make_room_for_finished(table);
    enter_stage(table, row, CGROUP_FINISHED);
}

/* A finished one lingers anew, since no client could fetch it while the agent was down. */
struct cgroup_row *cgroup_rows_restore(struct cgroup_rows *table, const char *path, uint64_t id,
                                       uint64_t finished_at)
{
    struct cgroup_row *row = cgroup_rows_add(table, path, id, 0);

    if (row && finished_at) {
        row->needs_usage = false;
        cgroup_rows_finish(table, row, MIN(finished_at, clock_now()));
        row->expires_at = clock_now() + linger_ns(table, row);
    } else if (row) {
        row->is_unconfirmed = true;
    }
    return row;
}

static bool has_room_for_waiting(const struct cgroup_rows *table)
{
    for (size_t i = 0; i < table->sections->count; i++)
        if (table->by_section[i].rows[CGROUP_WAITING] && has_room(&table->by_section[i]))
            return true;
    return false;
}

struct cgroup_row *cgroup_rows_admit_next(struct cgroup_rows *table)
{
    struct cgroup_row *row = has_room_for_waiting(table) ? TAILQ_FIRST(&table->waiting) : NULL;

    while (row && stage_while_running(table, row) != CGROUP_ADMITTED)
        row = TAILQ_NEXT(row, link);
    if (row) {
        leave_stage(table, row);
        enter_stage(table, row, CGROUP_ADMITTED);
    }
    return row;
}

void cgroup_rows_set_counted(struct cgroup_rows *table, struct cgroup_row *row, bool is_counted)
{
    if (is_counted && !row->row.is_counted) {
        need_usage(table, row);
        /* The row's totals lack the time until now, so its first interval is no rate. */
        row->row.began_at = 0;
    }
    row->row.is_counted = is_counted;
    update_served(table, row);
}

void cgroup_rows_expire(struct cgroup_rows *table)
{
    uint64_t now = clock_now(), shortest_ns = NEVER;

    list_each (section, table->sections)
        shortest_ns = MIN(shortest_ns, (*section)->linger_s * SECOND);
    for (struct cgroup_row *row = TAILQ_FIRST(&table->finished), *next; row; row = next) {
        next = TAILQ_NEXT(row, link);
        if (row->row.finished_at + shortest_ns > now)
            break;
        if (row->expires_at <= now)
            remove_finished(table, row);
    }
}

static void note_found(void *state, const char *path, uint64_t id)
{
    struct cgroup_rows *table = state;
    struct cgroup_row *row = cgroup_rows_at(table, path);
    bool is_new = !row || row->id != id;

    if (!(row = cgroup_rows_add(table, path, id, table->found_at)))
        return;
    row->found_in = table->scans;
    if (is_new)
        need_usage(table, row);
}

/* A scan cannot find a cgroup below a directory that the agent may not read. */
static bool has_gone(const struct cgroup_rows *table, const struct cgroup_row *row)
{
    if (row->stage == CGROUP_FINISHED || row->found_in == table->scans)
        return false;
    return row->is_unconfirmed || !cgroup_is_hidden(&table->hierarchy, row->row.name);
}

bool cgroup_rows_scan(struct cgroup_rows *table, bool are_new)
{
    unsigned revision = table->revision;
    uint64_t now = clock_now();

    table->scans++;
    table->found_at = are_new ? now : 0;
    cgroups_walk(&table->hierarchy, &(struct cgroups_walk){table->sections, note_found, table,
                                                           table->watch, table->watch_state});
    rows_each (struct cgroup_row, row, &table->rows)
        if (has_gone(table, row))
            cgroup_rows_finish(table, row, now);
    return table->revision != revision;
}

void cgroup_rows_compare_usage(struct cgroup_rows *table, struct cgroup_row *row)
{
    uint64_t usage_ns;

    if (row->is_unmeasured || row->stage == CGROUP_FINISHED)
        return;
    row->row.changed_in = table->rows.changes;
    if (row->row.is_counted && !row->needs_usage &&
        cgroup_usage(&table->hierarchy, row->row.name, &usage_ns))
        row->work_minus_usage_ns = (int64_t)(row->row.work_ns - usage_ns);
}

void cgroup_rows_stop_measuring(struct cgroup_rows *table, struct cgroup_row *row)
{
    cgroup_rows_compare_usage(table, row);
    if (row->stage != CGROUP_FINISHED)
        row->is_unmeasured = true;
}

static void read_usage(struct cgroup_rows *table, struct cgroup_row *row)
{
    uint64_t usage_ns;
    int64_t lacking_ns;

    row->row.changed_in = table->rows.changes;
    if (!cgroup_usage(&table->hierarchy, row->row.name, &usage_ns)) {
        row->row.is_coverage_unknown = true;
        return;
    }
    lacking_ns = (int64_t)(usage_ns - row->row.work_ns) + row->work_minus_usage_ns;
    if (lacking_ns > 0 && table->leaves_out_cpus) {
        row->row.is_coverage_unknown = true;
    } else if (lacking_ns > 0) {
        row->row.work_ns += (uint64_t)lacking_ns;
        row->row.lost_ns += (uint64_t)lacking_ns;
    }
}

void cgroup_rows_read_needed_usage(struct cgroup_rows *table)
{
    list_each (handle, &table->needing_usage) {
        struct cgroup_row *row = cgroup_rows_find(table, *handle);

        if (row && row->needs_usage && row->row.is_counted)
            read_usage(table, row);
        if (row)
            row->needs_usage = false;
    }
    table->needing_usage.count = 0;
}

void cgroup_rows_measure_again(struct cgroup_rows *table, struct cgroup_row *row)
{
    if (row->is_unmeasured)
        need_usage(table, row);
    row->is_unmeasured = false;
}

void cgroup_rows_set_all_measured(struct cgroup_rows *table, bool is_measured)
{
    rows_each (struct cgroup_row, row, &table->rows) {
        if (is_measured)
            cgroup_rows_measure_again(table, row);
        else
            cgroup_rows_stop_measuring(table, row);
    }
    table->is_unmeasured = !is_measured;
    table->rows.epoch++;
}

void cgroup_rows_read_unmeasured_usage(struct cgroup_rows *table)
{
    if (clock_now() < table->unmeasured_read_at + UNMEASURED_READ_GAP_NS)
        return;
    rows_each (struct cgroup_row, row, &table->rows)
        if (row->is_unmeasured && row->row.is_served)
            read_usage(table, row);
    table->unmeasured_read_at = clock_now();
}
