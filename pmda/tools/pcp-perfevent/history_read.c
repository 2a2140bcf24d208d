/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a history of a recording: its intervals and gaps, and its rows with their names. */
#include <err.h>
#include <sys/param.h>

#include "common/text.h"
#include "tools/pcp-perfevent/history_derive.h"
#include "tools/pcp-perfevent/history_inputs.h"
#include "tools/pcp-perfevent/quantile.h"
#include "tools/pcp-perfevent/top_names.h"

enum {
    STALL_NEIGHBOURS = 3, /* intervals on each side that say what is usual */
    STALL_FACTOR = 3,     /* times as long as the intervals around it */
    STALL_PARTS_MAX = 1024
};

static int64_t median_length(struct pool *pool, const struct time_span *intervals, size_t count)
{
    float *lengths = pool_alloc(pool, count, sizeof(float));

    for (size_t i = 0; i < count; i++)
        lengths[i] = (float)(intervals[i].end - intervals[i].start);
    return count ? (int64_t)quantile(lengths, count, 0.5) : 0;
}

/* Trouble can hold up pmlogger, and the one long interval must not pass for a spike. */
static void split_stalls(struct pool *pool, struct history *history)
{
    const struct time_span *logged = history->intervals.at;
    size_t count = history->intervals.count;
    struct pool scratch = {0};

    history->intervals = (__typeof__(history->intervals)){0};
    for (size_t i = 0; i < count; i++) {
        size_t first = i - MIN(i, STALL_NEIGHBOURS), end = MIN(i + 1 + STALL_NEIGHBOURS, count);
        int64_t length = logged[i].end - logged[i].start;
        int64_t usual = median_length(&scratch, logged + first, end - first);
        int64_t parts =
            length > STALL_FACTOR * usual ? MIN(length / MAX(usual, 1), STALL_PARTS_MAX) : 1;

        if (parts > 1)
            list_add(pool, &history->stalls, logged[i]);
        for (int64_t part = 0; part < parts; part++)
            list_add(pool, &history->intervals,
                     {logged[i].start + length / parts * part,
                      logged[i].end - length / parts * (parts - 1 - part)});
    }
    pool_free(&scratch);
}

/*
 * The agent's counters lead, whichever of the machine's and the cgroups' were logged more often.
 * Other metrics give the intervals only where those were not logged.
 */
static void find_intervals(struct pool *pool, const struct recording *recording,
                           struct history *history)
{
    const struct track *of_cgroups = recording->rows[HISTORY_CGROUPS];
    const struct track *lead = &recording->machine[MEASURE_CYCLES];
    const struct track *load =
        &of_cgroups[of_cgroups[ROW_BUSY].intervals.count ? ROW_BUSY : ROW_CYCLES];

    track_extend_history(pool, load->intervals.count > lead->intervals.count * 3 / 2 ? load : lead,
                         history);
    track_extend_history(pool, lead, history);
    track_extend_history(pool, load, history);
    for (int measure = MEASURES - 1; measure >= 0; measure--)
        track_extend_history(pool, &recording->machine[measure], history);
    split_stalls(pool, history);
    history->interval = median_length(pool, history->intervals.at, history->intervals.count);
    history->rows[HISTORY_CGROUPS].interval =
        median_length(pool, load->intervals.at, load->intervals.count);
}

static void find_gaps(struct pool *pool, const struct recording *recording, struct history *history)
{
    int64_t start = history->span.start;
    size_t pause = 0;

    for (size_t i = 0; i <= history->intervals.count; i++) {
        bool is_last = i == history->intervals.count;
        int64_t end = is_last ? history->span.end : history->intervals.at[i].start;
        /* At either end, up to an interval is lost merely because samples have their own times. */
        int64_t allowed = history->interval * (i == 0 || is_last ? 3 : 1) / 2;
        bool was_paused;

        while (pause < recording->pauses.count && recording->pauses.at[pause] <= start)
            pause++;
        was_paused = pause < recording->pauses.count &&
                     recording->pauses.at[pause] <= end + history->interval / 2;
        if (end - start > allowed)
            list_add(pool, &history->gaps,
                     {{start, end},
                      was_paused ? "the counters were paused"
                                 : "nothing was logged, or the agent restarted"});
        if (!is_last)
            start = history->intervals.at[i].end;
    }
}

