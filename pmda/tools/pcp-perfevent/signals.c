/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/signals.h"

#include "tools/pcp-perfevent/history_derive.h"

#define TYPICAL_HZ 3e9
/* These are shares of the machine's CPUs. */
#define IDLE_SHARE 0.02
#define LEAST_LOAD_SHARE 0.07
/* On a small machine that would be less than any housekeeping takes. */
#define LEAST_LOAD_CPUS 0.2

/* A cgroup's IPC is searched if the cgroup has this share of the cycles. */
#define MAJOR_SHARE 0.1

/* A measure whose `worse` is 0 is only shown. */
static const struct {
    int worse;
    enum drift drift;
    struct least_change least;
} rules[MEASURES] = {[MEASURE_BUSY] = {1, DRIFT_FAST, {0, 0.15}},
                     [MEASURE_CPUS] = {-1, DRIFT_NONE, {0.5, 0}},
                     [MEASURE_STEAL] = {1, DRIFT_FAST, {5, 0.25}},
                     [MEASURE_INSTRUCTIONS] = {.least = {0, 0.2}},
                     [MEASURE_CYCLES] = {1, DRIFT_FAST, {0, 0.15}},
                     [MEASURE_IPC] = {-1, DRIFT_SLOW, {0, 0.15}},
                     [MEASURE_RELATIVE_CPI] = {1, DRIFT_NONE, {0, 0.06}},
                     [MEASURE_GHZ] = {-1, DRIFT_SLOW, {0, 0.07}},
                     [MEASURE_LLC_MPKI] = {1, DRIFT_SLOW, {1, 0.5}},
                     [MEASURE_RETIRING] = {.least = {8, 0}},
                     [MEASURE_BAD_SPECULATION] = {1, DRIFT_SLOW, {8, 0}},
                     [MEASURE_FRONTEND_BOUND] = {1, DRIFT_SLOW, {8, 0}},
                     [MEASURE_BACKEND_BOUND] = {1, DRIFT_SLOW, {8, 0}},
                     [MEASURE_MEMORY_BOUND] = {.least = {8, 0}},
                     [MEASURE_MEMORY] = {1, DRIFT_FAST, {0, 0.35}},
                     [MEASURE_POWER] = {1, DRIFT_FAST, {5, 0.15}},
                     [MEASURE_IMBALANCE] = {1, DRIFT_SLOW, {12, 0}},
                     [MEASURE_CPU_IMBALANCE] = {1, DRIFT_SLOW, {20, 0}},
                     [MEASURE_CONTEXT_SWITCHES] = {.least = {2000, 2}},
                     [MEASURE_PAGE_FAULTS] = {.least = {20000, 2}},
                     [MEASURE_MAJOR_FAULTS] = {.least = {50, 2}}};

struct least_change least_change_of(const struct history *history, enum history_measure measure)
{
    struct least_change least = rules[measure].least;
    double cpus = fmax(LEAST_LOAD_SHARE * history->cpus, LEAST_LOAD_CPUS);

    /* Memory is given a GB/s for each of those CPUs. */
    if (measure == MEASURE_BUSY || measure == MEASURE_MEMORY)
        least.amount = cpus;
    else if (measure == MEASURE_CYCLES)
        least.amount = cpus * TYPICAL_HZ;
    return least;
}

bool measure_is_ratio(enum history_measure measure)
{
    return measures[measure].weight != MEASURES || measure == MEASURE_RELATIVE_CPI;
}

double load_of_a_cpu(enum row_measure load)
{
    return load == ROW_BUSY ? 1 : TYPICAL_HZ;
}

bool is_idle(const struct history *history, double busy, double cycles)
{
    return fmax(busy, cycles / TYPICAL_HZ) < IDLE_SHARE * history->cpus;
}

static struct timeline while_busy(struct pool *pool, const struct history *history,
                                  const struct timeline *ratio, const struct timeline *busy,
                                  const struct timeline *cycles)
{
    struct timeline kept = {.values.count = history->intervals.count};

    kept.values.at = pool_alloc(pool, kept.values.count, sizeof(float));
    for (size_t i = 0; i < kept.values.count; i++)
        kept.values.at[i] = is_idle(history, timeline_at(busy, i), timeline_at(cycles, i))
                                ? NAN
                                : (float)timeline_at(ratio, i);
    return kept;
}

static void add_machine(struct pool *pool, const struct history *history, signal_list *signals)
{
    const struct timeline *busy = &history->machine[MEASURE_BUSY];

    for (enum history_measure measure = 0; measure < MEASURES; measure++) {
        struct signal signal = {history->machine[measure], least_change_of(history, measure),
                                rules[measure].worse, .drift = rules[measure].drift};

        if (!signal.worse || !signal.timeline.values.count ||
            (measure == MEASURE_CYCLES && busy->values.count))
            continue;
        if (measure_is_ratio(measure))
            signal.timeline = while_busy(pool, history, &signal.timeline, busy,
                                         &history->machine[MEASURE_CYCLES]);
        list_add(pool, signals, signal);
    }
}

static double peak_of(const struct timeline *timeline)
{
    float peak = 0;

    list_each (value, &timeline->values)
        peak = *value > peak ? *value : peak;
    return peak;
}

/* A large cgroup's change can hide in the noise of all the others. */
static void add_cgroups(struct pool *pool, const struct history *history, signal_list *signals)
{
    const struct range whole = {0, history->intervals.count};
    enum row_measure load = history->rows[HISTORY_CGROUPS].load;
    struct least_change least = {
        1.4 * least_change_of(history, MEASURE_BUSY).amount * load_of_a_cpu(load), 0.3};
    double all_cycles = history_machine_moments(history, MEASURE_CYCLES, &whole, 1).mean;

    list_each (row, &history->rows[HISTORY_CGROUPS].list) {
        const struct timeline *of = (*row)->timelines;
        struct timeline ipc;

        if (peak_of(&of[load]) < least.amount)
            continue;
        list_add(pool, signals, {of[load], least, 1, DRIFT_FAST, .row = *row});
        if (!(history_moments(history, &of[ROW_CYCLES], NULL, &whole, 1).mean >
              MAJOR_SHARE * all_cycles))
            continue;
        ipc = derive_ratio(pool, history, &of[ROW_INSTRUCTIONS], &of[ROW_CYCLES]);
        list_add(pool, signals,
                 {while_busy(pool, history, &ipc, &of[ROW_BUSY], &of[ROW_CYCLES]),
                  {0, 0.2},
                  -1,
                  DRIFT_SLOW,
                  .row = *row});
    }
}

signal_list signals_of(struct pool *pool, const struct history *history)
{
    signal_list signals = {0};

    add_machine(pool, history, &signals);
    add_cgroups(pool, history, &signals);
    return signals;
}
