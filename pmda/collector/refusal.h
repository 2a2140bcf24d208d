/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why the kernel or the planner turned an event down, and what is likely to help. */
#pragma once

#include "collector/series.h"

/* What became of a source in one place. A failure that may pass is not a refusal. */
struct verdict refusal_at(const struct series_sources *sources, const struct source *source,
                          int home, const struct cgroup *cgroup, struct counter **counter);
/* "cause; cure" */
const char *refusal_text(struct pool *pool, const struct series_sources *sources,
                         const struct source *source, struct verdict verdict);
/* One problem for each line and cause, however many events and CPUs it took. */
void refusals_report(const struct series_sources *sources, struct problems *problems);
