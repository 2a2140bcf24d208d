/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters behind some formulas at one moment. Private to this stage. */
#pragma once

#include "collector/formula.h"
#include "collector/row_sum.h"
#include "collector/window.h"
#include "monitor/group.h"

/* In `enabled_ns`, for a counter that could not be read or is not running. */
#define NO_SAMPLE UINT64_MAX
#define NOT_IN_SNAPSHOT UINT32_MAX

/* A table of rows as it was. A row's samples go by its slot, so births and deaths move nothing. */
struct snapshot_rows {
    unsigned epoch;
    uint32_t count;
    uint32_t *serials; /* by slot; 0 if nothing was counted there. NULL if no input needs them. */
};

struct snapshot {
    struct snapshot *next, **link; /* in the list of all */
    unsigned holders;
    unsigned epoch;
    bool is_paused;
    bool has_every_input; /* which saves looking */
    uint64_t serial;
    uint64_t began, ended; /* the reads */
    size_t size;
    uint32_t *offsets;      /* by an input's index: where its samples begin */
    struct sample *samples; /* for each term of each value */
    struct snapshot_rows rows[TARGET_KINDS];
};

struct snapshots {
    struct snapshot *first;
    size_t bytes;
    size_t full_size; /* of one that has every input */
    uint64_t serial;  /* of the last one taken */
    unsigned epoch;   /* no interval spans a change of it, which a pause or hotplug makes */

    struct window_history window;
    uint64_t read_began; /* the last read */

    double *registers; /* for evaluating */
    size_t register_count;
};

static inline const struct sample *snapshot_samples(const struct snapshot *snapshot,
                                                    const struct input *input)
{
    uint32_t offset = snapshot->offsets[input->index];

    return offset == NOT_IN_SNAPSHOT ? NULL : &snapshot->samples[offset];
}

static inline bool snapshot_has_row(const struct snapshot *snapshot, enum target_kind kind,
                                    const struct row *row)
{
    const struct snapshot_rows *rows = &snapshot->rows[kind];

    return row && row->slot < rows->count && rows->serials[row->slot] == row->serial;
}

static inline struct sample sample_from_counter(const struct counter *counter)
{
    return (struct sample){
        counter->total, counter->enabled_ns, counter->running_ns,
        counter->state == TOTAL_UNMOVED ? 0 : counter->enabled_ns - counter_uncovered_ns(counter)};
}

/* Lost time is estimated as a turn off the counters would be, and shows in the duty cycle. */
static inline struct sample sample_from_cell(const struct column *column, uint32_t slot)
{
    const struct cell *cell = column_cell(column, slot);
    struct sample sample = sample_from_counter(&cell->counter);

    sample.enabled_ns += cell->lost_ns;
    return sample;
}

static inline size_t snapshot_sample_count(const struct snapshot *snapshot,
                                           const struct input *input)
{
    return input->term_count *
           (input->series.row_sum ? snapshot->rows[input->output.target].count : 1);
}

/* Gives the snapshot new room for its samples. The caller sets the offsets. */
void snapshot_allocate(struct snapshots *snapshots, struct snapshot *snapshot, size_t inputs,
                       size_t samples);

/* Of the inputs that are wanted, whose groups have just been read. The caller holds it. */
struct snapshot *snapshots_take(struct snapshots *snapshots, const struct series_set *set);
void snapshots_release(struct snapshots *snapshots, struct snapshot *snapshot);
void snapshots_free(struct snapshots *snapshots);
