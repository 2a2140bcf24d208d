/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/report_text.h"

#include "common/clock.h"
#include "common/text.h"

#define DATE_LENGTH strlen("2026-12-24")
#define MINUTE ((int64_t)SECOND * 60)

enum {
    NAMED = 3 /* cgroups or processes in a sentence */
};

static const char *date_and_time(struct pool *pool, const struct history *history, int64_t time)
{
    const char *whole;

    if (history->interval < MINUTE - MINUTE / 10 && history->interval)
        return client_format_time(pool, time + (int64_t)SECOND / 2);
    whole = client_format_time(pool, time + MINUTE / 2);
    return pool_slice(pool, whole, strlen(whole) - strlen(":00"));
}

const char *text_of_span(struct pool *pool, const struct history *history, struct time_span span)
{
    const char *start = date_and_time(pool, history, span.start);
    const char *end = date_and_time(pool, history, span.end);

    return pool_printf(pool, "%s to %s", start,
                       strncmp(start, end, DATE_LENGTH) == 0 ? end + DATE_LENGTH + 1 : end);
}

const char *text_of_hours(struct pool *pool, const struct history *history, struct time_span span)
{
    return pool_printf(pool, "%s to %s", date_and_time(pool, history, span.start) + DATE_LENGTH + 1,
                       date_and_time(pool, history, span.end) + DATE_LENGTH + 1);
}

const char *text_of_duration(struct pool *pool, int64_t duration)
{
    double seconds = (double)duration / SECOND;

    if (seconds < 99.5)
        return pool_printf(pool, "%.2g s", seconds < 10 ? seconds : round(seconds));
    if (seconds < 2 * 3600)
        return pool_printf(pool, "%.0f min", seconds / 60);
    if (seconds < 3 * 24 * 3600)
        return pool_printf(pool, "%.1f hours", seconds / 3600);
    return pool_printf(pool, "%.1f days", seconds / 3600 / 24);
}

/* "a", "a and b", or "a, b, and c", since the parts have figures with words between them. */
static const char *enumerate(struct pool *pool, const text_list *parts)
{
    text_list others = {parts->at, parts->count - 1, 0};

    if (!others.count)
        return parts->at[0];
    return pool_printf(pool, "%s%s and %s", text_join(pool, &others, ", ", SIZE_MAX),
                       others.count > 1 ? "," : "", *list_last(parts));
}

/* With about three digits, and without its unit unless that is a sign. */
static const char *figure(struct pool *pool, const struct measure_info *measure, double value)
{
    const char *prefix = strcmp(measure->unit, "/s") == 0 ? " kMGTPE" : " ";
    int decimals;

    if (strcmp(measure->unit, "%") == 0)
        return pool_printf(pool, "%.0f%%", fmax(value, 0));
    for (; value >= 999.5 && prefix[1]; prefix++)
        value /= 1000;
    decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return pool_printf(pool, "%.*f%.*s", value == 0 ? 0 : decimals, value, *prefix != ' ', prefix);
}

static const char *unit_after(struct pool *pool, const struct measure_info *measure)
{
    if (strcmp(measure->unit, "/s") == 0)
        return " a second";
    return *measure->unit && *measure->unit != '%' ? pool_printf(pool, " %s", measure->unit) : "";
}

static const char *from_to(struct pool *pool, const struct shift *shift)
{
    return pool_printf(pool, "from %s to %s%s", figure(pool, shift->measure, shift->usual),
                       figure(pool, shift->measure, shift->value),
                       unit_after(pool, shift->measure));
}

static const char *moved(struct pool *pool, const char *label, const struct shift *shift)
{
    return pool_printf(pool, "%s %s %s", label, shift->value > shift->usual ? "rose" : "fell",
                       from_to(pool, shift));
}

