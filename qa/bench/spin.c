/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * spin MILLISECONDS
 *
 * A busy loop that reads the clock, and prints how many nanoseconds it lost (the sum of the gaps
 * that are too long to be one turn of the loop) and how often it was preempted.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/clock.h"

/* Reading the clock takes tens of nanoseconds, and the shortest interrupt several hundred. */
#define GAP_NS 300

int main(int argc, char **argv)
{
    uint64_t then = clock_now(), lost = 0, end;
    struct rusage usage;

    if (argc != 2)
        errx(EXIT_FAILURE, "usage: spin MILLISECONDS");
    end = then + strtoull(argv[1], NULL, 10) * MILLISECOND;
    while (then < end) {
        uint64_t now = clock_now();

        if (now - then > GAP_NS)
            lost += now - then;
        then = now;
    }
    getrusage(RUSAGE_SELF, &usage);
    printf("%" PRIu64 " %ld\n", lost, usage.ru_nivcsw);
    return EXIT_SUCCESS;
}
