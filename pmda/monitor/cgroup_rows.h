/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A row for each path that the config chooses: which are served under max_cgroups, for how long a
 * finished one lingers, and how much of its work nothing counted. Both methods use it.
 */
#pragma once

#include "machine/cgroups.h"
#include "monitor/rows.h"

enum {
    /* For each running cgroup that the sections allow, this many finished ones are kept. */
    FINISHED_PER_RUNNING = 16,
    FINISHED_MAX = 1 << 16
};

enum cgroup_stage {
    CGROUP_WAITING, /* for room under max_cgroups */
    CGROUP_ADMITTED,
    CGROUP_FINISHED
};

struct cgroup_row {
    struct row row;
    uint64_t id; /* of the last cgroup that had the path */
    enum cgroup_stage stage;
    /* Nothing measures its work, or nothing did until just now. Then only cpu.stat knows of it. */
    bool is_unmeasured, needs_usage;
    bool is_unconfirmed;         /* it was running before a restart, and has not been seen since */
    bool is_nameless;            /* no later search could find its name */
    int64_t work_minus_usage_ns; /* when work_ns was last whole */
    uint32_t job_owner;          /* 0 unless the BPF program has told of one */
    uint64_t added_at, next_naming_at, expires_at;
    unsigned found_in;            /* the last scan that found it */
    TAILQ_ENTRY(cgroup_row) link; /* among the waiting or the finished */
};

TAILQ_HEAD(cgroup_queue, cgroup_row);

struct section_rows {
    size_t limit;
    size_t rows[CGROUP_FINISHED + 1]; /* by stage */
};

struct cgroup_rows {
    struct rows rows;
    struct cgroup_hierarchy hierarchy;
    cgroups_watcher *watch; /* for scans; may be NULL */
    void *watch_state;
    const cgroup_section_list *sections;
    struct section_rows by_section[CGROUP_SECTIONS_MAX];
    size_t limit; /* the sum of the sections' */
    struct table by_path;
    struct cgroup_queue waiting, finished; /* oldest first */
    size_t waiting_count, finished_count;
    row_handle_list needing_usage;
    uint64_t dropped;     /* finished cgroups whose values no client could get */
    bool is_unmeasured;   /* so that new rows are too */
    bool leaves_out_cpus; /* cpu.stat cannot, so it says only whether a cgroup has run */
    uint64_t unmeasured_read_at;
    unsigned scans;
    uint64_t found_at; /* when the cgroups that this scan adds are taken to have been made */
    unsigned revision; /* changes when a cgroup is admitted or finishes */
};

void cgroup_rows_init(struct cgroup_rows *table);
void cgroup_rows_free(struct cgroup_rows *table);
/* The sections must last until the next call. `default_limit` is for those without max_cgroups. */
void cgroup_rows_configure(struct cgroup_rows *table, const cgroup_section_list *sections,
                           size_t default_limit);
/*
 * Adds the cgroups that exist, and finishes the others. `are_new` says that any that it adds were
 * made only just now. Returns whether it did either.
 */
bool cgroup_rows_scan(struct cgroup_rows *table, bool are_new);

/*
 * NULL if no section chooses the path, or a later cgroup has it. `born_at` is 0 if the cgroup may
 * have run before anything counted for it.
 */
struct cgroup_row *cgroup_rows_add(struct cgroup_rows *table, const char *path, uint64_t id,
                                   uint64_t born_at);
/* This may remove the row. Call it again if counts have been added since. */
void cgroup_rows_finish(struct cgroup_rows *table, struct cgroup_row *row, uint64_t at);
/* The oldest waiting cgroup for which there is room now, or NULL. */
struct cgroup_row *cgroup_rows_admit_next(struct cgroup_rows *table);
void cgroup_rows_set_counted(struct cgroup_rows *table, struct cgroup_row *row, bool is_counted);
/* Removes the rows that have lingered for long enough. */
void cgroup_rows_expire(struct cgroup_rows *table);

/* A row as it was before a restart; the caller adds its totals. NULL as for cgroup_rows_add(). */
struct cgroup_row *cgroup_rows_restore(struct cgroup_rows *table, const char *path, uint64_t id,
                                       uint64_t finished_at);

/*
 * Work that cpu.stat has and a row lacks is taken for lost. Before any of the functions below, the
 * work that has been measured must be in the rows.
 */

/* Notes how far a row whose work is whole differs from cpu.stat, which is then not a loss. */
void cgroup_rows_compare_usage(struct cgroup_rows *table, struct cgroup_row *row);
void cgroup_rows_stop_measuring(struct cgroup_rows *table, struct cgroup_row *row);
void cgroup_rows_measure_again(struct cgroup_rows *table, struct cgroup_row *row);
/* One of the last two for every row. No formula's interval spans the change. */
void cgroup_rows_set_all_measured(struct cgroup_rows *table, bool is_measured);
/* Reads cpu.stat for the rows that have just come to be measured. */
void cgroup_rows_read_needed_usage(struct cgroup_rows *table);
/* Reads it for those that are not measured, now and then, so that their coverage falls. */
void cgroup_rows_read_unmeasured_usage(struct cgroup_rows *table);

static inline struct cgroup_row *cgroup_rows_at(const struct cgroup_rows *table, const char *path)
{
    return table_get_text(&table->by_path, path);
}

static inline struct cgroup_row *cgroup_rows_find(const struct cgroup_rows *table,
                                                  struct row_handle handle)
{
    return (struct cgroup_row *)rows_find(&table->rows, handle);
}
