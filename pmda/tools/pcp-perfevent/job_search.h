/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the archives that have a job's cgroups, from their .meta files alone; see LOGARCHIVE(5).
 * libpcp would unpack part of each archive's values to open it, which for months takes seconds.
 */
#pragma once

#include "tools/pcp-perfevent/archive_set.h"
#include "tools/pcp-perfevent/job_id.h"

/* A cgroup that was found by its name, whose path is for libpcp to give. */
struct named_cgroup {
    int id;
    int64_t time;
};

struct job_archive {
    const char *name;
    text_list paths;
    LIST(struct named_cgroup) named;
    struct time_span listed; /* the first and last times at which an instance domain names one */
    int64_t gone_at;         /* when one last dropped it; INT64_MAX if it stays to the end */
};

typedef LIST(struct job_archive) job_archive_list;

/*
 * Adds the members that have the job, and leaves the earliest first. Exits if a named one is bad.
 */
void job_search(struct pool *pool, const archive_member_list *members, const struct job_id *id,
                job_archive_list *archives);
