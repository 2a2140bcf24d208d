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

/* A counter that the plan has dropped has no details, and nothing left to estimate. */
static inline struct sample reading_of(const struct counter *counter)
{
    uint64_t uncovered_ns = counter->missed_ns;

    if (counter->has_sample && counter->details)
        uncovered_ns += counter->details->sample_ns;
    return (struct sample){counter->total, counter->enabled_ns, counter->running_ns,
                           counter->state == TOTAL_UNMOVED ? 0
                                                           : counter->enabled_ns - uncovered_ns};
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
            move->positions = positions_by_counter(pool, move->old, input);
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
static struct sample as_of_copy(struct sample then, const struct counter *old,
                                const struct counter *fresh)
{
    struct sample from = reading_of(old), to = reading_of(fresh);

    if (then.enabled_ns == NO_SAMPLE)
        return then;
    return (struct sample){then.total + to.total - from.total,
                           then.enabled_ns + to.enabled_ns - from.enabled_ns,
                           then.running_ns + to.running_ns - from.running_ns,
                           then.covered_ns + to.covered_ns - from.covered_ns};
}

static void move_samples(const struct move *move, const struct sample *from,
                         const struct input *input, struct sample *to, struct sample of_new)
{
    for (size_t i = 0; i < input->term_count; i++) {
        if (!move->positions)
            to[i] = as_of_copy(from[i], move->old->counters[i], input->counters[i]);
        else if (move->positions[i] == NOT_IN_SNAPSHOT)
            to[i] = of_new;
        else
            to[i] = from[move->positions[i]];
    }
}

static void move_snapshot(struct snapshots *snapshots, struct snapshot *snapshot,
                          const struct series_set *fresh, const struct move *const *moves,
                          struct sample of_new)
{
    struct snapshot old = *snapshot;
    size_t count = 0;

    list_each (input, &fresh->inputs)
        if (move_for(&old, moves[(*input)->index]))
            count += (*input)->term_count;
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
        move_samples(move, snapshot_samples(&old, move->old), input, &snapshot->samples[count],
                     of_new);
        count += input->term_count;
    }
    free(old.samples);
}

void snapshots_move(struct snapshots *snapshots, const struct series_set *old,
                    const struct series_set *fresh, bool new_began_at_zero)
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
    snapshots->full_size = 0;
    list_each (each, &fresh->inputs) {
        const struct input *input = *each;

        moves[input->index] = plan_moves(
            &scratch, table_get(&by_events, &input->events_key, sizeof(input->events_key)), input);
        snapshots->full_size += input->term_count * sizeof(struct sample);
    }
    for (struct snapshot *snapshot = snapshots->first; snapshot; snapshot = snapshot->next)
        move_snapshot(snapshots, snapshot, fresh, moves,
                      (struct sample){.enabled_ns = new_began_at_zero ? 0 : NO_SAMPLE});
    pool_free(&scratch);
}

void snapshots_free(struct snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->window.count; i++)
        snapshots_release(snapshots, snapshots->window.snapshots[i]);
    free(snapshots->registers);
}
