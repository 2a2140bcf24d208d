/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which directories of the tables belong to a CPU, as each architecture's mapfile.csv says. */
#pragma once

#include "machine/table_file.h"

struct table_directory {
    const char *architecture; /* the directory that holds the mapfile */
    const char *path;         /* NULL if there is none */
};

typedef LIST(struct table_directory) table_directory_list;

/* The directories under `root` that have a mapfile. */
text_list mapfile_architectures(struct table_reader *reader, struct pool *pool, const char *root);
/* From the first row that matches the id. */
struct table_directory mapfile_find(struct table_reader *reader, struct pool *pool,
                                    const text_list *architectures, const char *cpuid);
/* Those named "sys", which no mapfile lists. Each of their records names its PMU by Compat. */
table_directory_list mapfile_system_directories(struct table_reader *reader, struct pool *pool,
                                                const text_list *architectures);

/* Whether a row's pattern would match the id, in the way of the id's own architecture. */
bool mapfile_id_matches(const char *architecture, const char *pattern, const char *cpuid);

enum pattern_match {
    PATTERN_DIFFERS,
    PATTERN_MATCHES,
    PATTERN_DAMAGED
};

/* Whether an extended regular expression matches the whole text. */
enum pattern_match pattern_match(const char *pattern, const char *text);
