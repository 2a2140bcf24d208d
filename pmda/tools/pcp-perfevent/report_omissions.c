/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says what a report could not look at, so that its silence is not taken for good news. */
#include "common/text.h"
#include "tools/pcp-perfevent/report_text.h"
#include "tools/pcp-perfevent/signals.h"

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

struct omissions {
    struct pool *pool;
    const struct history *history;
    text_list never, partly;
};

/* False if it was never measured. */
static bool note(struct omissions *omissions, const char *name, const struct timeline *timeline)
{
    const struct range whole = {0, omissions->history->intervals.count};
    size_t count = history_moments(omissions->history, timeline, NULL, &whole, 1).count;
    double share = (double)count / (double)whole.end;

    if (!count)
        list_add(omissions->pool, &omissions->never, name);
    else if (share < MOSTLY)
        list_add(omissions->pool, &omissions->partly,
                 pool_printf(omissions->pool, "%s (%.0f%%)", name, fmax(100 * share, 1)));
    return count > 0;
}

/* It has a value wherever rows of that kind were measured. */
static struct timeline presence(const struct history_rows *rows, enum row_measure measure)
{
    return (struct timeline){.outside = rows->outside[measure]};
}

text_list text_of_omissions(struct pool *pool, const struct history *history)
{
    const struct history_rows *cgroups = &history->rows[HISTORY_CGROUPS];
    struct timeline load = presence(cgroups, load_measure(cgroups));
    struct timeline instructions = presence(cgroups, ROW_INSTRUCTIONS);
    struct omissions omissions = {pool, .history = history};
    text_list sentences = {0};

    for (size_t i = 0; i < COUNT_OF(of_machine); i++)
        note(&omissions, of_machine[i].name, &history->machine[of_machine[i].measure]);
    if (note(&omissions, "cgroups", &load) && history->machine[MEASURE_IPC].values.count)
        note(&omissions, "IPC by cgroup", &instructions);
    if (omissions.never.count)
        list_add(pool, &sentences,
                 pool_printf(
                     pool, "Not measured: %s. `pcp perfevent status` says what the machine lacks.",
                     text_join(pool, &omissions.never, ", ", SIZE_MAX)));
    if (!history->machine[MEASURE_IPC].values.count)
        list_add(pool, &sentences,
                 "Without IPC, work that runs slower looks the same as more work.");
    if (omissions.partly.count)
        list_add(pool, &sentences,
                 pool_printf(pool, "Measured in only some of the samples: %s.",
                             text_join(pool, &omissions.partly, ", ", SIZE_MAX)));
    if (!history->rows[HISTORY_PROCESSES].list.count)
        list_add(pool, &sentences,
                 "Processes were not logged; a [processes] section would name them too.");
    if (history->was_multiplexed)
        list_add(pool, &sentences,
                 "Some events were multiplexed, so figures that use them are estimates.");
    return sentences;
}
