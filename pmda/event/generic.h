/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events that perf names the same on every machine. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"
#include "machine/encoding.h"

/* A hardware, software or cache name. Returns its description, or NULL if it is none of them. */
const char *generic_find(struct pool *pool, const char *name, struct encoding *encoding);
/* "r3c" or "r0x3c" */
bool generic_raw(const char *name, uint64_t *config);

typedef void generic_visitor(void *state, const char *name, uint32_t type, const char *description);
/* Visits each event under its usual name. */
void generic_each(struct pool *pool, generic_visitor *visit, void *state);
