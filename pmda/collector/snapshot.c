/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "monitor/group.h"

enum {
    TERMS_AT_A_TIME = 8
};

static inline struct sample reading_of(const struct counter *counter)
{
    return (struct sample){
        counter->total, counter->enabled_ns, counter->running_ns,
        counter->state == TOTAL_UNMOVED ? 0 : counter->enabled_ns - counter_uncovered_ns(counter)};
}

/* Lost time is estimated as a turn off the counters would be, and shows in the duty cycle. */
static inline struct sample reading_of_cell(const struct column *column, uint32_t slot)
{
    const struct cell *cell = column_cell(column, slot);
    struct sample sample = reading_of(&cell->counter);

    sample.enabled_ns += cell->lost_ns;
    return sample;
}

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
    return reading_of(counter);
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
                *sample++ = reading_of_cell(term->column, row->slot);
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

static size_t sample_count(const struct snapshot *snapshot, const struct input *input)
{
    return input->term_count *
           (input->series.row_sum ? snapshot->rows[input->output.target].count : 1);
}

/* The caller sets the offsets. */
static void allocate(struct snapshots *snapshots, struct snapshot *snapshot, size_t inputs,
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
        count += sample_count(snapshot, input);
    }
    allocate(snapshots, snapshot, set->inputs.count, count);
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
        count += sample_count(snapshot, input);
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

/* One way to get the samples of a new input from those of an old one. */
struct move {
    const struct input *old;
    uint32_t *positions;          /* for each term; NOT_IN_SNAPSHOT for a new counter */
    const struct move *otherwise; /* for a snapshot that lacks that input */
};

/* The old inputs that have the same events. */
struct copies {
    const struct input *input;
    const struct copies *next;
};

static uint32_t *positions_by_counter(struct pool *pool, const struct input *old,
                                      const struct input *input)
{
    uint32_t *positions = pool_alloc(pool, input->term_count, sizeof(*positions));
    struct table by_counter = {0};

    for (size_t i = 0; i < old->term_count; i++)
        table_put(pool, &by_counter, &old->counters[i], sizeof(struct counter *),
                  &old->counters[i]);
    for (size_t i = 0; i < input->term_count; i++) {
        const struct counter **found =
            table_get(&by_counter, &input->counters[i], sizeof(struct counter *));

        positions[i] = found ? (uint32_t)(found - old->counters) : NOT_IN_SNAPSHOT;
    }
    return positions;
}

static bool have_same_instances(const struct series *a, const struct series *b)
{
    if (a->row_sum)
        return a->row_sum->terms.count == b->row_sum->terms.count;
    if (a->values.count != b->values.count)
        return false;
    for (size_t i = 0; i < a->values.count; i++)
        if (a->values.at[i].instance_id != b->values.at[i].instance_id ||
            a->values.at[i].term_count != b->values.at[i].term_count)
            return false;
    return true;
}

/* The input with the same counters comes first. A move from another copy has no positions. */
static const struct move *plan_moves(struct pool *pool, const struct copies *copies,
                                     const struct input *input)
{
    struct move *same = NULL, *others = NULL;

    for (; copies; copies = copies->next) {
        struct move *move = pool_new(pool, struct move);

        move->old = copies->input;
        if (move->old->key == input->key) {
            move->positions = input->counters ? positions_by_counter(pool, move->old, input) : NULL;
            same = move;
        } else if (have_same_instances(&move->old->series, &input->series)) {
            move->otherwise = others;
            others = move;
        }
    }
    if (same)
        same->otherwise = others;
    return same ?: others;
}

static const struct move *move_for(const struct snapshot *snapshot, const struct move *move)
{
    while (move && !snapshot_samples(snapshot, move->old))
        move = move->otherwise;
    return move;
}

/* What the new counter would have read then, had it counted as the old one did since. */
static struct sample as_of_copy(struct sample then, struct sample old, struct sample fresh)
{
    if (then.enabled_ns == NO_SAMPLE)
        return then;
    return (struct sample){then.total + fresh.total - old.total,
                           then.enabled_ns + fresh.enabled_ns - old.enabled_ns,
                           then.running_ns + fresh.running_ns - old.running_ns,
                           then.covered_ns + fresh.covered_ns - old.covered_ns};
}

