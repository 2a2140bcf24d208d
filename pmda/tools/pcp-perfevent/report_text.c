/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/report_text.h"

#include <ctype.h>

#include "common/text.h"
#include "tools/pcp-perfevent/si_prefix.h"

enum {
    NAMED = 3 /* cgroups or processes in a sentence */
};

struct writer {
    struct pool *pool;
    const struct contrast *contrast;
    text_list sentences;
};

static PRINTF_LIKE(2) char *say(struct writer *writer, const char *format, ...)
{
    va_list arguments;
    char *sentence;

    va_start(arguments, format);
    sentence = pool_vprintf(writer->pool, format, arguments);
    va_end(arguments);
    list_add(writer->pool, &writer->sentences, sentence);
    return sentence;
}

/* "a", "a and b", or "a, b, and c". */
static const char *enumerate(struct pool *pool, const text_list *parts)
{
    text_list others = {parts->at, parts->count - 1, 0};

    if (!others.count)
        return parts->at[0];
    return pool_printf(pool, "%s%s and %s", text_join(pool, &others, ", ", SIZE_MAX),
                       others.count > 1 || strchr(others.at[0], ',') ? "," : "", *list_last(parts));
}

/* With about three digits, and without its unit unless that is a sign. */
static const char *figure(struct pool *pool, const struct measure_info *measure, double value)
{
    const char *prefix = "";
    int decimals;

    if (strcmp(measure->unit, "%") == 0)
        return pool_printf(pool, "%.0f%%", fmax(value, 0));
    if (measure == &measures[MEASURE_CPUS])
        return pool_printf(pool, "%.0f", value);
    if (strcmp(measure->unit, "/s") == 0)
        prefix = si_prefix_scale(&value, 999.5);
    decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return pool_printf(pool, "%.*f%s", value == 0 ? 0 : decimals, value, prefix);
}

static const char *with_unit(struct pool *pool, const struct measure_info *measure, double value)
{
    const char *number = figure(pool, measure, value);

    if (strcmp(measure->unit, "/s") == 0)
        return pool_printf(pool, "%s a second", number);
    if (!*measure->unit || strcmp(measure->unit, "%") == 0)
        return number;
    return pool_printf(pool, "%s %s", number, measure->unit);
}

/* "1.20 to 0.80", or between two hosts "0.80, against 1.20". */
static const char *both_figures(const struct writer *writer, const struct shift *shift)
{
    const char *usual = figure(writer->pool, shift->measure, shift->usual);
    const char *value = with_unit(writer->pool, shift->measure, shift->value);

    if (shift == &writer->contrast->machine[MEASURE_BUSY] && writer->contrast->cpus > 0)
        value =
            pool_printf(writer->pool, "%s of %.0f CPUs",
                        figure(writer->pool, shift->measure, shift->value), writer->contrast->cpus);
    if (writer->contrast->is_between_hosts)
        return pool_printf(writer->pool, "%s, against %s", value, usual);
    return pool_printf(writer->pool, "%s to %s", usual, value);
}

/* Between two hosts nothing rose or fell, so `steady` is the verb. */
static const char *clause(const struct writer *writer, const char *subject,
                          const struct shift *shift, const char *up, const char *down,
                          const char *steady)
{
    if (writer->contrast->is_between_hosts)
        return pool_printf(writer->pool, "%s %s %s", subject, steady, both_figures(writer, shift));
    return pool_printf(writer->pool, "%s %s from %s", subject,
                       shift->value > shift->usual ? up : down, both_figures(writer, shift));
}

static const char *moved(const struct writer *writer, const char *subject,
                         const struct shift *shift)
{
    return clause(writer, subject, shift, "rose", "fell", text_ends(subject, "s") ? "were" : "was");
}

static bool is_clock_in_verdict(const struct contrast *contrast)
{
    const struct shift *ghz = &contrast->machine[MEASURE_GHZ];

    return ghz->measure && (ghz->value - ghz->usual) * contrast->speed > 0;
}

