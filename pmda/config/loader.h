/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one loader of INI files: perfevent.conf and the bundles. */
#pragma once

#include "common/problem.h"

enum {
    FILE_SIZE_MAX = 16 << 20,
    LINE_SIZE_MAX = 64 << 10,
    LINES_MAX = 65536,
    /* Of a config with its bundles, parsed. The other limits multiply to far more. */
    PARSED_SIZE_MAX = 96 << 20
};

/* Texts reach these trimmed and without comments. They live in the loader's pool. */
struct loader_client {
    /* Returns true if the section holds "key = value" settings, false if it holds plain lines. */
    bool (*section)(void *state, struct origin origin, char *header);
    void (*setting)(void *state, struct origin origin, const char *key, char *value);
    void (*line)(void *state, struct origin origin, char *text);
    /* A line of the current section was reported and skipped, so that a sum may lack a term. */
    void (*gap)(void *state);
};

/* Returns a negative errno, with a problem added, if nothing of the file could be used. */
int loader_read(struct pool *pool, const char *path, const struct loader_client *client,
                void *state, struct problems *problems);
