/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Linked with qa/helpers/unit/kernel.c, this lets the daemon or pcp-perfevent count on described
 * POWER machines, or with $BENCH_XEON on Sapphire Rapids. Each open and read takes $BENCH_CALL_US.
 * The cgroups in the directory $BENCH_CGROUPS run on $BENCH_CPUS CPUs, and BPF counts them.
 * SIGUSR1 appends three 64-bit words to the file "calls": the numbers of opens and reads so far,
 * and simulated_flush_ns.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "simulated_cgroups.h"
#include "unit/simulated.h"

enum {
    POWER_COUNTERS = 6,
    HV_24X7_TYPE = 11,
    XEON_COUNTERS = 8,
    /* Formulas divide by differences of counts, which must not round to 0 in a short interval. */
    XEON_SPEED = 1000,
    MSR_TYPE = 8
};

static int calls_fd;

static void tell_calls(int signal_number)
{
    const uint64_t calls[] = {simulated.opens, simulated.reads, simulated_flush_ns};

    (void)signal_number;
    if (write(calls_fd, calls, sizeof(calls)) < 0)
        _exit(EXIT_FAILURE);
}

__attribute__((constructor)) static void set_up(void)
{
    const char *cgroups = getenv("BENCH_CGROUPS");

    simulated_reset();
    simulated.topdown = getenv("BENCH_XEON") != NULL;
    simulated.counters = simulated.topdown ? XEON_COUNTERS : POWER_COUNTERS;
    simulated.speed = simulated.topdown ? XEON_SPEED : 1;
    simulated.free_types |= 1 << (simulated.topdown ? MSR_TYPE : HV_24X7_TYPE);
    simulated.open_ns = simulated.read_ns =
        1000 * strtoull(getenv("BENCH_CALL_US") ?: "0", NULL, 10);
    if (cgroups)
        simulated_run_cgroups(cgroups, (int)strtol(getenv("BENCH_CPUS") ?: "1", NULL, 10));
    if ((calls_fd = open("calls", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)) < 0)
        err(EXIT_FAILURE, "calls");
    signal(SIGUSR1, tell_calls);
}
