/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * forks SLEEPERS PER_SECOND
 *
 * Starts so many processes that sleep, and prints a line. Then it starts processes that end at
 * once, at that rate. When its input is closed they all end, and it prints how many those were.
 */
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

static bool input_ends_within(int milliseconds)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, milliseconds) != 0;
}

static void start(int milliseconds)
{
    pid_t pid = fork();

    if (pid < 0)
        err(EXIT_FAILURE, "starting a process");
    if (pid)
        return;
    input_ends_within(milliseconds);
    _exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    uint64_t began, per_second, forks = 0;

    if (argc != 3)
        errx(EXIT_FAILURE, "usage: forks SLEEPERS PER_SECOND");
    per_second = strtoull(argv[2], NULL, 10);
    /* Waiting for each would hold the rate down on a busy machine. */
    signal(SIGCHLD, SIG_IGN);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        start(-1);
    puts("ready");
    fflush(stdout);
    began = clock_now();
    while (!input_ends_within(1)) {
        for (uint64_t due = (clock_now() - began) * per_second / SECOND; forks < due; forks++)
            start(0);
    }
    while (wait(NULL) > 0)
        continue;
    printf("%llu\n", (unsigned long long)forks);
    return EXIT_SUCCESS;
}
