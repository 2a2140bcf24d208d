/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A set of numbers, such as CPUs or chips, kept as sorted ranges: "0-3,8". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/pool.h"

struct id_range {
    uint64_t first, last;
};

struct idset {
    LIST(struct id_range) ranges;
};

/* False, with the set left empty, if the text is not a list. An empty text is an empty list. */
bool idset_parse(struct pool *pool, const char *text, struct idset *set);
void idset_add(struct pool *pool, struct idset *set, uint64_t first, uint64_t last);
char *idset_format(struct pool *pool, const struct idset *set);

bool idset_has(const struct idset *set, uint64_t id);
/* Saturates at UINT64_MAX. */
uint64_t idset_size(const struct idset *set);
/* The highest member, or 0 if there is none. */
uint64_t idset_highest(const struct idset *set);
/* Raises *id to the first member that is not below it; false if there is none. */
bool idset_seek(const struct idset *set, uint64_t *id);

/* NOLINTBEGIN(bugprone-macro-parentheses): id is being declared */
#define idset_each(id, set)                                                                        \
    for (uint64_t id = 0, id##_more = idset_seek(set, &id); id##_more;                             \
         id##_more = ++id && idset_seek(set, &id))
/* NOLINTEND(bugprone-macro-parentheses) */
