/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_show.h"

#include <err.h>

#include "tools/pcp-perfevent/output.h"
#include "tools/pcp-perfevent/topdown_print.h"
#include "tools/pcp-perfevent/topdown_record.h"

void topdown_show(struct topdown *topdown, struct pool *pool, struct measurement *measurement)
{
    list_each (view, &measurement->views)
        if (view->bottleneck)
            view->record = record_command(pool, view, topdown->config ? &topdown->here : NULL);
    /* The notes come first, so that the command is the last line on a terminal too. */
    list_each (note, &measurement->notes)
        warnx("%s", *note);
    if (topdown->invocation->json) {
        measurement_print_json(measurement);
    } else {
        if (topdown->has_printed)
            putchar('\n');
        measurement_print(measurement);
    }
    topdown->has_printed = true;
    output_flush();
}
