/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Feeds job_runs.c the parts of the archives of -a that have a job. */
#pragma once

#include "tools/pcp-perfevent/job_id.h"
#include "tools/pcp-perfevent/job_print.h"

/* It sets the report's host. */
void job_read_archives(struct invocation *invocation, const struct job_id *id, struct runs *runs,
                       struct job_report *report);
