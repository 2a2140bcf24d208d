/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bundle files, parsed: named outputs, and a variant per platform that says how to count them. */
#pragma once

#include "config/alternatives.h"

enum unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_NANOSECONDS,
    UNIT_JOULES
};

struct bundle_output {
    const char *name, *help;
    enum unit unit;
};

/* "read = ...", or "hwcounters.NAME = ..." */
struct bundle_definition {
    struct origin origin;
    const char *name;
    bool hwcounter;
    struct alternatives alternatives;
};

struct bundle_variant {
    struct origin origin;
    const char *name;
    text_list models, stacks;
    entry_list needs, lacks; /* "needs = A !B": what the machine must have, and must not */
    const char *instance;
    LIST(struct bundle_definition *) definitions;
    bool broken; /* one of its lines was unusable */
};

/* "group = misses branches": the outputs of a ratio. */
struct bundle_group {
    struct origin origin;
    text_list outputs;
};

struct bundle {
    const char *name, *about;
    bool without_tables; /* "tables = no": its names are never looked up in the vendors' tables */
    LIST(struct bundle_output) outputs;
    LIST(struct bundle_group) groups;
    LIST(struct bundle_variant *) variants;
};

struct bundle *bundle_load(struct problems *problems, const char *name, const char *path);
struct bundle_definition *bundle_definition(const struct bundle_variant *variant, const char *name,
                                            bool hwcounter);
