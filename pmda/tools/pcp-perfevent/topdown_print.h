/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints a sample of a topdown tree: a heading, the nodes, and an explanation. */
#pragma once

#include "tools/pcp-perfevent/topdown_tree.h"

struct view {
    const struct sampler *sampler;
    const node_list *tree;
    bool totals;
    const char *instance; /* a CPU, a core or a core type; empty for the machine */
};

bool view_has_values(const struct view *view);
void view_print(const struct view *view);