/* Memory is counted by controller, as in iMC1/3, UMC1/3 or chip1. NULL if that names no socket. */
static const char *chip_of(struct pool *pool, const char *instance)
{
    const char *socket = text_after(instance, "iMC") ?: text_after(instance, "UMC");

    if (socket)
        return pool_printf(pool, "socket%.*s", (int)strcspn(socket, "/"), socket);
    return text_after(instance, "chip") || text_after(instance, "socket") ? instance : NULL;
}

/* The name of the row that an instance's values go to; NULL to leave them out. */
static const char *row_of(struct pool *pool, enum history_kind kind, const char *instance)
{
    if (kind == HISTORY_CHIPS)
        return chip_of(pool, instance);
    if (kind == HISTORY_CGROUPS && strcmp(instance, "/") == 0)
        return NULL;
    if (kind == HISTORY_PROCESSES && strcmp(instance, "rest") == 0)
        return NULL;
    return instance;
}

static void add_to_row(struct pool *pool, struct history *history, enum history_kind kind,
                       const char *instance, enum row_measure measure, struct timeline timeline)
{
    struct history_rows *rows = &history->rows[kind];
    struct history_row *row = table_get_text(&rows->by_instance, instance);

    if (!row) {
        row = pool_new(pool, struct history_row);
        row->instance = instance;
        row->name = row->family = text_sanitize(pool_copy(pool, instance));
        list_add(pool, &rows->list, row);
        table_put_text(pool, &rows->by_instance, instance, row);
    }
    if (row->timelines[measure].values.count)
        timeline = derive_sum(pool, history, &row->timelines[measure], &timeline);
    row->timelines[measure] = timeline;
}

static enum row_measure load_of(const struct history_rows *rows)
{
    list_each (row, &rows->list)
        if ((*row)->timelines[ROW_BUSY].values.count)
            return ROW_BUSY;
    return ROW_CYCLES;
}

static void add_rows(struct pool *pool, struct recording *recording, struct history *history,
                     enum history_kind kind)
{
    for (enum row_measure measure = 0; measure < ROW_MEASURES; measure++) {
        struct track *track = &recording->rows[kind][measure];

        for (uint32_t slot = 0; slot < track->rows.count; slot++) {
            bool was_seen = track->rows.at[slot].was_seen;
            struct timeline timeline = track_resample(pool, track, slot, history);
            const char *instance =
                was_seen ? row_of(pool, kind, recording->instances.at[slot]) : NULL;

            if (instance)
                add_to_row(pool, history, kind, instance, measure, timeline);
        }
        history->rows[kind].outside[measure] = track->outside;
    }
    history->rows[kind].load = load_of(&history->rows[kind]);
}

static void add_nodes(struct pool *pool, const struct recording *recording, struct history *history)
{
    list_each (cpu, &history->rows[HISTORY_CPUS].list) {
        const char *node = table_get_text(&recording->nodes, (*cpu)->instance);

        if (node && (*cpu)->timelines[ROW_CYCLES].values.count)
            add_to_row(pool, history, HISTORY_NODES, node, ROW_CYCLES,
                       (*cpu)->timelines[ROW_CYCLES]);
    }
}

static void find_parents(struct history_rows *cgroups)
{
    list_each (row, &cgroups->list) {
        const char *path = (*row)->instance;

        for (size_t length = strlen(path); length-- > 1 && !(*row)->parent;) {
            struct history_row *parent =
                path[length] == '/' ? table_get(&cgroups->by_instance, path, length) : NULL;

            if (parent)
                parent->has_children = true;
            (*row)->parent = parent;
        }
    }
}

/* "shop/web-7d9f8b6c5d-xkbqz" gives "shop/web". Kubernetes makes such suffixes without vowels. */
static const char *family_of(struct pool *pool, const char *name)
{
    text_list words = text_split(pool, name, "-_.@ "), kept = {0};

    list_each (word, &words)
        if (word == words.at || (!strpbrk(*word, DIGITS) && strpbrk(*word, "aeiouy")))
            list_add(pool, &kept, *word);
    return text_join(pool, &kept, "-", SIZE_MAX);
}

