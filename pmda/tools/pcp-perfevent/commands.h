/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands of `pcp perfevent`. Each returns the exit status. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"
#include "metrics/pcp.h"

enum {
    EXIT_USAGE = 2
};

struct invocation {
    struct pool pool;
    const pmOptions *pcp; /* for the time window and zone */
    const char *host;
    const char *archive, *cpu, *level, *rows, *by, *cgroup, *pid, *output; /* NULL if not given */
    const char *html, *baseline, *baseline_start, *baseline_finish;        /* likewise */
    int samples;                                                           /* 0 if not given */
    int64_t interval; /* likewise, in nanoseconds */
    bool verbose, dry_run, old_names, lowest_first, whole_paths, json, csv, processes, threads;
    bool drill;
    int operand_count;
    char **operands;
};

int command_list(struct invocation *invocation);
int command_check(struct invocation *invocation);
int command_status(struct invocation *invocation);
int command_report(struct invocation *invocation);
int command_summary(struct invocation *invocation);
int command_job(struct invocation *invocation);
int command_top(struct invocation *invocation);
int command_topdown(struct invocation *invocation);
int command_reload(struct invocation *invocation);
int command_rewrite(struct invocation *invocation);
int command_compare(struct invocation *invocation);

/* With hundreds of groups, a whole number would say that they never run. */
static inline const char *format_percentage(struct pool *pool, double share)
{
    return pool_printf(pool, "%.*f%%", share < 0.01 ? 2 : 0, 100 * share);
}

/* Whether the source is the live agent of this machine. */
bool source_is_local(const struct invocation *invocation);
/* The path that --cgroup gives, less any slash at its end; sanitized. NULL if it is not given. */
const char *option_cgroup(struct invocation *invocation);
/* The value of an option that takes a number from 1 up. Exits if it is not one. */
int option_count(const char *option, const char *text);
