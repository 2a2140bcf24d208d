/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why the kernel or the planner refused an event, and what is likely to help. */
#pragma once

#include "collector/private.h"

/*
 * What became of an evsel on one CPU, and its counter if it has one. Transient errors are ignored.
 */
struct admission admission_on(const struct collector *collector, const struct evsel *evsel,
                              int instance_cpu, const struct target *target,
                              struct counter **counter);
/* "cause; cure" */
const char *refusal_text(struct pool *pool, const struct collector *collector,
                         const struct evsel *evsel, struct admission admission);
/* One problem for each line and cause, however many events and CPUs it took. */
void refusals_report(const struct collector *collector, struct problems *problems);
