/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_ranking.h"

#include <math.h>

#include "common/text.h"
#include "machine/cgroup_identity.h"
#include "tools/pcp-perfevent/row_interval.h"
#include "tools/pcp-perfevent/top_host.h"
#include "tools/pcp-perfevent/top_names.h"

/* What is missing comes last in either direction. */
static int by_value(double ours, double theirs, bool lowest_first)
{
    if (!isnan(ours) != !isnan(theirs))
        return isnan(ours) ? 1 : -1;
    return lowest_first ? THREE_WAY(ours, theirs) : THREE_WAY(theirs, ours);
}

/* The other columns settle a tie. */
static int by_values(const void *a, const void *b, void *state)
{
    const struct listing *listing = ((const struct ranking *)state)->listing;
    const struct row *left = a, *right = b;
    int order = by_value(left->values[listing->sort_column], right->values[listing->sort_column],
                         listing->lowest_first);

    /* On an idle machine the rest would always lead. */
    if (left->is_rest != right->is_rest)
        return left->is_rest ? 1 : -1;
    for (size_t i = 0; i < listing->columns.count && !order; i++)
        order = by_value(left->values[i], right->values[i], listing->lowest_first);
    return order ?: strcmp(left->name, right->name) ?: THREE_WAY(left->id, right->id);
}

static double number_of(const struct watched *metric, int id, double otherwise)
{
    const struct reading *reading = watched_reading_by_id(metric, id);

    return reading && reading->measured ? reading->value : otherwise;
}

static const char *text_of(const struct watched *metric, int id)
{
    const struct reading *reading = watched_reading_by_id(metric, id);

    return reading && reading->text && *reading->text ? reading->text : NULL;
}

static struct row row_of(struct pool *pool, const struct listing *listing,
                         const struct reading *reading)
{
    const struct reading *coverage = watched_reading_by_id(listing->coverage, reading->id);
    int id = reading->id;
    const char *command = text_of(listing->command, id);
    struct row row = {.id = id,
                      .name = reading->instance,
                      .values = pool_alloc(pool, listing->columns.count, sizeof(double)),
                      .path = listing->scope.kind == ROWS_CGROUPS ? reading->instance
                                                                  : text_of(listing->cgroup, id),
                      .pid = (int)number_of(listing->pid, id, 0),
                      .tid = (int)number_of(listing->tid, id, 0),
                      .uid = (int64_t)number_of(listing->uid, id, NO_UID),
                      .is_partial =
                          coverage && row_is_partial(coverage->earlier_count, coverage->count,
                                                     sampler_saw_begin(&listing->sampler, id)),
                      .has_ended = !isnan(number_of(listing->end_time, id, NAN))};

    if (command) {
        row.name = row.pid ? command : pool_printf(pool, "%s (sum)", command);
    } else if (listing->command && strcmp(row.name, "rest") == 0) {
        row.name = "rest, and idle";
        row.is_rest = true;
    }
    for (size_t i = 0; i < listing->columns.count; i++) {
        const struct column *column = &listing->columns.at[i];
        const struct reading *own = watched_reading_by_id(column->watched, id);

        row.is_partial |= own && own->method == METHOD_PARTIAL;
        row.values[i] =
            column->factor * number_of(column->watched, id, number_of(column->fallback, id, NAN));
    }
    return row;
}

/* A cgroup that is not given from the root, as `sshd.service`, can be anywhere in the path. */
static bool is_within(const char *path, const char *cgroup)
{
    size_t length = strlen(cgroup);

    if (strcmp(cgroup, "/") == 0)
        return true;
    for (const char *at = path; (at = strstr(at, cgroup)); at++) {
        bool begins_a_name = *cgroup == '/' ? at == path : at > path && at[-1] == '/';

        if (begins_a_name && (!at[length] || at[length] == '/'))
            return true;
    }
    return false;
}

/* The pids of the processes that have rows of their own. */
static struct table pids_apart(struct pool *pool, const struct listing *listing)
{
    struct table pids = {0};

    if (listing->pid)
        list_each (pid, &listing->pid->readings)
            if (pid->measured && !number_of(listing->tid, pid->id, 0))
                table_add(pool, &pids, &(int){(int)pid->value}, sizeof(int));
    return pids;
}

/* No work is listed twice, though on demand the agent serves threads beside their processes. */
static bool is_in_scope(const struct listing *listing, const struct table *pids,
                        const struct row *row)
{
    const struct scope *scope = &listing->scope;

    if (scope->cgroup && !(row->path && is_within(row->path, scope->cgroup)))
        return false;
    if (scope->pid)
        return row->tid && row->pid == scope->pid;
    if (!row->pid)
        return true;
    if (scope->kind != ROWS_THREADS)
        return !row->tid || !listing->is_on_demand;
    /* Any other thread is in its command's sum. */
    return row->tid && (!listing->is_on_demand || table_get(pids, &row->pid, sizeof(int)));
}

/* The agent's name for it, or else that of PCP's root agent. NULL if neither has one. */
static const char *known_name(struct pool *pool, const struct listing *listing,
                              const struct row *row)
{
    const struct reading *named = watched_reading_by_id(listing->named, row->id), *container;
    const char *id;

    if (named)
        return text_after_space(named->instance);
    id = listing->container_names
             ? cgroup_identify(pool, strrchr(row->path, '/') ?: "").container_id
             : NULL;
    container = id ? watched_reading(listing->container_names, id) : NULL;
    return container ? text_of(listing->container_names, container->id) : NULL;
}

