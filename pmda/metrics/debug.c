/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/debug.h"

#include "common/trace.h"
#include "metrics/pcp.h"

static void write_line(const char *line)
{
    pmNotifyErr(LOG_DEBUG, "%s", line);
}

void debug_enable_tracing(void)
{
    trace_options = (struct trace_options){.enabled = {[TRACE_RESOLVE] = pmDebugOptions.appl0,
                                                       [TRACE_PLAN] = pmDebugOptions.appl1,
                                                       [TRACE_GROUPS] = pmDebugOptions.appl2},
                                           .write_line = write_line};
}