static void name_cgroups(struct pool *pool, const struct recording *recording,
                         struct history_rows *cgroups)
{
    text_list paths = {0}, known = {0}, names;

    list_each (row, &cgroups->list) {
        const char *name = table_get_text(&recording->known_names, (*row)->instance);

        list_add(pool, &paths, (*row)->name);
        list_add(pool, &known, name ? text_sanitize(pool_copy(pool, name)) : NULL);
    }
    names = cgroup_names(pool, &paths, &known, false);
    for (size_t i = 0; i < names.count; i++) {
        cgroups->list.at[i]->name = names.at[i];
        cgroups->list.at[i]->family = family_of(pool, names.at[i]);
        table_put_text(pool, &cgroups->by_name, names.at[i], cgroups->list.at[i]);
    }
}

/* "001234.1 cc1" is a process, and "sum3fa2c1 cc1" the sum of short ones. */
static void name_processes(struct pool *pool, struct history_rows *processes)
{
    list_each (row, &processes->list) {
        const char *name = (*row)->name, *command = text_after_space(name);

        if (command && text_after(name, "sum"))
            (*row)->name = pool_printf(pool, "%s (short processes)", command);
        else if (command)
            (*row)->name = pool_printf(pool, "%s (pid %ld)", command, strtol(name, NULL, 10));
    }
}

static int by_instance(const void *a, const void *b)
{
    return strverscmp((*(struct history_row *const *)a)->instance,
                      (*(struct history_row *const *)b)->instance);
}

static void add_machine(struct pool *pool, struct recording *recording, struct history *history)
{
    struct timeline busy_share =
        track_resample(pool, &recording->machine[INPUT_BUSY_SHARE], 0, history);
    struct timeline stolen =
        track_resample(pool, &recording->machine[INPUT_STOLEN_CPUS], 0, history);

    for (enum history_measure measure = 0; measure < MEASURES; measure++)
        history->machine[measure] = track_resample(pool, &recording->machine[measure], 0, history);
    history->cpus = recording->cpus ?: (double)history->rows[HISTORY_CPUS].list.count;
    if (history->cpus > 0) {
        history->machine[MEASURE_STEAL] = derive_multiple(&stolen, 100 / history->cpus);
        if (!history->machine[MEASURE_BUSY].values.count)
            history->machine[MEASURE_BUSY] = derive_multiple(&busy_share, history->cpus);
    }
    if (recording->ipc_is_unsound)
        history->machine[MEASURE_INSTRUCTIONS] = (struct timeline){0};
}

struct history history_read(struct invocation *invocation, int64_t margin)
{
    struct pool *pool = &invocation->pool;
    struct recording recording = {0};
    struct history history;

    recording_read(invocation, margin, &recording);
    if (!recording.has_agent)
        errx(EXIT_FAILURE,
             "%s has no perfevent metrics; `pcp perfevent status` says whether they are logged",
             invocation->archive);
    history = (struct history){.host = recording.host,
                               .span = recording.span,
                               .asked = recording.asked,
                               .was_multiplexed = recording.was_multiplexed};
    history.goes_on = margin && history.span.end == history.asked.end + margin;
    find_intervals(pool, &recording, &history);
    find_gaps(pool, &recording, &history);
    for (enum history_kind kind = 0; kind < HISTORY_KINDS; kind++)
        add_rows(pool, &recording, &history, kind);
    add_nodes(pool, &recording, &history);
    for (enum history_kind kind = 0; kind < HISTORY_KINDS; kind++)
        list_sort(&history.rows[kind].list, by_instance);
    find_parents(&history.rows[HISTORY_CGROUPS]);
    name_cgroups(pool, &recording, &history.rows[HISTORY_CGROUPS]);
    name_processes(pool, &history.rows[HISTORY_PROCESSES]);
    add_machine(pool, &recording, &history);
    derive_measures(pool, &history);
    return history;
}
