/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints a sample of a topdown tree: a heading, the nodes, and an explanation. */
#pragma once

#include "tools/pcp-perfevent/topdown_tree.h"

struct view {
    const struct sampler *sampler;
    const node_list *tree;
    bool totals;
    const char *instance; /* a CPU, a core or a core type; empty for the machine */
    text_list places;     /* the instances that hold that CPU, if they are known */
};

bool view_has_values(const struct view *view);
/* Whether the metric has the view's instance, or one that holds it. */
bool view_reaches(const struct view *view, const struct watched *metric);
void view_print(const struct view *view);
