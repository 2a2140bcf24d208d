/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/mux_interval.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void mux_intervals_open(struct mux_intervals *intervals, const struct machine *machine)
{
    struct pool *pool = &intervals->pool;

    list_each (core, &machine->cores) {
        int fd;

        if (!(*core)->present)
            continue;
        fd = open(pool_printf(pool, "%s/perf_event_mux_interval_ms", (*core)->path),
                  O_WRONLY | O_CLOEXEC);
        if (fd < 0)
            intervals->open_error = errno;
        else
            list_add(pool, &intervals->files, {*core, fd, 0});
    }
}

static bool write_interval(struct mux_intervals *intervals, const struct mux_interval_file *file,
                           unsigned milliseconds)
{
    char text[16];
    int length = snprintf(text, sizeof(text), "%u\n", milliseconds);

    if (pwrite(file->fd, text, (size_t)length, 0) < 0) {
        intervals->write_error = errno;
        return false;
    }
    file->pmu->rotation_ms = milliseconds;
    return true;
}

void mux_intervals_set(struct mux_intervals *intervals, unsigned milliseconds)
{
    intervals->write_error = 0;
    list_each (file, &intervals->files) {
        unsigned earlier_ms = file->earlier_ms ?: file->pmu->rotation_ms;

        if (milliseconds && write_interval(intervals, file, milliseconds))
            file->earlier_ms = earlier_ms;
        if (!milliseconds && file->earlier_ms && write_interval(intervals, file, earlier_ms))
            file->earlier_ms = 0;
    }
}

void mux_intervals_report(const struct mux_intervals *intervals, const struct config *config,
                          struct problems *problems)
{
    int error = intervals->open_error ?: intervals->write_error;

    if (config->rotation_ms && error)
        problem_add(problems, SEVERITY_WARNING, config->rotation_origin,
                    "cannot set perf_event_mux_interval_ms (%s), so the line has no effect; have "
                    "pmcd start the agent as root, where /sys can be written",
                    strerror(error));
}

void mux_intervals_close(struct mux_intervals *intervals)
{
    mux_intervals_set(intervals, 0);
    list_each (file, &intervals->files)
        close(file->fd);
    pool_free(&intervals->pool);
}
