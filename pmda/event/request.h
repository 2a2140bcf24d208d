/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One event of one line, with all that decides how it is read. */
#pragma once

#include "config/entry.h"
#include "machine/target.h"

struct request {
    const struct entry *entry; /* the line */
    const struct spec *spec;   /* the event on it */
    enum target_kind target;
    section_set sections; /* for a cgroup */
    bool optional;
    /* As in stock, libpfm's meaning of a name then comes before perf's. */
    bool in_static_section;
    /*
     * A bundle writes cpu/NAME/ to test whether the core has that alias, so NAME is never taken for
     * a generic hardware event. A name that is missing here is no typo, and gets no spelling hint.
     */
    bool in_bundle;
    bool in_formula;     /* a '?' then stands for what it does in perf's metrics */
    bool without_hints;  /* nobody typed the name */
    bool without_tables; /* the vendors' tables are not to be read for it */
    size_t round_robin;  /* its position among the lines with cpu_rr, or with node_rr */
};
