/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"

/* Work that ends within this time shows nothing. */
#define STEP (300 * MILLISECOND)

struct progress progress_begin(const char *work)
{
    return (struct progress){work, .due = isatty(STDERR_FILENO) ? clock_now() + STEP : NEVER};
}

void progress_show(struct progress *progress, double share)
{
    if (progress->due == NEVER || clock_now() < progress->due)
        return;
    /* The cursor goes back at once, so that an error message overwrites the line. */
    progress->width =
        fprintf(stderr, "%s: %3.0f%%\r", progress->work, 100 * fmin(fmax(share, 0), 1)) - 1;
    progress->due = clock_now() + STEP;
}

void progress_end(struct progress *progress)
{
    if (progress->width > 0)
        fprintf(stderr, "%*s\r", progress->width, "");
    progress->width = 0;
}
