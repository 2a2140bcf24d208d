/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/snapshot.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"

enum {
    TERMS_AT_A_TIME = 8
};

/* A total that has not begun yet is a good baseline. increases.c asks for more of the other end. */
static inline struct sample sample_of(const struct counter *counter)
{
    if (!counter->group || counter->state == TOTAL_UNREAD || counter->state == TOTAL_UNTRUSTED ||
        counter->state == TOTAL_STALLED)
        return (struct sample){.enabled_ns = NO_SAMPLE};
    /* An event that may yet prove alive can begin an interval. Having not run, it ends none. */
    if (counter->state == TOTAL_UNMOVED || counter_may_be_dead(counter))
        return (struct sample){.enabled_ns =
                                   counter->running_ns > DEAD_NS ? NO_SAMPLE : counter->enabled_ns,
                               .covered_ns = counter->enabled_ns - counter->missed_ns};
    return sample_from_counter(counter);
}

/* As for a counter, a cell that has not had a turn yet is a good baseline. */
static inline bool has_sample(const struct column *column, const struct row *row)
{
    if (!column)
        return false;
    return column_has_value(column, row) ||
           (column->state == COLUMN_COUNTING &&
            column_cell(column, row->slot)->counter.state == TOTAL_NONE);
}

static void sample_rows(const struct row_sum *sum, struct sample *samples)
{
    rows_each (const struct row, row, sum->rows) {
        struct sample *sample = &samples[row->slot * sum->terms.count];

        list_each (term, &sum->terms) {
            if (!row_term_applies(term, row->sections))
                *sample++ = (struct sample){0};
            else if (has_sample(term->column, row))
                *sample++ = sample_from_cell(term->column, row->slot);
            else
                *sample++ = (struct sample){.enabled_ns = NO_SAMPLE};
        }
    }
}

static void note_rows(struct snapshot_rows *noted, const struct rows *rows)
{
    if (noted->serials)
        return;
    *noted = (struct snapshot_rows){rows->epoch, rows->count,
                                    memory_checked(calloc(rows->count + 1, sizeof(uint32_t)))};
    rows_each (const struct row, row, rows)
        noted->serials[row->slot] = row->is_counted ? row->serial : 0;
}

void snapshot_allocate(struct snapshots *snapshots, struct snapshot *snapshot, size_t inputs,
                       size_t samples)
{
    snapshots->bytes -= snapshot->size;
    snapshot->size =
        sizeof(*snapshot) + samples * sizeof(struct sample) + inputs * sizeof(uint32_t);
    snapshots->bytes += snapshot->size;
    snapshot->samples = memory_checked(malloc(snapshot->size - sizeof(*snapshot) + 1));
    snapshot->offsets = (uint32_t *)(snapshot->samples + samples);
}

/*
 * The counters of one CPU lie together, and each input has a few of them. So the inputs advance
 * side by side, and do not each pass over all the pages.
 */
static void take_samples(struct snapshot *snapshot, const struct series_set *set, size_t most_terms)
{
    for (size_t first = 0; first < most_terms; first += TERMS_AT_A_TIME) {
        for (size_t n = 0; n < set->inputs.count; n++) {
            const struct counter *const *counters = set->inputs.at[n]->counters;
            size_t count = set->inputs.at[n]->term_count;
            struct sample *samples;

            if (snapshot->offsets[n] == NOT_IN_SNAPSHOT || !counters)
                continue;
            samples = &snapshot->samples[snapshot->offsets[n]];
            for (size_t i = first; i < first + TERMS_AT_A_TIME && i < count; i++) {
                if (i + TERMS_AT_A_TIME < count) {
                    __builtin_prefetch(counters[i + TERMS_AT_A_TIME]);
                    __builtin_prefetch(&samples[i + TERMS_AT_A_TIME], 1);
                }
                samples[i] = sample_of(counters[i]);
            }
        }
    }
}

struct snapshot *snapshots_take(struct snapshots *snapshots, const struct series_set *set)
{
    struct snapshot *snapshot = memory_checked(malloc(sizeof(*snapshot)));
    size_t count = 0, most_terms = 0;

    *snapshot = (struct snapshot){.next = snapshots->first,
                                  .link = &snapshots->first,
                                  .holders = 1,
                                  .epoch = snapshots->epoch,
                                  .serial = ++snapshots->serial,
                                  .began = snapshots->read_began,
                                  .ended = clock_now()};
    if (snapshot->next)
        snapshot->next->link = &snapshot->next;
    snapshots->first = snapshot;
    list_each (each, &set->inputs) {
        const struct input *input = *each;

        if (input->wanted_in != snapshot->serial)
            continue;
        if (input->series.row_sum)
            note_rows(&snapshot->rows[input->output.target], input->series.row_sum->rows);
        count += snapshot_sample_count(snapshot, input);
    }
    snapshot_allocate(snapshots, snapshot, set->inputs.count, count);
    count = 0;
    snapshot->has_every_input = true;
    list_each (each, &set->inputs) {
        const struct input *input = *each;
        bool is_wanted = input->wanted_in == snapshot->serial;

        snapshot->offsets[input->index] = is_wanted ? (uint32_t)count : NOT_IN_SNAPSHOT;
        snapshot->has_every_input &= is_wanted;
        if (!is_wanted)
            continue;
        if (input->series.row_sum)
            sample_rows(input->series.row_sum, &snapshot->samples[count]);
        count += snapshot_sample_count(snapshot, input);
        most_terms = MAX(most_terms, input->term_count);
    }
    take_samples(snapshot, set, most_terms);
    if (snapshot->has_every_input)
        snapshots->full_size = snapshot->size;
    return snapshot;
}

void snapshots_release(struct snapshots *snapshots, struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->holders)
        return;
    *snapshot->link = snapshot->next;
    if (snapshot->next)
        snapshot->next->link = snapshot->link;
    snapshots->bytes -= snapshot->size;
    for (int kind = 0; kind < TARGET_KINDS; kind++)
        free(snapshot->rows[kind].serials);
    free(snapshot->samples);
    free(snapshot);
}

void snapshots_free(struct snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->window.count; i++)
        snapshots_release(snapshots, snapshots->window.snapshots[i]);
    free(snapshots->registers);
}
