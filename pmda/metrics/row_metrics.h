/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the builtin metrics say of one row. */
#pragma once

#include "metrics/builtin.h"

/* Each is NAN for no value. */
double row_metric_coverage(struct query query);
double row_metric_start_time(struct query query);
double row_metric_end_time(struct query query);

/* These are for a cgroup. NO_NUMBER and NULL are no value. */
const char *row_metric_name(struct query query);
uint64_t row_metric_named(struct query query);
uint64_t row_metric_cpu_time(struct query query);
const char *row_metric_earlier_runs(struct query query);

/* These are for a process or a thread. NO_NUMBER and NULL are no value. */
uint64_t row_metric_pid(struct query query);
uint64_t row_metric_tid(struct query query);
uint64_t row_metric_uid(struct query query);
const char *row_metric_command(struct query query);
const char *row_metric_cgroup(struct query query);
