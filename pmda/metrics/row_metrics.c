/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/row_metrics.h"

#include <inttypes.h>
#include <math.h>

#include "collector/row_sum.h"
#include "common/text.h"
#include "metrics/access.h"
#include "metrics/agent.h"

double row_metric_coverage(struct query query)
{
    return row_coverage(query.row);
}

/* A client below root gets it rounded up, so that no start precedes a sample that lacks it. */
static double date_for(struct query query, double seconds)
{
    const double steps = (double)SECOND / HOLD_NS;

    if (!access_is_root(query.agent->client))
        seconds = ceil(seconds * steps) / steps;
    return seconds > 0 ? seconds : NAN;
}

double row_metric_start_time(struct query query)
{
    return date_for(query, query.row->start_time);
}

double row_metric_end_time(struct query query)
{
    return date_for(query, query.row->end_time);
}

uint64_t row_metric_cpu_time(struct query query)
{
    return query.row->work_ns;
}

const char *row_metric_earlier_runs(struct query query)
{
    const struct earlier_runs *earlier = query.row->earlier;
    text_list texts = {0};

    if (!earlier)
        return NULL;
    list_each (run, earlier)
        list_add(query.scratch, &texts,
                 pool_printf(query.scratch,
                             "runs=%" PRIu64 " start_time=%.3f end_time=%.3f coverage=%g "
                             "cpu_time=%" PRIu64 "%s",
                             run->number, date_for(query, run->start_time),
                             date_for(query, run->end_time), run->coverage, run->work_ns,
                             run->totals));
    return pool_printf(
        query.scratch, "%s coverage_since=%g", text_join(query.scratch, &texts, ";", SIZE_MAX),
        row_coverage_since(query.row, list_last(earlier)->work_ns, list_last(earlier)->lost_ns));
}

const char *row_metric_name(struct query query)
{
    return row_known_name(query.row);
}

uint64_t row_metric_named(struct query query)
{
    return query.row->alias ? 1 : NO_NUMBER;
}

static const struct task *task_of(struct query query)
{
    return &((const struct task_row *)query.row)->task;
}

uint64_t row_metric_pid(struct query query)
{
    return task_of(query)->pid ?: NO_NUMBER;
}

uint64_t row_metric_tid(struct query query)
{
    return task_of(query)->tid ?: NO_NUMBER;
}

uint64_t row_metric_uid(struct query query)
{
    return task_of(query)->unit == TASK_REST ? NO_NUMBER : task_of(query)->uid;
}

const char *row_metric_command(struct query query)
{
    return task_of(query)->unit == TASK_REST ? NULL : task_of(query)->command;
}

const char *row_metric_cgroup(struct query query)
{
    return task_of(query)->cgroup;
}
