/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/stopwatch.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/param.h>

#include "monitor/kernel.h"

/* cpu-clock starts and stops a little later than the cgroup's clock, at a switch or a rotation. */
#define ERROR_PER_SWITCH_NS (MILLISECOND / 50)
#define ROTATION_ERROR_DIVISOR 200

enum {
    CLOCK,
    SWITCHES
};

static int open_event(uint64_t config, const struct planned_group *planned, int leader)
{
    const struct encoding encoding = {.type = PERF_TYPE_SOFTWARE, .config = {config}};

    return kernel_open(&(struct open_request){.encoding = &encoding,
                                              .cpu = planned->event_cpu.cpu,
                                              .leader = leader,
                                              .target = planned->target});
}

int stopwatch_open(struct stopwatch **opened, const struct planned_group *planned, int leader)
{
    int clock = open_event(PERF_COUNT_SW_CPU_CLOCK, planned, leader), switches;

    if (clock < 0)
        return clock;
    switches = open_event(PERF_COUNT_SW_CONTEXT_SWITCHES, planned, leader);
    if (switches < 0) {
        /* As in group_close(). */
        kernel_enable(clock, false);
        kernel_close(clock);
        return switches;
    }
    *opened = memory_checked(malloc(sizeof(**opened)));
    **opened = (struct stopwatch){.fds = {[CLOCK] = clock, [SWITCHES] = switches}};
    return 0;
}

/* The kernel's time stands if cpu-clock agrees, so that a group that always ran is never scaled. */
uint64_t stopwatch_running_ns(struct stopwatch *stopwatch, struct interval kernel_times,
                              const uint64_t *counts)
{
    uint64_t enabled = kernel_times.enabled_ns - stopwatch->kernel_times.enabled_ns;
    uint64_t reported = kernel_times.running_ns - stopwatch->kernel_times.running_ns;
    uint64_t measured = MIN(counts[CLOCK] - stopwatch->counts[CLOCK], enabled);
    uint64_t switches = counts[SWITCHES] - stopwatch->counts[SWITCHES];
    uint64_t error = (switches + 1) * ERROR_PER_SWITCH_NS + measured / ROTATION_ERROR_DIVISOR;
    bool agree = reported <= measured + error && measured <= reported + error;

    stopwatch->running_ns += agree ? reported : measured;
    stopwatch->kernel_times = kernel_times;
    stopwatch->counts[CLOCK] = counts[CLOCK];
    stopwatch->counts[SWITCHES] = counts[SWITCHES];
    return stopwatch->running_ns;
}
