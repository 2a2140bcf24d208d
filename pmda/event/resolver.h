/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes one event of a line through look-up, expansion and placement. */
#pragma once

#include "event/lookup.h"
#include "event/placement.h"

struct resolver {
    struct event_set *set;
    const struct config *config;
    struct machine *machine;
    bool old_names;
    unsigned hints_given;
    struct placer placer;
    struct idset counted_cpus; /* the set's cpus */
};

struct lookup resolver_lookup(struct resolver *resolver, const struct request *request);
/*
 * Adds to `events`, and not yet to the set. Returns NULL, or "cause; cure". A list of chips that is
 * partly wrong gives both events and an error.
 */
const char *resolver_resolve(struct resolver *resolver, const struct request *request,
                             event_list *events);
