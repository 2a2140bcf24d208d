/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/output.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

void output_flush(void)
{
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write");
    /* A long text bypasses the buffer, so its failure leaves nothing to flush. */
    if (ferror(stdout))
        errx(EXIT_FAILURE, "cannot write all of the output");
}
