/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts some formulas for a while inside this program, beside the agent and apart from it. */
#pragma once

#include "collector/interval.h"
#include "tools/pcp-perfevent/topdown_setup.h"

struct drill_run {
    const struct drill_setup *setup;
    struct pool pool;
    struct collector *collector;
    struct snapshot *from, *to; /* NULL until it has counted */
};

/* Opens the events of some groups of metrics, or without any those of the topdown bundle. */
struct drill_run drill_run_open(const struct drill_setup *setup, const text_list *groups);
/* False if a signal came first. */
bool drill_run_count(struct drill_run *run);
/* A formula's number for the subject, on one core type unless that is NULL. NAN if it has none. */
double drill_run_number(const struct drill_run *run, const struct series *series,
                        const char *core_type, enum formula_result result);
void drill_run_close(struct drill_run *run);