static void say_verdict(struct writer *writer)
{
    const struct contrast *contrast = writer->contrast;
    const struct shift *steal = &contrast->machine[MEASURE_STEAL],
                       *ipc = &contrast->machine[MEASURE_IPC];
    double cpi = contrast->relative_cpi;

    if (contrast->is_saturated)
        say(writer, "All the CPUs were busy.");
    if (steal->measure && steal->value > steal->usual)
        say(writer, "The hypervisor gave the CPUs to other guests.");
    if (is_clock_in_verdict(contrast))
        say(writer, "%s.", moved(writer, "The clock speed", &contrast->machine[MEASURE_GHZ]));
    if ((1 - cpi) * contrast->speed >= 0.04)
        say(writer, "The same work took %.0f%% %s cycles.", 100 * fabs(cpi - 1),
            cpi > 1 ? "more" : "fewer");
    if (contrast->load > 0 && !contrast->speed && !contrast->is_saturated && cpi < SLOWER_CPI)
        say(writer, "There was more work, and the usual work ran no slower.%s",
            ipc->measure && ipc->value < ipc->usual && cpi < 1.02
                ? " IPC fell only because the new work's is lower."
                : "");
}

static const char *name_of(const struct writer *writer, const struct row_shift *row)
{
    if (!row->replaced)
        return row->row->name;
    return pool_printf(writer->pool, "%s (in place of %s)", row->row->name, row->replaced->name);
}

static const char *growth_of(const struct writer *writer, const struct row_shift *row)
{
    const struct shift *shift = &row->shift;

    if (shift->measure == &measures[MEASURE_BUSY])
        return clause(writer, name_of(writer, row), shift, "grew", "shrank", "used");
    return moved(
        writer, pool_printf(writer->pool, "%s's %s", row->row->name, shift->measure->label), shift);
}

static void say_growth(struct writer *writer, const row_shift_list *rows, size_t first)
{
    const struct contrast *contrast = writer->contrast;
    text_list clauses = {0};

    for (size_t i = first; i < rows->count && i < NAMED; i++) {
        const struct row_shift *row = &rows->at[i];
        bool has_misses = row->misses.measure && row->misses.measure != row->shift.measure;

        if (i == 0 && has_misses && contrast->speed * (row->misses.value - row->misses.usual) < 0)
            say(writer, "%s, and %s.", growth_of(writer, row),
                moved(writer, "its last-level misses", &row->misses));
        else
            list_add(writer->pool, &clauses, growth_of(writer, row));
    }
    if (clauses.count)
        say(writer, "%s.", enumerate(writer->pool, &clauses));
}

/* A process is logged only while it is among the busiest, so 0 need not mean that it was idle. */
static void say_processes(struct writer *writer)
{
    const row_shift_list *rows = &writer->contrast->processes;
    struct pool *pool = writer->pool;
    text_list clauses = {0};

    for (size_t i = 0; i < rows->count && i < NAMED; i++) {
        const struct row_shift *row = &rows->at[i];
        const struct measure_info *measure = row->shift.measure;
        const char *amount = with_unit(pool, measure, row->shift.value);

        if (row->shift.usual > 0)
            list_add(pool, &clauses, growth_of(writer, row));
        else if (measure == &measures[MEASURE_BUSY])
            list_add(pool, &clauses, pool_printf(pool, "%s used %s", row->row->name, amount));
        else
            list_add(pool, &clauses,
                     pool_printf(pool, "%s's %s were %s", row->row->name, measure->label, amount));
    }
    if (clauses.count)
        say(writer, "Of the processes, %s.", enumerate(pool, &clauses));
}

static void say_suffering(struct writer *writer)
{
    const row_shift_list *rows = &writer->contrast->suffered;
    text_list parts = {0};

    for (size_t i = 0; i < rows->count && i < NAMED; i++)
        list_add(writer->pool, &parts,
                 pool_printf(writer->pool, "%s (%s)", rows->at[i].row->name,
                             both_figures(writer, &rows->at[i].shift)));
    if (parts.count)
        say(writer, "IPC suffered most in %s.", enumerate(writer->pool, &parts));
}

