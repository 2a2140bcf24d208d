/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/snapshot_carryover.h"

#include <stdlib.h>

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
            to[i] = as_of_copy(from[i], sample_from_counter(move->old->counters[i]),
                               sample_from_counter(input->counters[i]));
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
                samples[at] = as_of_copy(samples[at], sample_from_cell(was->column, row->slot),
                                         sample_from_cell(is->column, row->slot));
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
            count += snapshot_sample_count(snapshot, *input);
    snapshot_allocate(snapshots, snapshot, fresh->inputs.count, count);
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
        count += snapshot_sample_count(snapshot, input);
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
