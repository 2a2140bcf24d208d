/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables' metrics that this machine can count, and their groups. */
#pragma once

#include "machine/machine.h"

struct countable_metric {
    const char *name;
    const char *description; /* its first line is the brief one */
    text_list groups;
};

struct countable_group {
    const char *name;
    size_t metrics;
};

/* Each list is in the order of the names. */
struct countable {
    LIST(struct countable_metric) metrics;
    LIST(struct countable_group *) groups;
};

/* Call it between event_tables_begin() and event_tables_end(). */
struct countable countable_find(struct pool *pool, struct machine *machine);
