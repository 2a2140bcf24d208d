/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/report_omissions.h"

#include "common/text.h"
#include "tools/pcp-perfevent/report_time.h"

enum {
    GAPS_NAMED = 3
};

#define MOSTLY 0.9

static const struct {
    const char *name;
    enum history_measure measure;
} of_machine[] = {{"CPU time", MEASURE_BUSY},
                  {"IPC", MEASURE_IPC},
                  {"clock speed", MEASURE_GHZ},
                  {"topdown", MEASURE_BACKEND_BOUND},
                  {"last-level misses", MEASURE_LLC_MPKI},
                  {"memory traffic", MEASURE_MEMORY},
                  {"power", MEASURE_POWER}};

/* The share of the intervals that have a value. */
static double share_measured(const struct history *history, const struct timeline *timeline)
{
    const struct range whole = {0, history->intervals.count};

    return (double)history_moments(history, timeline, NULL, &whole, 1).count / (double)whole.end;
}

static double share_by_cgroup(const struct history *history, bool of_ipc)
{
    const struct history_rows *cgroups = &history->rows[HISTORY_CGROUPS];
    const struct timeline any = {.outside =
                                     cgroups->outside[of_ipc ? ROW_INSTRUCTIONS : cgroups->load]};

    return share_measured(history, &any);
}

struct omissions {
    struct pool *pool;
    bool compares;
    text_list never, partly;
};

/* A comparison needs the measure on both sides. False if either never had it. */
static bool note(struct omissions *omissions, const char *name, double share, double of_baseline)
{
    struct pool *pool = omissions->pool;

    if (omissions->compares && (share > 0) != (of_baseline > 0))
        name = pool_printf(pool, "%s (%s)", name,
                           share > 0 ? "in the baseline" : "except in the baseline");
    share = fmin(share, of_baseline);
    if (share == 0)
        list_add(pool, &omissions->never, name);
    else if (share < MOSTLY)
        list_add(pool, &omissions->partly,
                 pool_printf(pool, "%s (%.0f%%)", name, fmax(100 * share, 1)));
    return share > 0;
}

static void add_measures(struct pool *pool, const struct history *history,
                         const struct history *other, text_list *sentences)
{
    struct omissions omissions = {pool, .compares = other != history};
    bool has_ipc =
        history->machine[MEASURE_IPC].values.count && other->machine[MEASURE_IPC].values.count;
    bool has_cgroups;

    for (size_t i = 0; i < COUNT_OF(of_machine); i++)
        note(&omissions, of_machine[i].name,
             share_measured(history, &history->machine[of_machine[i].measure]),
             share_measured(other, &other->machine[of_machine[i].measure]));
    has_cgroups =
        note(&omissions, "cgroups", share_by_cgroup(history, false), share_by_cgroup(other, false));
    if (has_cgroups && has_ipc)
        note(&omissions, "IPC by cgroup", share_by_cgroup(history, true),
             share_by_cgroup(other, true));
    if (!history->rows[HISTORY_PROCESSES].list.count)
        list_add(pool, &omissions.never, "processes");
    if (omissions.never.count)
        list_add(
            pool, sentences,
            pool_printf(
                pool, "Not measured, or not logged: %s.%s%s",
                text_join(pool, &omissions.never, ", ", SIZE_MAX),
                has_ipc ? "" : " Without IPC, work that runs slower looks the same as more work.",
                has_cgroups ? "" : " Without cgroups, no service can be named."));
    if (omissions.partly.count)
        list_add(pool, sentences,
                 pool_printf(pool, "Measured in only some of the samples: %s.",
                             text_join(pool, &omissions.partly, ", ", SIZE_MAX)));
    if (history->was_multiplexed || other->was_multiplexed)
        list_add(pool, sentences,
                 "Some events were multiplexed, so figures that use them are estimates.");
}

static void add_gaps(struct pool *pool, const struct history *history, const char *opening,
                     text_list *sentences)
{
    size_t count = 0;

    list_each (gap, &history->gaps) {
        /* One interval is lost whenever pmlogger begins a new archive. */
        bool is_long = gap->span.end - gap->span.start >= 2 * history->interval;

        if (!is_long || !spans_overlap(gap->span, history->asked))
            continue;
        if (count++ < GAPS_NAMED)
            list_add(pool, sentences,
                     pool_printf(pool, "%s %s, %s.", opening,
                                 text_of_span(pool, history, gap->span), gap->reason));
    }
    list_each (stall, &history->stalls)
        if (spans_overlap(*stall, history->asked) && count++ < GAPS_NAMED)
            list_add(pool, sentences,
                     pool_printf(pool, "%s %s, no sample was taken, so only the mean is known.",
                                 opening, text_of_span(pool, history, *stall)));
    if (count > GAPS_NAMED)
        list_add(pool, sentences,
                 pool_printf(pool, "That leaves %s unlisted.",
                             text_count(pool, count - GAPS_NAMED, "more gap")));
}

text_list text_of_omissions(struct pool *pool, const struct history *history,
                            const struct history *baseline)
{
    text_list sentences = {0};

    add_measures(pool, history, baseline ?: history, &sentences);
    add_gaps(pool, history, "From", &sentences);
    if (baseline)
        add_gaps(pool, baseline, "In the baseline, from", &sentences);
    return sentences;
}
