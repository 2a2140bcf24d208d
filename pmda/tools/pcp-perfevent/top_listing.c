/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_listing.h"

#include <err.h>
#include <errno.h>

#include "metrics/builtin.h"
#include "tools/pcp-perfevent/demand.h"
#include "tools/pcp-perfevent/top_host.h"

#define ADD_A_SECTION "add a [processes] section to the agent's config"

static int ask_for_tasks(const struct listing *listing)
{
    return demand_tasks(listing->scope.kind == ROWS_THREADS ? DEMAND_THREADS : DEMAND_PROCESSES);
}

static const char *why_no_cgroups(const struct listing *listing)
{
    if (listing->sampler.archive)
        return "the archive has no counts by cgroup; have pmlogger log perfevent.cgroup, as "
               "pmlogconf's group perfevent/cgroups does";
    return "the agent serves nothing by cgroup; try --processes, or add a [cgroups] section with "
           "lines such as `match = /system.slice/*.service` and `events = ipc` to its config and "
           "reload, or if it has one, see `pcp perfevent status`";
}

/* `refusal` is the error of asking for them on demand. */
static const char *why_no_processes(const struct listing *listing, int refusal)
{
    if (listing->sampler.archive)
        return "the archive has no counts by process; " ADD_A_SECTION
               ", and log pmlogconf's group perfevent/processes";
    if (refusal == PM_ERR_PERMISSION)
        return "only root on the agent's own machine can have processes counted on demand; run "
               "this as root there, or " ADD_A_SECTION;
    if (refusal == PM_ERR_NAME)
        return "this version of the agent cannot count by process; upgrade it";
    if (refusal == -EOPNOTSUPP)
        return "counting by process needs BPF, which the agent cannot use; perfevent-cgroups(5) "
               "says what that takes";
    return "the agent cannot count by process now; see `pcp perfevent status`";
}

static const struct watched *watch_status(struct listing *listing, const char *subtree,
                                          const char *name)
{
    return sampler_watch(&listing->sampler,
                         pool_printf(&listing->invocation.pool, STATUS "%s.%s", subtree, name),
                         WATCH_FOLLOWING);
}

static void watch_statuses(struct listing *listing, const char *subtree)
{
    listing->paused = sampler_watch(&listing->sampler, STATUS "paused", WATCH_FOLLOWING);
    listing->shed = watch_status(listing, "attribution", "shed");
    listing->coverage = listing->sampler.coverage = watch_status(listing, subtree, "coverage");
    listing->sampler.start_time = watch_status(listing, subtree, "start_time");
    listing->end_time = watch_status(listing, subtree, "end_time");
    listing->container_names = sampler_watch(&listing->sampler, "containers.name", WATCH_FOLLOWING);
    if (listing->scope.kind == ROWS_CGROUPS) {
        listing->named = watch_status(listing, subtree, "named");
        host_watch(listing);
        return;
    }
    listing->command = watch_status(listing, subtree, "command");
    listing->uid = watch_status(listing, subtree, "uid");
    listing->cgroup = watch_status(listing, subtree, "cgroup");
    listing->pid = watch_status(listing, subtree, "pid");
    listing->tid = watch_status(listing, subtree, "tid");
}

static void watch_columns(struct listing *listing)
{
    list_each (column, &listing->columns) {
        enum watch_role role = column == listing->columns.at ? WATCH_LEADING : WATCH_FOLLOWING;

        column->watched = sampler_watch(&listing->sampler, column->metric, role);
        if (column->fallback_metric)
            column->fallback = sampler_watch(&listing->sampler, column->fallback_metric, role);
        if (!column->watched)
            errx(EXIT_FAILURE, "%s has just gone, as after a reload; try again", column->heading);
    }
}

static void take_order(struct listing *listing, const struct listing *parent)
{
    const struct column *sorted = &parent->columns.at[parent->sort_column];

    list_each (column, &listing->columns) {
        if (strcmp(column->heading, sorted->heading) == 0) {
            listing->sort_column = (size_t)(column - listing->columns.at);
            listing->lowest_first = parent->lowest_first;
        }
    }
}

static void choose_columns(struct listing *listing, const column_list *all,
                           const struct listing *parent)
{
    struct pool *pool = &listing->invocation.pool;
    text_list words = {0};

    for (int i = 0; i < listing->invocation.operand_count; i++)
        if (!parent || columns_have(pool, all, listing->invocation.operands[i]))
            list_add(pool, &words, listing->invocation.operands[i]);
    listing->columns = columns_choose(pool, all, &words, row_noun(listing->scope.kind));
    if (parent)
        take_order(listing, parent);
    else
        listing->lowest_first = listing->invocation.lowest_first;
}

const char *listing_open(struct listing *listing, const struct invocation *invocation,
                         struct scope scope, const struct listing *parent)
{
    struct pool *pool = &listing->invocation.pool;
    const char *subtree = "cgroup";
    column_list all;
    int refusal = 0;

    *listing = (struct listing){.invocation = *invocation, .scope = scope};
    *pool = (struct pool){0};
    if (scope.cgroup)
        listing->scope.cgroup = pool_copy(pool, scope.cgroup);
    sampler_open(&listing->sampler, &listing->invocation);
    if (scope.kind != ROWS_CGROUPS) {
        refusal = invocation->archive ? PM_ERR_NOTHOST : ask_for_tasks(listing);
        listing->is_on_demand = refusal >= 0;
        subtree = listing->is_on_demand ? "task" : "process";
    }
    all = columns_find(pool, subtree);
    if (all.count)
        choose_columns(listing, &all, parent);
    if (!listing->columns.count)
        return scope.kind == ROWS_CGROUPS ? why_no_cgroups(listing)
                                          : why_no_processes(listing, refusal);
    watch_columns(listing);
    watch_statuses(listing, subtree);
    return NULL;
}

bool listing_next(struct listing *listing)
{
    if (!sampler_next(&listing->sampler))
        return false;
    /* An agent that has been restarted does not know that it was asked. */
    if (listing->is_on_demand && !listing->columns.at->watched->readings.count)
        ask_for_tasks(listing);
    return true;
}

void listing_close(struct listing *listing)
{
    sampler_close(&listing->sampler);
    pool_free(&listing->invocation.pool);
}