static void name_cgroups(struct pool *pool, struct ranking *ranking)
{
    const struct listing *listing = ranking->listing;
    bool are_cgroups = listing->scope.kind == ROWS_CGROUPS;
    size_t *places = pool_alloc(pool, ranking->rows.count, sizeof(*places));
    struct table first_places = {0};
    text_list paths = {0}, known_names = {0}, names;

    /* Processes share a cgroup, whereas two cgroups whose paths look the same are still two. */
    for (size_t i = 0; i < ranking->rows.count; i++) {
        const char *path = ranking->rows.at[i].path;
        const size_t *known = path && !are_cgroups ? table_get_text(&first_places, path) : NULL;

        places[i] = known ? *known : paths.count;
        if (path && !known) {
            list_add(pool, &paths, path);
            list_add(pool, &known_names, known_name(pool, listing, &ranking->rows.at[i]));
            table_put_text(pool, &first_places, path, &places[i]);
        }
    }
    names = cgroup_names(pool, &paths, &known_names, listing->invocation.whole_paths);
    for (size_t i = 0; i < ranking->rows.count; i++) {
        struct row *row = &ranking->rows.at[i];

        if (row->path)
            row->cgroup_name = names.at[places[i]];
        if (are_cgroups)
            row->name = row->cgroup_name;
    }
}

static bool was_paused(const struct listing *listing)
{
    const struct reading *paused = watched_reading(listing->paused, "");

    return paused && (paused->count > 0 || paused->earlier_count > 0);
}

static bool has_threads(const struct ranking *ranking)
{
    list_each (row, &ranking->rows)
        if (row->tid)
            return true;
    return false;
}

static const char *why_no_values(struct pool *pool, const struct ranking *ranking)
{
    const struct listing *listing = ranking->listing;
    const char *noun = row_noun(listing->scope.kind);
    bool logged = listing->sampler.archive;

    if (ranking->rows.count)
        return pool_printf(pool, "no %s has a value to rank by; %s", noun,
                           logged ? "pick another time with -S"
                                  : "see `pcp perfevent status`, or give a longer -t");
    if (logged)
        return pool_printf(pool, "no %s was counted then; pick another time with -S", noun);
    if (listing->is_on_demand)
        return pool_printf(pool, "no such %s has run yet", noun);
    if (listing->scope.kind != ROWS_CGROUPS)
        return pool_printf(
            pool,
            "the agent shows you no such %s; only its own machine's users see any, and root all",
            noun);
    return "no cgroup is being counted; see `pcp perfevent status`";
}

static bool has_means(const struct column *column)
{
    list_each (reading, &column->watched->readings)
        if (reading->measured && reading->method >= METHOD_MEAN)
            return true;
    return false;
}

static void add_notes(struct pool *pool, struct ranking *ranking)
{
    const struct listing *listing = ranking->listing;
    const char *shed = text_of(listing->shed, (int)PM_IN_NULL);
    bool logged = listing->sampler.archive;

    if (listing->scope.kind == ROWS_THREADS && !listing->is_on_demand && !has_threads(ranking))
        list_add(pool, &ranking->notes,
                 "threads need `threads = yes` under [processes], or root on the live machine");
    if (was_paused(listing))
        list_add(pool, &ranking->notes,
                 logged ? "perfalloc had paused the counters; pick another time with -S"
                        : "perfalloc has paused the counters; wait until it has ended");
    if (shed)
        list_add(pool, &ranking->notes,
                 pool_printf(pool, "shed, to keep within [agent] max_overhead: %s", shed));
    if (!ranking->has_values && !ranking->notes.count)
        list_add(pool, &ranking->notes, why_no_values(pool, ranking));
    if (listing->sampler.caveat)
        list_add(pool, &ranking->notes, listing->sampler.caveat);
    list_each (column, &listing->columns)
        if (has_means(column))
            list_add(pool, &ranking->notes,
                     pool_printf(pool,
                                 "%s is the mean of its samples, as the counters cannot give it",
                                 column->heading));
}

struct ranking ranking_make(struct pool *pool, const struct listing *listing)
{
    const struct column *leading = listing->columns.at;
    const struct watched *first = leading->fallback && !leading->watched->readings.count
                                      ? leading->fallback
                                      : leading->watched;
    const struct table pids = pids_apart(pool, listing);
    struct ranking ranking = {.listing = listing};

    list_each (reading, &first->readings) {
        struct row row = row_of(pool, listing, reading);

        if (!is_in_scope(listing, &pids, &row))
            continue;
        list_add(pool, &ranking.rows, row);
        ranking.has_values |= !isnan(row.values[listing->sort_column]);
    }
    name_cgroups(pool, &ranking);
    if (ranking.rows.count)
        qsort_r(ranking.rows.at, ranking.rows.count, sizeof(struct row), by_values, &ranking);
    /* A pause would lower the host's counts too, and shed work would pass for the rest. */
    if (listing->scope.kind == ROWS_CGROUPS && !was_paused(listing) &&
        !text_of(listing->shed, (int)PM_IN_NULL))
        host_add_rows(pool, &ranking);
    if (listing->sampler.taken)
        add_notes(pool, &ranking);
    return ranking;
}
