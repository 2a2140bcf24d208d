/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `top`: ranks the cgroups in each sample, or says why there is nothing to rank. */
#include <err.h>
#include <math.h>

#include "metrics/builtin.h"
#include "tools/pcp-perfevent/top_names.h"
#include "tools/pcp-perfevent/top_print.h"

struct top {
    const struct invocation *invocation;
    struct sampler sampler;
    column_list columns;
    const struct watched *paused;
    enum output_style style;
    size_t most_rows;
};

static const char *why_no_metrics(const struct sampler *sampler)
{
    if (sampler->archive)
        return "the archive has no counts by cgroup; have pmlogger log perfevent.cgroup, as "
               "pmlogconf's group perfevent/cgroups does";
    return "the agent serves nothing by cgroup; add a [cgroups] section with lines such as "
           "`match = /system.slice/*.service` and `events = ipc` to its config and restart pmcd, "
           "or if it has one, see `pcp perfevent status`";
}

/* NULL if some cgroup can be ranked. */
static const char *why_no_values(const struct top *top, const struct ranking *ranking)
{
    const double *paused = watched_value(top->paused, "");
    bool logged = top->sampler.archive;

    if (ranking->rows.count && !isnan(ranking->rows.at[0].values[0]))
        return NULL;
    if (paused && *paused != 0)
        return logged ? "perfalloc had paused the agent; pick another time with -S"
                      : "perfalloc has paused the agent; wait until it has ended";
    if (!ranking->rows.count)
        return logged ? "no cgroup was counted then; pick another time with -S"
                      : "no cgroup is being counted; see `pcp perfevent status`";
    return logged ? "no cgroup has a value to rank by; pick another time with -S"
                  : "no cgroup has a value to rank by; see `pcp perfevent status`, or give a "
                    "longer -t";
}

/* What is missing comes last in either direction, and the later columns settle a tie. */
static int by_values(const void *a, const void *b, void *state)
{
    const struct ranking *ranking = state;
    const struct row *left = a, *right = b;

    for (size_t i = 0; i < ranking->columns->count; i++) {
        double ours = left->values[i], theirs = right->values[i];
        int order = ranking->lowest_first ? THREE_WAY(ours, theirs) : THREE_WAY(theirs, ours);

        if (!isnan(ours) != !isnan(theirs))
            return isnan(ours) ? 1 : -1;
        if (order)
            return order;
    }
    return strcmp(left->name, right->name);
}

static struct row row_of(struct pool *pool, const column_list *columns, int id, const char *name)
{
    struct row row = {name, pool_alloc(pool, columns->count, sizeof(double))};

    for (size_t i = 0; i < columns->count; i++) {
        const struct reading *reading = watched_reading_by_id(columns->at[i].watched, id);

        if (!reading || !reading->measured)
            reading = watched_reading_by_id(columns->at[i].fallback, id);
        row.values[i] = reading && reading->measured ? reading->value * columns->at[i].factor : NAN;
    }
    return row;
}

static struct ranking rank(struct pool *pool, const struct top *top)
{
    const struct column *leading = top->columns.at;
    const struct watched *first = leading->fallback && !leading->watched->readings.count
                                      ? leading->fallback
                                      : leading->watched;
    struct ranking ranking = {.sampler = &top->sampler,
                              .columns = &top->columns,
                              .most_rows = top->most_rows,
                              .lowest_first = top->invocation->lowest_first};
    text_list paths = {0}, names;

    list_each (reading, &first->readings)
        list_add(pool, &paths, reading->instance);
    names = cgroup_names(pool, &paths, top->invocation->whole_paths);
    for (size_t i = 0; i < names.count; i++)
        list_add(pool, &ranking.rows,
                 row_of(pool, &top->columns, first->readings.at[i].id, names.at[i]));
    if (ranking.rows.count)
        qsort_r(ranking.rows.at, ranking.rows.count, sizeof(struct row), by_values, &ranking);
    ranking.remark = why_no_values(top, &ranking);
    return ranking;
}

/* False if no cgroup could be ranked. */
static bool show_sample(const struct top *top)
{
    struct pool scratch = {0};
    struct ranking ranking = rank(&scratch, top);

    ranking_print(&ranking, top->style);
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write");
    if (ranking.remark && top->style != OUTPUT_REDRAWN)
        warnx("%s", ranking.remark);
    pool_free(&scratch);
    return !ranking.remark;
}

/* An archive's samples come all at once, so redrawing would leave only the last to be read. */
static enum output_style choose_style(const struct invocation *invocation)
{
    if (!isatty(STDOUT_FILENO) || strcmp(getenv("TERM") ?: "dumb", "dumb") == 0)
        return OUTPUT_PLAIN;
    return invocation->archive ? OUTPUT_FITTED : OUTPUT_REDRAWN;
}

static void watch_columns(struct top *top, struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    const column_list all = columns_find(pool);

    if (all.count)
        top->columns = columns_choose(pool, &all, invocation->operands, invocation->operand_count);
    if (!top->columns.count)
        errx(EXIT_FAILURE, "%s", why_no_metrics(&top->sampler));
    list_each (column, &top->columns) {
        enum watch_role role = column == top->columns.at ? WATCH_LEADING : WATCH_COMPANION;

        column->watched = sampler_watch(&top->sampler, column->metric, role);
        if (column->fallback_metric)
            column->fallback = sampler_watch(&top->sampler, column->fallback_metric, role);
        if (!column->watched)
            errx(EXIT_FAILURE, "%s has just gone, as after a reload; try again", column->heading);
    }
}

int command_top(struct invocation *invocation)
{
    struct top top = {.invocation = invocation, .style = choose_style(invocation)};
    bool has_ranked = false;

    top.most_rows = invocation->rows ? (size_t)option_count('n', invocation->rows) : SIZE_MAX;
    sampler_open(&top.sampler, invocation);
    if (top.style == OUTPUT_REDRAWN && !invocation->samples)
        top.sampler.wanted = INT_MAX;
    watch_columns(&top, invocation);
    top.paused = sampler_watch(&top.sampler, STATUS "paused", WATCH_COMPANION);
    /* A whole screen at a time does not flicker. */
    setvbuf(stdout, NULL, _IOFBF, 0);
    for (bool is_first = true; sampler_next(&top.sampler); is_first = false) {
        if (!is_first && top.style != OUTPUT_REDRAWN)
            putchar('\n');
        has_ranked |= show_sample(&top);
    }
    sampler_close(&top.sampler);
    return has_ranked ? EXIT_SUCCESS : EXIT_FAILURE;
}
