/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why the kernel or the planner turned an event down, and what is likely to help. */
#pragma once

#include "collector/series.h"

/* What became of a source in one place. A failure that may pass is not a refusal. */
struct admission refusal_at(const struct series_sources *sources, const struct evsel *evsel,
                            int instance_cpu, const struct cgroup *cgroup,
                            struct counter **counter);
/* "cause; cure" */
const char *refusal_text(struct pool *pool, const struct series_sources *sources,
                         const struct evsel *evsel, struct admission admission);
/* One problem for each line and cause, however many events and CPUs it took. */
void refusals_report(const struct series_sources *sources, struct problems *problems);