static void add_verdict(struct pool *pool, const struct contrast *contrast, text_list *sentences)
{
    const struct shift *ghz = &contrast->machine[MEASURE_GHZ];
    double cpi = contrast->relative_cpi;

    if (contrast->speed < 0 && contrast->machine[MEASURE_STEAL].measure)
        list_add(pool, sentences, "The hypervisor gave the CPUs to other guests.");
    if (contrast->speed && ghz->measure)
        list_add(pool, sentences,
                 pool_printf(pool, "The clock ran %.0f%% %s.",
                             100 * fabs(ghz->value / ghz->usual - 1),
                             ghz->value < ghz->usual ? "slower" : "faster"));
    if (contrast->speed && fabs(cpi - 1) >= 0.025)
        list_add(pool, sentences,
                 pool_printf(pool, "The same work took %.0f%% %s cycles.", 100 * fabs(cpi - 1),
                             cpi > 1 ? "more" : "fewer"));
    if (contrast->load > 0 && !contrast->speed && !isnan(cpi))
        list_add(pool, sentences, "There was more work, and the usual work ran no slower.");
}

static void add_sentence(struct pool *pool, text_list *sentences, const text_list *clauses,
                         bool may_capitalize)
{
    char *sentence;

    if (!clauses->count)
        return;
    sentence = pool_printf(pool, "%s.", enumerate(pool, clauses));
    if (may_capitalize && *sentence >= 'a' && *sentence <= 'z')
        *sentence -= 'a' - 'A';
    list_add(pool, sentences, sentence);
}

static const char *label_of(struct pool *pool, const struct contrast *contrast,
                            enum history_measure measure)
{
    const struct shift *shift = &contrast->machine[measure];
    const struct history_row *busiest = measure == MEASURE_IMBALANCE       ? contrast->busiest_chip
                                        : measure == MEASURE_CPU_IMBALANCE ? contrast->busiest_node
                                                                           : NULL;

    if (!busiest || shift->value < shift->usual)
        return shift->measure->label;
    return pool_printf(pool, "%s, now %s's,", shift->measure->label, busiest->name);
}

static text_list clauses_of(struct pool *pool, const struct contrast *contrast,
                            enum history_measure first, enum history_measure last)
{
    text_list clauses = {0};

    for (enum history_measure measure = first; measure <= last; measure++)
        if (contrast->machine[measure].measure)
            list_add(pool, &clauses,
                     moved(pool, label_of(pool, contrast, measure), &contrast->machine[measure]));
    return clauses;
}

/* The shares add up to the whole, so those that fell only make room for those that rose. */
static void add_topdown(struct pool *pool, const struct contrast *contrast, text_list *sentences)
{
    text_list clauses = {0};

    for (enum history_measure measure = MEASURE_RETIRING; measure <= MEASURE_MEMORY_BOUND;
         measure++) {
        const struct shift *shift = &contrast->machine[measure];

        if (shift->measure && shift->value > shift->usual)
            list_add(pool, &clauses, moved(pool, shift->measure->label, shift));
    }
    if (clauses.count)
        list_add(pool, sentences, pool_printf(pool, "In topdown, %s.", enumerate(pool, &clauses)));
}

static void add_machine(struct pool *pool, const struct contrast *contrast, text_list *sentences)
{
    static const enum history_measure groups[][2] = {
        {MEASURE_BUSY, MEASURE_CYCLES},
        {MEASURE_IPC, MEASURE_LLC_MPKI},
        {MEASURE_MEMORY, MEASURE_POWER},
        {MEASURE_IMBALANCE, MEASURE_CPU_IMBALANCE},
        {MEASURE_CONTEXT_SWITCHES, MEASURE_MAJOR_FAULTS}};

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        text_list clauses = clauses_of(pool, contrast, groups[i][0], groups[i][1]);

        add_sentence(pool, sentences, &clauses, true);
        if (groups[i][0] == MEASURE_IPC)
            add_topdown(pool, contrast, sentences);
    }
    if (contrast->mix_is_unknown)
        list_add(pool, sentences,
                 "Without IPC by cgroup, it is not known whether the usual work ran slower, or the "
                 "new work has a lower IPC.");
}

