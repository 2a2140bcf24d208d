/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a period differs from what was usual, or from another period or host: what moved, and who. */
#pragma once

#include "tools/pcp-perfevent/incidents.h"

/* The same work is slower if it takes this many times the cycles. */
#define SLOWER_CPI 1.05

struct shift {
    const struct measure_info *measure;
    double usual, value;
};

struct row_shift {
    const struct history_row *row;
    const struct history_row *replaced; /* whose the usual figures are, if not its own */
    struct shift shift;
    struct shift misses; /* of the last-level cache; its measure is NULL unless they moved too */
    double score;
};

typedef LIST(struct row_shift) row_shift_list;

/* Those that grew too little to be named. The count is 0 unless they matter between them. */
struct small_cgroups {
    size_t count;
    struct shift sum;
    const struct history_row *largest;
};

/* Each list has the largest first. */
struct contrast {
    int load;  /* 1 for more work, -1 for less */
    int speed; /* -1 if the same work took longer, 1 if it took less time */
    double cpus;
    bool has_cgroups; /* enough of them to say that none of them did it */
    bool is_between_hosts;
    bool is_saturated;   /* all the CPUs were busy */
    bool mix_is_unknown; /* IPC fell as work was added, with no cgroups to tell whose IPC it was */
    double relative_cpi; /* of the cgroups' usual work; NAN if it is not known */
    struct shift machine[MEASURES]; /* the measure is NULL for each that did not move */
    const struct history_row *busiest_chip, *busiest_node; /* may be NULL */
    row_shift_list grew, shrank, processes, suffered;
    struct small_cgroups small;
    const struct history_row *slowed_alone; /* the cgroup, if only one's IPC fell */
};

struct contrast contrast_of(struct pool *pool, const struct selection *usual,
                            const struct selection *period);
/* Whether a cgroup that had a large part of the machine's work has all but stopped. */
bool contrast_has_gone(const struct contrast *contrast);
/* As "busier and slower". NULL if nothing moved. */
const char *contrast_kind(const struct contrast *contrast);
