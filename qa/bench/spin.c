/*
 * spin MILLISECONDS
 *
 * A busy loop that reads the clock, and prints how many nanoseconds it lost: the sum of the gaps
 * that are too long to be one turn of the loop.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"

/* Reading the clock takes tens of nanoseconds, and the shortest interrupt several hundred. */
#define GAP_NS 300

int main(int argc, char **argv)
{
    uint64_t then = clock_now(), lost = 0, end;

    if (argc != 2)
        errx(EXIT_FAILURE, "usage: spin MILLISECONDS");
    end = then + strtoull(argv[1], NULL, 10) * MILLISECOND;
    while (then < end) {
        uint64_t now = clock_now();

        if (now - then > GAP_NS)
            lost += now - then;
        then = now;
    }
    printf("%" PRIu64 "\n", lost);
    return EXIT_SUCCESS;
}
