/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "monitor/group.h"

/* A total that has not begun yet is a good baseline. evaluate.c asks for more of the other end. */
static struct sample sample_of(const struct counter *counter)
{
    const struct group *group = counter->group;
    uint64_t uncovered_ns =
        counter->missed_ns + (counter->has_sample ? counter->details->sample_ns : 0);

    if (!group || !group_has_baseline(group) || counter->state == TOTAL_UNREAD ||
        counter->state == TOTAL_UNTRUSTED || counter->state == TOTAL_STALLED)
        return (struct sample){.enabled_ns = NO_SAMPLE};
    return (struct sample){counter->total, counter->enabled_ns, counter->running_ns,
                           counter->state == TOTAL_UNMOVED ? 0
                                                           : counter->enabled_ns - uncovered_ns};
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

struct snapshot *snapshots_take(struct snapshots *snapshots, const struct series_set *set)
{
    struct snapshot *snapshot = memory_checked(malloc(sizeof(*snapshot)));
    struct sample *next;
    size_t count = 0;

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
    list_each (input, &set->inputs)
        count += (*input)->wanted_in == snapshot->serial ? (*input)->term_count : 0;
    allocate(snapshots, snapshot, set->inputs.count, count);
    next = snapshot->samples;
    list_each (each, &set->inputs) {
        const struct input *input = *each;
        /* The terms of a series lie in one array. */
        const struct sum_term *terms = input->term_count ? input->series.values.at->terms : NULL;

        snapshot->offsets[input->index] = NOT_IN_SNAPSHOT;
        if (input->wanted_in != snapshot->serial)
            continue;
        snapshot->offsets[input->index] = (uint32_t)(next - snapshot->samples);
        for (size_t i = 0; i < input->term_count; i++) {
            if (i + 8 < input->term_count)
                __builtin_prefetch(terms[i + 8].counter);
            *next++ = sample_of(terms[i].counter);
        }
    }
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
    free(snapshot->samples);
    free(snapshot);
}

/* Where the samples of a new input were in the old one. */
struct move {
    const struct input *old; /* NULL if there was none */
    uint32_t *positions;     /* for each term; NOT_IN_SNAPSHOT for a new counter */
};

static struct move plan_move(struct pool *pool, const struct series_set *old,
                             const struct input *input)
{
    struct move move = {old ? table_get(&old->inputs_by_key, &input->key, sizeof(input->key))
                            : NULL,
                        pool_alloc(pool, input->term_count, sizeof(uint32_t))};
    const struct sum_term *old_terms;
    struct table by_counter = {0};

    if (!move.old)
        return move;
    old_terms = move.old->term_count ? move.old->series.values.at->terms : NULL;
    for (size_t i = 0; i < move.old->term_count; i++)
        table_put(pool, &by_counter, &old_terms[i].counter, sizeof(struct counter *),
                  (void *)&old_terms[i]);
    for (size_t i = 0; i < input->term_count; i++) {
        const struct sum_term *found = table_get(
            &by_counter, &input->series.values.at->terms[i].counter, sizeof(struct counter *));

        move.positions[i] = found ? (uint32_t)(found - old_terms) : NOT_IN_SNAPSHOT;
    }
    return move;
}

static void move_snapshot(struct snapshots *snapshots, struct snapshot *snapshot,
                          const struct series_set *fresh, const struct move *moves,
                          struct sample of_new)
{
    struct snapshot old = *snapshot;
    struct sample *next;
    size_t count = 0;

    list_each (input, &fresh->inputs)
        if (moves[(*input)->index].old && snapshot_samples(&old, moves[(*input)->index].old))
            count += (*input)->term_count;
    allocate(snapshots, snapshot, fresh->inputs.count, count);
    next = snapshot->samples;
    list_each (input, &fresh->inputs) {
        const struct move *move = &moves[(*input)->index];
        const struct sample *samples = move->old ? snapshot_samples(&old, move->old) : NULL;

        snapshot->offsets[(*input)->index] =
            samples ? (uint32_t)(next - snapshot->samples) : NOT_IN_SNAPSHOT;
        for (size_t i = 0; samples && i < (*input)->term_count; i++)
            *next++ = move->positions[i] == NOT_IN_SNAPSHOT ? of_new : samples[move->positions[i]];
    }
    free(old.samples);
}

void snapshots_move(struct snapshots *snapshots, const struct series_set *old,
                    const struct series_set *fresh, bool new_began_at_zero)
{
    struct pool scratch = {0};
    struct move *moves = pool_alloc(&scratch, fresh->inputs.count, sizeof(*moves));

    snapshots->full_size = 0;
    list_each (input, &fresh->inputs) {
        moves[(*input)->index] = plan_move(&scratch, old, *input);
        snapshots->full_size += (*input)->term_count * sizeof(struct sample);
    }
    for (struct snapshot *snapshot = snapshots->first; snapshot; snapshot = snapshot->next)
        move_snapshot(snapshots, snapshot, fresh, moves,
                      (struct sample){.enabled_ns = new_began_at_zero ? 0 : NO_SAMPLE});
    snapshots->shared_are_due |= !snapshots->newer || !new_began_at_zero;
    list_each (input, &fresh->inputs)
        snapshots->shared_are_due |=
            snapshots->newer && !snapshot_samples(snapshots->newer, *input);
    pool_free(&scratch);
}

void snapshots_free(struct snapshots *snapshots)
{
    snapshots_release(snapshots, snapshots->older);
    snapshots_release(snapshots, snapshots->newer);
    free(snapshots->registers);
}
