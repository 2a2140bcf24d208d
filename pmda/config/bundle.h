/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bundle files, parsed: named outputs, and a variant per platform that says how to count them. */
#pragma once

#include "config/formula.h"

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
    struct formula formula;
};

struct bundle_variant {
    struct origin origin;
    const char *name;
    text_list models, stacks;
    entry_list needs;
    const char *instance;
    LIST(struct bundle_definition *) definitions;
    bool broken; /* a gate or a term may have been lost, so nothing says where the variant is right
                  */
};

struct bundle {
    const char *name, *about;
    LIST(struct bundle_output) outputs;
    LIST(struct bundle_variant *) variants;
};

struct bundle_use {
    struct origin origin;
    const struct bundle *bundle;
    text_list variants; /* if any are named, the machine's variant must be one of them */
    bool optional;
};

typedef LIST(struct bundle_use) bundle_use_list;

/* The bundles in a list of directories, loaded on demand into the problems' pool. */
struct bundle_path {
    struct problems *problems;
    text_list names;
    struct table paths, loaded;
    const char *unlisted; /* the first directory that could not be listed, or NULL */
    int error;
};

void bundle_path_init(struct bundle_path *bundle_path, struct problems *problems,
                      const char *config_path, const text_list *directories);
bool bundle_exists(const struct bundle_path *bundle_path, const char *name);
/* The bundle must exist. Faults in its file are added to the problems. */
const struct bundle *bundle_find(struct bundle_path *bundle_path, const char *name);
/* The bundle must exist. False, with a problem added, if the list is full. */
bool bundle_use_add(bundle_use_list *uses, struct bundle_path *bundle_path, struct origin origin,
                    const char *name);
/* The name may instead be meant as a variant of the bundle `before` it, if there is one. */
const char *bundle_why_missing(const struct bundle_path *bundle_path, const char *name,
                               const struct bundle *before);

struct bundle *bundle_load(struct problems *problems, const char *name, const char *path);
struct bundle_definition *bundle_definition(const struct bundle_variant *variant, const char *name,
                                            bool hwcounter);
