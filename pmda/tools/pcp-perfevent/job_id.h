/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which cgroups the operand of `job` stands for. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"

struct job_id {
    const char *text;
    const char *sluid;    /* Slurm's other id for the same job, or NULL */
    text_list substrings; /* each matching path or name has one of these */
};

/* `text` may be NULL in a Prolog or an Epilog. Exits if there is no id. */
struct job_id job_id_parse(struct pool *pool, const char *text);
/* Only the last part of a path counts, since a job's steps would repeat its work. */
bool job_id_matches(const struct job_id *id, const char *path);
/* For an instance's name in perfevent.status.cgroup.named. */
bool job_id_matches_name(const struct job_id *id, const char *instance);
