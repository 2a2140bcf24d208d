/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pingpong TRIPS CGROUP CGROUP
 *
 * Two processes, one in each cgroup directory, pass a byte back and forth. Run on one CPU, each
 * trip is two context switches. Prints the nanoseconds per switch in the median batch of trips,
 * which other tasks on that CPU are unlikely to have interrupted.
 */
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

enum {
    BATCH_TRIPS = 20
};

static void join(const char *cgroup)
{
    char path[PATH_MAX];
    FILE *file;

    snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
    if (!(file = fopen(path, "we")) || fputs("0", file) == EOF || fclose(file) == EOF)
        err(EXIT_FAILURE, "%s", path);
}

static void trip(int out, int in)
{
    char byte = 0;

    if (write(out, &byte, 1) != 1 || read(in, &byte, 1) != 1)
        errx(EXIT_FAILURE, "the partner has gone");
}

static int by_size(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static double time_switch(size_t batches, int out, int in)
{
    uint64_t *times = calloc(batches, sizeof(*times)), median;

    if (!times)
        err(EXIT_FAILURE, "allocating");
    for (size_t batch = 0; batch < batches; batch++) {
        uint64_t began = clock_now();

        for (int i = 0; i < BATCH_TRIPS; i++)
            trip(out, in);
        times[batch] = clock_now() - began;
    }
    qsort(times, batches, sizeof(*times), by_size);
    median = times[batches / 2];
    free(times);
    return (double)median / (2.0 * BATCH_TRIPS);
}

int main(int argc, char **argv)
{
    long trips = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    int ping[2], pong[2];
    pid_t partner;
    char byte;

    if (trips < BATCH_TRIPS)
        errx(EXIT_FAILURE, "usage: pingpong TRIPS CGROUP CGROUP");
    if (pipe(ping) < 0 || pipe(pong) < 0 || (partner = fork()) < 0)
        err(EXIT_FAILURE, "starting the partner");
    close(partner ? pong[1] : ping[1]);
    join(argv[partner ? 2 : 3]);
    if (!partner) {
        while (read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1)
            continue;
        return EXIT_SUCCESS;
    }
    /* The first trip waits for the partner to join its cgroup. */
    trip(ping[1], pong[0]);
    printf("%.1f\n", time_switch((size_t)trips / BATCH_TRIPS, ping[1], pong[0]));
    close(ping[1]);
    wait(NULL);
    return EXIT_SUCCESS;
}
