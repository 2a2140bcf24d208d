/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_run.h"

#include <err.h>
#include <math.h>
#include <sys/param.h>

#include "collector/row_sum.h"
#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/interrupt.h"
#include "tools/pcp-perfevent/local_run.h"

#define POLL_NS (100 * MILLISECOND)

enum {
    ATTEMPTS = 3
};

struct drill_run drill_run_open(const struct drill_setup *setup, const text_list *groups)
{
    struct drill_run run = {.setup = setup};
    struct pool *pool = &run.pool;
    bool is_of_rows = setup->kind != TARGET_SYSTEM;
    const char *lines = is_of_rows ? "bundle = topdown" : "[bundles]\ntopdown";
    const char *path;
    int fd;

    if (groups->count)
        lines = pool_printf(pool, "%s%s", is_of_rows ? "metrics = " : "[metrics]\n",
                            text_join(pool, groups, " ", SIZE_MAX));
    path = config_in_memory(pool, pool_printf(pool, "%s%s\n", setup->settings, lines), &fd);
    run.collector = local_run_start_file(pool, path);
    close(fd);
    if (collector_status(run.collector).mode == COLLECTOR_DRY_RUN)
        errx(EXIT_FAILURE, "--drill counts by itself, which needs privilege; run it as root");
    if (collector_status(run.collector).mode == COLLECTOR_PAUSED)
        errx(EXIT_FAILURE, "perfalloc holds the counters; try again when it has ended");
    return run;
}

static void take_snapshot(struct collector *collector, struct snapshot **snapshot)
{
    if (*snapshot)
        snapshot_release(collector, *snapshot);
    collector_poll(collector);
    interval_want_all(collector);
    collector_read(collector);
    *snapshot = interval_end(collector);
}

static bool let_count(const struct drill_run *run)
{
    uint64_t end = clock_now() + run->setup->length_ns;

    for (uint64_t due = 0; clock_now() < end; due = collector_step(run->collector)) {
        if (!interrupt_sleep_until(MIN(MIN(due, end), clock_now() + POLL_NS), &run->setup->held))
            return false;
        collector_poll(run->collector);
    }
    return true;
}

/* If a group starves beside the agent's, the collector makes smaller ones, and they begin anew. */
bool drill_run_count(struct drill_run *run)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t regroups = collector_status(run->collector).regroups;

        take_snapshot(run->collector, &run->from);
        if (!let_count(run))
            return false;
        take_snapshot(run->collector, &run->to);
        if (collector_status(run->collector).regroups == regroups)
            break;
    }
    return true;
}

static bool is_subject(const struct drill_setup *setup, const struct row *row)
{
    const struct task *task;

    if (setup->kind == TARGET_CGROUP)
        return strcmp(row->name, setup->path) == 0;
    task = &((const struct task_row *)row)->task;
    return task->unit == TASK_PROCESS && task->pid == (uint32_t)setup->subject.pid;
}

double drill_run_number(const struct drill_run *run, const struct series *series,
                        const char *core_type, enum formula_result result)
{
    const double *numbers;

    if (!series)
        return NAN;
    series = series->total ?: series;
    if (!interval_can_start_at(run->from, series) || !interval_can_start_at(run->to, series))
        return NAN;
    numbers = interval_evaluate(run->collector, series, (struct snapshot_pair){run->from, run->to},
                                result);
    if (run->setup->kind != TARGET_SYSTEM) {
        rows_each (struct row, row, collector_rows(run->collector, run->setup->kind))
            if (is_subject(run->setup, row))
                return numbers[row->slot];
        return NAN;
    }
    list_each (value, &series->values)
        if (!value->instance || (core_type && strcmp(value->instance->name, core_type) == 0))
            return numbers[value - series->values.at];
    return NAN;
}

void drill_run_close(struct drill_run *run)
{
    if (run->from)
        snapshot_release(run->collector, run->from);
    if (run->to)
        snapshot_release(run->collector, run->to);
    collector_free(run->collector);
    pool_free(&run->pool);
}
