/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the current context, live or an archive, says about its metrics. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"
#include "metrics/pcp.h"

struct named_instance {
    int id;
    const char *name; /* sanitized */
};

typedef LIST(struct named_instance) instance_list;

/* The last part of the name of each metric directly below a prefix. */
text_list metadata_leaves(struct pool *pool, const char *prefix);
/* The whole name of each metric below a prefix, at any depth. */
text_list metadata_names(struct pool *pool, const char *prefix);
bool metadata_describe(const char *name, pmDesc *desc);
/* An item label's value, sanitized and without quotes; NULL if there is none. */
const char *metadata_label(struct pool *pool, pmID pmid, const char *name);
/* The long help, or else the line, or else empty. It has line breaks, so it is not sanitized. */
char *metadata_help(struct pool *pool, pmID pmid);

/* In the order of their ids. PM_INDOM_NULL has one instance, whose name is empty. */
instance_list metadata_instances(struct pool *pool, pmInDom indom);
const struct named_instance *instances_find(const instance_list *instances, int id);
