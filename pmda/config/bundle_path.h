/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds bundle files by name, in a list of directories. The first that has the name wins. */
#pragma once

#include "config/bundle.h"

/* A config line that asks for a bundle. */
struct bundle_use {
    struct origin origin;
    const struct bundle *bundle;
    /* If any are named, the machine's variant must be one of them. */
    text_list variants;
    text_list outputs; /* if any are named, only those are counted */
    bool optional;
    bool is_spare;     /* it is counted only if it makes no core event multiplex */
    uint32_t sections; /* a bit for each section of cgroups that asks for it */
};

typedef LIST(struct bundle_use) bundle_use_list;

/* Bundles are loaded on demand, into the problems' pool. */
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
/* "BUNDLE [VARIANT | OUTPUT | spare]... [optional]", where more bundles may follow the first. */
void bundle_uses_parse(bundle_use_list *uses, struct bundle_path *bundle_path, struct origin origin,
                       const char *text);
bool bundle_use_allows_variant(const struct bundle_use *use, const char *name);
bool bundle_use_allows_output(const struct bundle_use *use, const char *name);
