/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pingpong CGROUP CGROUP
 *
 * A process in the first cgroup directory sends a byte through a pipe and waits for its return:
 * from itself, from a partner in the same cgroup, and from one in the second. Run on one CPU, a
 * trip to a partner is two context switches. The trip to itself has none, and shows how fast the
 * CPU is at the moment.
 *
 * For each line of input it prints the nanoseconds of half a trip of each kind. They are those of
 * the median batch of trips, which other tasks on that CPU are unlikely to have interrupted.
 */
#include <err.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

enum {
    KINDS = 3,
    BATCHES = 15,
    BATCH_TRIPS = 12
};

struct route {
    int out, in;
};

static void join(const char *cgroup)
{
    char path[PATH_MAX];
    FILE *file;

    snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
    if (!(file = fopen(path, "we")) || fputs("0", file) == EOF || fclose(file) == EOF)
        err(EXIT_FAILURE, "%s", path);
}

static void trip(struct route route)
{
    char byte = 0;

    if (write(route.out, &byte, 1) != 1 || read(route.in, &byte, 1) != 1)
        errx(EXIT_FAILURE, "the partner has gone");
}

static struct route new_pipe(void)
{
    int ends[2];

    if (pipe(ends) < 0)
        err(EXIT_FAILURE, "making a pipe");
    return (struct route){.out = ends[1], .in = ends[0]};
}

static struct route start_partner(const char *cgroup)
{
    struct route ping = new_pipe(), pong = new_pipe();
    pid_t partner = fork();
    char byte;

    if (partner < 0)
        err(EXIT_FAILURE, "starting a partner");
    if (partner) {
        close(pong.out);
        return (struct route){.out = ping.out, .in = pong.in};
    }
    close(ping.out);
    join(cgroup);
    while (read(ping.in, &byte, 1) == 1 && write(pong.out, &byte, 1) == 1)
        continue;
    _exit(EXIT_SUCCESS);
}

static int by_size(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static uint64_t time_batch(struct route route)
{
    uint64_t began;

    /* The first trip fills the caches. */
    trip(route);
    began = clock_now();
    for (int i = 0; i < BATCH_TRIPS; i++)
        trip(route);
    return clock_now() - began;
}

static void print_times(const struct route *routes)
{
    uint64_t times[KINDS][BATCHES];

    for (int batch = 0; batch < BATCHES; batch++) {
        for (int kind = 0; kind < KINDS; kind++)
            times[kind][batch] = time_batch(routes[kind]);
    }
    for (int kind = 0; kind < KINDS; kind++) {
        uint64_t median;

        qsort(times[kind], BATCHES, sizeof(median), by_size);
        median = times[kind][BATCHES / 2];
        printf("%.1f ", (double)median / (2.0 * BATCH_TRIPS));
    }
    putchar('\n');
    fflush(stdout);
}

int main(int argc, char **argv)
{
    struct route routes[KINDS];
    char line[8];

    if (argc != 3)
        errx(EXIT_FAILURE, "usage: pingpong CGROUP CGROUP");
    /* The fair scheduler takes a quarter longer over a switch when other tasks are waiting. */
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) < 0)
        warn("without real-time priority, the times will vary");
    routes[0] = new_pipe();
    routes[1] = start_partner(argv[1]);
    routes[2] = start_partner(argv[2]);
    join(argv[1]);
    while (fgets(line, sizeof(line), stdin))
        print_times(routes);
    for (int kind = 0; kind < KINDS; kind++)
        close(routes[kind].out);
    while (wait(NULL) > 0)
        continue;
    return EXIT_SUCCESS;
}
