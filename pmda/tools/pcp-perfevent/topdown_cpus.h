/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the tree and the instances that -C asks for. */
#pragma once

#include "tools/pcp-perfevent/cpu_places.h"
#include "tools/pcp-perfevent/topdown_tree.h"

struct cpu_choice {
    struct tree tree; /* may be empty, and there are then no selections */
    selection_list selections;
    bool lacks_places; /* CPUs were chosen by number, and it is not known which cores they are in */
};

/* `here` is the machine that this runs on. Exits if the source has no such CPUs. */
struct cpu_choice cpus_choose(struct invocation *invocation, const struct machine *here,
                              int deepest);
