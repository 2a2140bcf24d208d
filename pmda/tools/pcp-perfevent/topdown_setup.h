/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the options of `topdown --drill` into the beginning of a config. */
#pragma once

#include <signal.h>

#include "machine/target.h"
#include "tools/pcp-perfevent/topdown.h"

/* What every run of a drill counts for, and how. */
struct drill_setup {
    enum target_kind kind;
    struct subject subject;
    const char *path;     /* of the cgroup, as it really is */
    const char *settings; /* a config up to the line that says what to count */
    uint64_t length_ns;
    sigset_t held; /* the signals that end it; the caller holds them */
};

/* Exits if the CPUs, cgroup or process are not there. */
struct drill_setup drill_setup_make(struct topdown *topdown);

/* The path of a file in no directory, which cannot be left behind. The caller closes `fd`. */
char *config_in_memory(struct pool *pool, const char *text, int *fd);
