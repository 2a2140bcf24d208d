/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands of `pcp perfevent`. Each returns the exit status. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"

enum {
    EXIT_USAGE = 2
};

struct invocation {
    struct pool pool;
    const char *host;
    bool verbose, dry_run, old_names;
    int operand_count;
    char **operands;
};

int command_list(struct invocation *invocation);
int command_check(struct invocation *invocation);
int command_status(struct invocation *invocation);
int command_reload(struct invocation *invocation);
int command_rewrite(struct invocation *invocation);
int command_compare(struct invocation *invocation);