static void say_who(struct writer *writer)
{
    const struct contrast *contrast = writer->contrast;
    const struct history_row *alone = contrast->slowed_alone;
    const struct small_cgroups *small = &contrast->small;

    if (alone)
        say(writer, "%s, while its neighbours' held, so the cause is likely its own.",
            moved(writer,
                  pool_printf(writer->pool, "The IPC of %s",
                              name_of(writer, &contrast->suffered.at[0])),
                  &contrast->suffered.at[0].shift));
    say_growth(writer, &contrast->grew, alone ? 1 : 0);
    if (small->count)
        say(writer, "%s.",
            clause(writer,
                   pool_printf(writer->pool, "Between them, %zu small cgroups such as %s",
                               small->count, small->largest->name),
                   &small->sum, "grew", "shrank", "used"));
    else if (contrast->has_cgroups && !contrast->grew.count && contrast->load > 0)
        say(writer, "No cgroup that is counted accounts for it.");
    else if (contrast->has_cgroups && !contrast->grew.count && contrast->speed < 0)
        say(writer, "No cgroup that is counted did more work.");
    say_processes(writer);
    /* Those that were slowed did less work too, and are named for their IPC. */
    if (contrast->speed >= 0 || contrast_has_gone(contrast))
        say_growth(writer, &contrast->shrank, 0);
    if (!alone && contrast->speed < 0)
        say_suffering(writer);
}

static void say_measures(struct writer *writer, enum history_measure first,
                         enum history_measure last)
{
    text_list clauses = {0};
    char *sentence;

    for (enum history_measure measure = first; measure <= last; measure++) {
        const struct shift *shift = &writer->contrast->machine[measure];

        if (shift->measure && !(measure == MEASURE_GHZ && is_clock_in_verdict(writer->contrast)))
            list_add(writer->pool, &clauses, moved(writer, shift->measure->label, shift));
    }
    if (!clauses.count)
        return;
    sentence = say(writer, "%s.", enumerate(writer->pool, &clauses));
    *sentence = (char)toupper((unsigned char)*sentence);
}

/* The shares add up to the whole, so those that fell only make room for those that rose. */
static void say_topdown(struct writer *writer)
{
    text_list clauses = {0};

    for (enum history_measure measure = MEASURE_RETIRING; measure <= MEASURE_MEMORY_BOUND;
         measure++) {
        const struct shift *shift = &writer->contrast->machine[measure];

        if (shift->measure && shift->value > shift->usual)
            list_add(writer->pool, &clauses, moved(writer, shift->measure->label, shift));
    }
    if (clauses.count)
        say(writer, "In topdown, %s.", enumerate(writer->pool, &clauses));
}

static void say_imbalance(struct writer *writer, enum history_measure measure,
                          const struct history_row *busiest, const char *what)
{
    const struct shift *shift = &writer->contrast->machine[measure];

    if (shift->measure && busiest)
        say(writer, "%s had %.0f%% of the %s, where the busiest %s %.0f%%.", busiest->name,
            shift->value, what,
            writer->contrast->is_between_hosts ? "on the other host had" : "usually has",
            shift->usual);
}

text_list text_of_contrast(struct pool *pool, const struct contrast *contrast)
{
    struct writer writer = {pool, .contrast = contrast};

    say_verdict(&writer);
    say_who(&writer);
    say_measures(&writer, MEASURE_BUSY, MEASURE_CYCLES);
    say_measures(&writer, MEASURE_IPC, MEASURE_LLC_MPKI);
    if (contrast->mix_is_unknown)
        say(&writer, "The cgroups do not show whether the usual work ran slower, or the "
                     "new work has a lower IPC.");
    say_topdown(&writer);
    say_measures(&writer, MEASURE_MEMORY, MEASURE_POWER);
    say_imbalance(&writer, MEASURE_IMBALANCE, contrast->busiest_chip, "memory traffic");
    say_imbalance(&writer, MEASURE_CPU_IMBALANCE, contrast->busiest_node, "cycles");
    say_measures(&writer, MEASURE_CONTEXT_SWITCHES, MEASURE_MAJOR_FAULTS);
    return writer.sentences;
}