static const char *growth_of(struct pool *pool, const struct row_shift *row, bool is_first)
{
    const struct shift *shift = &row->shift;
    const char *misses =
        row->misses.measure ? moved(pool, "its last-level misses", &row->misses) : NULL;
    const char *what = strcmp(shift->measure->key, "cycles") == 0 ? " in cycles" : "";

    if (shift->measure == row->misses.measure)
        return moved(pool, pool_printf(pool, "%s's last-level misses", row->row->name), shift);
    return pool_printf(pool, "%s %s%s %s%s%s", row->row->name,
                       shift->value > shift->usual ? "grew" : "shrank", what, from_to(pool, shift),
                       misses && is_first ? ", and " : "", misses && is_first ? misses : "");
}

static void add_growth(struct pool *pool, const row_shift_list *rows, size_t first,
                       text_list *sentences)
{
    text_list clauses = {0};

    for (size_t i = first; i < rows->count && i < NAMED; i++) {
        list_add(pool, &clauses, growth_of(pool, &rows->at[i], i == 0));
        if (i == 0 && rows->at[i].misses.measure) {
            add_sentence(pool, sentences, &clauses, false);
            clauses.count = 0;
        }
    }
    add_sentence(pool, sentences, &clauses, false);
}

/* A process is logged only while it is among the busiest, so 0 need not mean that it did nothing.
 */
static void add_processes(struct pool *pool, const row_shift_list *rows, text_list *sentences)
{
    text_list clauses = {0};

    for (size_t i = 0; i < rows->count && i < NAMED; i++) {
        const struct shift *shift = &rows->at[i].shift;

        list_add(pool, &clauses,
                 shift->usual > 0
                     ? growth_of(pool, &rows->at[i], false)
                     : pool_printf(pool, "%s joined the busiest, with %s%s%s",
                                   rows->at[i].row->name,
                                   figure(pool, shift->measure, shift->value),
                                   *shift->measure->unit == '/'
                                       ? pool_printf(pool, " %s", shift->measure->label)
                                       : "",
                                   unit_after(pool, shift->measure)));
    }
    if (clauses.count)
        list_add(pool, sentences,
                 pool_printf(pool, "Of the processes, %s.", enumerate(pool, &clauses)));
}

static void add_suffering(struct pool *pool, const struct contrast *contrast, text_list *sentences)
{
    const row_shift_list *rows = &contrast->suffered;
    text_list parts = {0};

    if (contrast->slowed_alone) {
        list_add(
            pool, sentences,
            pool_printf(
                pool,
                "The IPC of %s fell %s while its neighbours' held, so the cause is likely its own.",
                contrast->slowed_alone->name, from_to(pool, &rows->at[0].shift)));
        return;
    }
    for (size_t i = 0; i < rows->count && i < NAMED; i++)
        list_add(pool, &parts,
                 pool_printf(pool, "%s (%s)", rows->at[i].row->name,
                             text_after(from_to(pool, &rows->at[i].shift), "from ")));
    if (parts.count)
        list_add(pool, sentences,
                 pool_printf(pool, "IPC suffered most in %s.", enumerate(pool, &parts)));
}

text_list text_of_contrast(struct pool *pool, const struct contrast *contrast)
{
    text_list sentences = {0};

    add_verdict(pool, contrast, &sentences);
    add_machine(pool, contrast, &sentences);
    if (contrast->slowed_alone)
        add_suffering(pool, contrast, &sentences);
    add_growth(pool, &contrast->grew, contrast->slowed_alone ? 1 : 0, &sentences);
    if (contrast->has_cgroups && !contrast->grew.count && contrast->load >= 0 &&
        contrast->speed <= 0)
        list_add(pool, &sentences,
                 contrast->load > 0 ? "No cgroup that is counted accounts for it."
                                    : "No cgroup that is counted did more work.");
    add_processes(pool, &contrast->processes, &sentences);
    if (contrast->load <= 0 && contrast->speed >= 0)
        add_growth(pool, &contrast->shrank, 0, &sentences);
    if (!contrast->slowed_alone)
        add_suffering(pool, contrast, &sentences);
    return sentences;
}
