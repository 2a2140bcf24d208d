/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/history_derive.h"

#include "tools/pcp-perfevent/quantile.h"

enum {
    MEDIAN_SAMPLES = 128 /* spread over a history, are enough for a cgroup's usual level */
};

/* One cgroup's oddity must not outweigh all the others. */
#define RELATIVE_CPI_MAX 5.0

static struct timeline zeros(struct pool *pool, const struct history *history)
{
    size_t count = history->intervals.count;

    return (struct timeline){.values = {pool_alloc(pool, count, sizeof(float)), count, count}};
}

static struct timeline empty_unless_measured(struct timeline timeline)
{
    list_each (value, &timeline.values)
        if (!isnan(*value))
            return timeline;
    return (struct timeline){0};
}

struct timeline derive_sum(struct pool *pool, const struct history *history,
                           const struct timeline *a, const struct timeline *b)
{
    struct timeline sum = zeros(pool, history);

    for (size_t i = 0; i < sum.values.count; i++)
        sum.values.at[i] = (float)(timeline_at(a, i) + timeline_at(b, i));
    return sum;
}

struct timeline derive_ratio(struct pool *pool, const struct history *history,
                             const struct timeline *dividend, const struct timeline *divisor)
{
    struct timeline ratio = zeros(pool, history);

    for (size_t i = 0; i < ratio.values.count; i++) {
        double below = timeline_at(divisor, i);

        ratio.values.at[i] = below > 0 ? (float)(timeline_at(dividend, i) / below) : NAN;
    }
    return empty_unless_measured(ratio);
}

struct timeline derive_multiple(struct timeline *timeline, double factor)
{
    list_each (value, &timeline->values)
        *value *= (float)factor;
    return *timeline;
}

/* A cgroup that ran has cycles and instructions. If it has none, they were shed at the time. */
static void void_shed_counts(struct history_row *row)
{
    for (enum row_measure measure = ROW_CYCLES; measure <= ROW_INSTRUCTIONS; measure++) {
        struct timeline *counts = &row->timelines[measure];

        for (size_t i = 0; i < counts->values.count; i++)
            if (counts->values.at[i] == 0 &&
                timeline_at(&row->timelines[ROW_BUSY], counts->first + i) > 0)
                counts->values.at[i] = NAN;
    }
}

static struct timeline busiest_share(struct pool *pool, const struct history *history,
                                     enum history_kind kind, enum row_measure measure)
{
    struct timeline most = zeros(pool, history), all = zeros(pool, history);
    size_t rows = 0;

    list_each (row, &history->rows[kind].list) {
        if (!(*row)->timelines[measure].values.count)
            continue;
        rows++;
        for (size_t i = 0; i < all.values.count; i++) {
            float value = (float)timeline_at(&(*row)->timelines[measure], i);

            most.values.at[i] = fmaxf(most.values.at[i], 100 * value);
            all.values.at[i] += value;
        }
    }
    return rows > 1 ? derive_ratio(pool, history, &most, &all) : (struct timeline){0};
}

/* For a machine without the frequency bundle: the cgroups' cycles over their CPU time. */
static struct timeline ghz_of_cgroups(struct pool *pool, const struct history *history)
{
    struct timeline gigacycles = zeros(pool, history), busy = zeros(pool, history);

    list_each (row, &history->rows[HISTORY_CGROUPS].list) {
        const struct timeline *cycles = &(*row)->timelines[ROW_CYCLES];

        for (size_t i = cycles->first; i < cycles->first + cycles->values.count; i++) {
            double counted = timeline_at(cycles, i);
            double cpus = timeline_at(&(*row)->timelines[ROW_BUSY], i);

            if (!(*row)->parent && counted > 0 && cpus > 0) {
                gigacycles.values.at[i] += (float)(counted / 1e9);
                busy.values.at[i] += (float)cpus;
            }
        }
    }
    return derive_ratio(pool, history, &gigacycles, &busy);
}

/*
 * A Laspeyres index, as of prices: what the cgroups' usual work would cost at this interval's CPI,
 * over what it usually costs. The machine's own IPC also falls when a program with a low IPC
 * merely joins the others, and this does not.
 */
static struct timeline relative_cpi(struct pool *pool, const struct history *history)
{
    struct timeline cost = zeros(pool, history), usual_cost = zeros(pool, history);

    list_each (row, &history->rows[HISTORY_CGROUPS].list) {
        const struct timeline *cycles = &(*row)->timelines[ROW_CYCLES];
        const struct timeline *instructions = &(*row)->timelines[ROW_INSTRUCTIONS];
        float some_cycles[MEDIAN_SAMPLES], some_cpis[MEDIAN_SAMPLES];
        double usual_cycles, usual_cpi;

        if ((*row)->has_children || 2 * cycles->values.count < history->intervals.count)
            continue;
        for (size_t i = 0; i < MEDIAN_SAMPLES; i++) {
            size_t at = i * history->intervals.count / MEDIAN_SAMPLES;

            some_cycles[i] = (float)timeline_at(cycles, at);
            some_cpis[i] = (float)(some_cycles[i] / timeline_at(instructions, at));
        }
        usual_cycles = quantile(some_cycles, MEDIAN_SAMPLES, 0.5);
        usual_cpi = quantile(some_cpis, MEDIAN_SAMPLES, 0.5);
        for (size_t i = cycles->first; i < cycles->first + cycles->values.count; i++) {
            double counted = timeline_at(cycles, i);
            double ratio = counted / (timeline_at(instructions, i) * usual_cpi);
            double weight = counted < usual_cycles ? counted : usual_cycles;

            if (!(ratio > 0 && weight > 0))
                continue;
            cost.values.at[i] +=
                (float)(weight * (ratio < RELATIVE_CPI_MAX ? ratio : RELATIVE_CPI_MAX));
            usual_cost.values.at[i] += (float)weight;
        }
    }
    return derive_ratio(pool, history, &cost, &usual_cost);
}

/* Multiplexed counts can give shares that cannot be, and nothing is to be drawn from those. */
static void void_impossible_shares(struct history *history)
{
    for (enum history_measure share = MEASURE_RETIRING; share <= MEASURE_MEMORY_BOUND; share++)
        list_each (value, &history->machine[share].values)
            *value = *value < -5 || *value > 105 ? NAN : *value;
}

void derive_measures(struct pool *pool, struct history *history)
{
    struct timeline *machine = history->machine;

    list_each (row, &history->rows[HISTORY_CGROUPS].list)
        void_shed_counts(*row);
    void_impossible_shares(history);
    for (enum history_measure measure = 0; measure < MEASURES; measure++)
        machine[measure] = empty_unless_measured(machine[measure]);
    machine[MEASURE_IPC] =
        derive_ratio(pool, history, &machine[MEASURE_INSTRUCTIONS], &machine[MEASURE_CYCLES]);
    machine[MEASURE_RELATIVE_CPI] = relative_cpi(pool, history);
    if (!machine[MEASURE_GHZ].values.count)
        machine[MEASURE_GHZ] = ghz_of_cgroups(pool, history);
    machine[MEASURE_IMBALANCE] = busiest_share(pool, history, HISTORY_CHIPS, ROW_MEMORY);
    machine[MEASURE_CPU_IMBALANCE] = busiest_share(pool, history, HISTORY_NODES, ROW_CYCLES);
}
