/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The output of `job`. */
#pragma once

#include "tools/pcp-perfevent/job_runs.h"

struct job_report {
    struct pool *pool;
    const char *host, *id;
    bool is_live;
    const struct runs *runs;
};

void job_print_text(const struct job_report *report);
void job_print_json(const struct job_report *report);
