/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CPUs on which an event is opened. */
#pragma once

#include "common/pool.h"

struct event_cpu {
    int instance_cpu; /* names the instance, and never changes */
    int cpu;          /* where the event is opened; differs once an uncore event has migrated */
};

typedef LIST(struct event_cpu) cpu_map;

/* The instances' CPUs as "0-3,8", or "none". */
const char *cpu_map_format(struct pool *pool, const cpu_map *map);
