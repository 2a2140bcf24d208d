/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pingpong TRIPS CGROUP CGROUP
 *
 * Two processes, one in each cgroup directory, pass a byte back and forth. Run on one CPU, each
 * trip is two context switches. Prints the nanoseconds per switch.
 */
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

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

int main(int argc, char **argv)
{
    long trips = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    int ping[2], pong[2];
    uint64_t began;
    pid_t partner;
    char byte;

    if (trips < 1)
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
    began = clock_now();
    for (long i = 0; i < trips; i++)
        trip(ping[1], pong[0]);
    printf("%.1f\n", (double)(clock_now() - began) / (2.0 * (double)trips));
    close(ping[1]);
    wait(NULL);
    return EXIT_SUCCESS;
}
