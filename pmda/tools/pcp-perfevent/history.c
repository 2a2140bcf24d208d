/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/history.h"

const struct measure_info measures[MEASURES] = {
    [MEASURE_BUSY] = {"busy", "CPU time", "CPUs", MEASURES},
    [MEASURE_CPUS] = {"cpus", "online CPUs", "", MEASURES},
    [MEASURE_STEAL] = {"steal", "steal time", "%", MEASURES},
    [MEASURE_INSTRUCTIONS] = {"instructions", "instructions", "/s", MEASURES},
    [MEASURE_CYCLES] = {"cycles", "cycles", "/s", MEASURES},
    [MEASURE_IPC] = {"ipc", "IPC", "", MEASURE_CYCLES},
    [MEASURE_RELATIVE_CPI] = {"relative_cpi", "cycles for the same work", "", MEASURES},
    [MEASURE_GHZ] = {"ghz", "clock speed", "GHz", MEASURE_BUSY},
    [MEASURE_LLC_MPKI] = {"llc_mpki", "last-level misses", "per 1000 instructions",
                          MEASURE_INSTRUCTIONS},
    [MEASURE_RETIRING] = {"retiring", "retiring", "%", MEASURE_CYCLES},
    [MEASURE_BAD_SPECULATION] = {"bad_speculation", "bad_speculation", "%", MEASURE_CYCLES},
    [MEASURE_FRONTEND_BOUND] = {"frontend_bound", "frontend_bound", "%", MEASURE_CYCLES},
    [MEASURE_BACKEND_BOUND] = {"backend_bound", "backend_bound", "%", MEASURE_CYCLES},
    [MEASURE_MEMORY_BOUND] = {"memory_bound", "memory_bound", "%", MEASURE_CYCLES},
    [MEASURE_MEMORY] = {"memory", "memory traffic", "GB/s", MEASURES},
    [MEASURE_POWER] = {"power", "power", "W", MEASURES},
    [MEASURE_IMBALANCE] = {"imbalance", "the busiest chip's share of the memory traffic", "%",
                           MEASURE_MEMORY},
    [MEASURE_CPU_IMBALANCE] = {"cpu_imbalance", "the busiest node's share of the cycles", "%",
                               MEASURE_CYCLES},
    [MEASURE_CONTEXT_SWITCHES] = {"context_switches", "context switches", "/s", MEASURES},
    [MEASURE_PAGE_FAULTS] = {"page_faults", "page faults", "/s", MEASURES},
    [MEASURE_MAJOR_FAULTS] = {"major_faults", "major faults", "/s", MEASURES}};

struct moments history_moments(const struct history *history, const struct timeline *timeline,
                               const struct timeline *weight, const struct range *ranges,
                               size_t range_count)
{
    double weights = 0, sum = 0, squares = 0;
    struct moments moments = {NAN, .deviation = NAN};

    for (const struct range *range = ranges; range < ranges + range_count; range++) {
        for (size_t i = range->first; i < range->end; i++) {
            double value = timeline_at(timeline, i);
            double share = (double)(history->intervals.at[i].end - history->intervals.at[i].start);

            if (weight)
                share *= timeline_at(weight, i);
            if (isnan(value) || !(share > 0))
                continue;
            weights += share;
            sum += share * value;
            squares += share * value * value;
            moments.count++;
        }
    }
    if (moments.count) {
        moments.weight = weights;
        moments.mean = sum / weights;
        moments.deviation = sqrt(fmax(squares / weights - moments.mean * moments.mean, 0));
    }
    return moments;
}

struct moments history_machine_moments(const struct history *history, enum history_measure measure,
                                       const struct range *ranges, size_t range_count)
{
    enum history_measure weight = measures[measure].weight;
    bool has_weight = weight != MEASURES && history->machine[weight].values.count;

    return history_moments(history, &history->machine[measure],
                           has_weight ? &history->machine[weight] : NULL, ranges, range_count);
}

size_t history_interval_at(const struct history *history, int64_t time)
{
    size_t low = 0, high = history->intervals.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (history->intervals.at[middle].end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
