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

/* A total that has not begun yet is a good baseline. increases.c asks for more of the other end. */
static inline struct sample sample_of(const struct counter *counter)
{
    uint64_t uncovered_ns =
        counter->missed_ns + (counter->has_sample ? counter->details->sample_ns : 0);

    if (!counter->group || counter->state == TOTAL_UNREAD || counter->state == TOTAL_UNTRUSTED ||
        counter->state == TOTAL_STALLED)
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

            if (snapshot->offsets[n] == NOT_IN_SNAPSHOT)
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
    list_each (input, &set->inputs)
        count += (*input)->wanted_in == snapshot->serial ? (*input)->term_count : 0;
    allocate(snapshots, snapshot, set->inputs.count, count);
    count = 0;
    snapshot->has_every_input = true;
    list_each (each, &set->inputs) {
        const struct input *input = *each;
        bool is_wanted = input->wanted_in == snapshot->serial;

        snapshot->offsets[input->index] = is_wanted ? (uint32_t)count : NOT_IN_SNAPSHOT;
        snapshot->has_every_input &= is_wanted;
        count += is_wanted ? input->term_count : 0;
        most_terms = MAX(most_terms, is_wanted ? input->term_count : 0);
    }
    take_samples(snapshot, set, most_terms);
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
    struct table by_counter = {0};

    if (!move.old)
        return move;
    for (size_t i = 0; i < move.old->term_count; i++)
        table_put(pool, &by_counter, &move.old->counters[i], sizeof(struct counter *),
                  &move.old->counters[i]);
    for (size_t i = 0; i < input->term_count; i++) {
        const struct counter **found =
            table_get(&by_counter, &input->counters[i], sizeof(struct counter *));

        move.positions[i] = found ? (uint32_t)(found - move.old->counters) : NOT_IN_SNAPSHOT;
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
    snapshot->has_every_input = false;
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