static void move_samples(const struct move *move, const struct sample *from,
                         const struct input *input, struct sample *to)
{
    for (size_t i = 0; i < input->term_count; i++) {
        if (!move->positions)
            to[i] = as_of_copy(from[i], reading_of(move->old->counters[i]),
                               reading_of(input->counters[i]));
        else if (move->positions[i] == NOT_IN_SNAPSHOT)
            to[i] = (struct sample){.enabled_ns = NO_SAMPLE};
        else
            to[i] = from[move->positions[i]];
    }
}

static void move_row_samples(const struct snapshot *snapshot, const struct input *old,
                             const struct input *input, struct sample *samples)
{
    const struct row_sum *sum = input->series.row_sum;

    rows_each (const struct row, row, sum->rows) {
        if (!snapshot_has_row(snapshot, input->output.target, row))
            continue;
        for (size_t i = 0; i < sum->terms.count; i++) {
            const struct row_term *was = &old->series.row_sum->terms.at[i], *is = &sum->terms.at[i];
            size_t at = row->slot * sum->terms.count + i;

            samples[at] = snapshot_samples(snapshot, old)[at];
            if (!row_term_applies(is, row->sections))
                samples[at] = (struct sample){0};
            else if (!row_term_applies(was, row->earlier_sections) || !was->column || !is->column)
                samples[at].enabled_ns = NO_SAMPLE;
            else
                samples[at] = as_of_copy(samples[at], reading_of_cell(was->column, row->slot),
                                         reading_of_cell(is->column, row->slot));
        }
    }
}

static void move_snapshot(struct snapshots *snapshots, struct snapshot *snapshot,
                          const struct series_set *fresh, const struct move *const *moves)
{
    struct snapshot old = *snapshot;
    size_t count = 0;

    list_each (input, &fresh->inputs)
        if (move_for(&old, moves[(*input)->index]))
            count += sample_count(snapshot, *input);
    allocate(snapshots, snapshot, fresh->inputs.count, count);
    snapshot->has_every_input = true;
    count = 0;
    list_each (each, &fresh->inputs) {
        const struct input *input = *each;
        const struct move *move = move_for(&old, moves[input->index]);

        snapshot->offsets[input->index] = move ? (uint32_t)count : NOT_IN_SNAPSHOT;
        snapshot->has_every_input &= move != NULL;
        if (!move)
            continue;
        if (input->series.row_sum)
            move_row_samples(&old, move->old, input, &snapshot->samples[count]);
        else
            move_samples(move, snapshot_samples(&old, move->old), input, &snapshot->samples[count]);
        count += sample_count(snapshot, input);
    }
    free(old.samples);
}

void snapshots_move(struct snapshots *snapshots, const struct series_set *old,
                    const struct series_set *fresh)
{
    struct pool scratch = {0};
    const struct move **moves = pool_alloc(&scratch, fresh->inputs.count, sizeof(*moves));
    struct table by_events = {0};

    for (size_t i = 0; old && i < old->inputs.count; i++) {
        struct copies *copies = pool_new(&scratch, struct copies);
        const uint64_t *key = &old->inputs.at[i]->events_key;

        *copies = (struct copies){old->inputs.at[i], table_get(&by_events, key, sizeof(*key))};
        table_put(&scratch, &by_events, key, sizeof(*key), copies);
    }
    list_each (each, &fresh->inputs) {
        const struct input *input = *each;

        moves[input->index] = plan_moves(
            &scratch, table_get(&by_events, &input->events_key, sizeof(input->events_key)), input);
    }
    for (struct snapshot *snapshot = snapshots->first; snapshot; snapshot = snapshot->next)
        move_snapshot(snapshots, snapshot, fresh, moves);
    pool_free(&scratch);
}

void snapshots_free(struct snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->window.count; i++)
        snapshots_release(snapshots, snapshots->window.snapshots[i]);
    free(snapshots->registers);
}
