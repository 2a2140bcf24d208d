/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/row_metrics.h"

#include <math.h>

#include "collector/row_sum.h"

double row_metric_coverage(struct query query)
{
    return row_coverage(query.row);
}

double row_metric_start_time(struct query query)
{
    return query.row->start_time > 0 ? query.row->start_time : NAN;
}

double row_metric_end_time(struct query query)
{
    return query.row->end_time > 0 ? query.row->end_time : NAN;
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
