/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the files of Linux's tools/perf/pmu-events/arch, which hold events and metrics alike. */
#pragma once

#include "common/problem.h"

enum {
    TABLE_FILE_SIZE_MAX = 16 << 20
};

/* A file that is damaged or unreadable gets a warning, and the others are still read. */
struct table_reader {
    struct problems problems;
    int transient_error; /* errno, if something was missed that reading again may find */
};

/* One object of a file's array. It and its texts last only as long as the visit. */
struct table_record {
    const char *path;
    struct json_object *own;
    struct json_object *standard; /* that its ArchStdEvent names, if that was found */
};

/* The record's own value, else the standard event's, else NULL. */
const char *table_record_field(const struct table_record *record, const char *key);
/* The same as one printable line; NULL if there is nothing to print. */
char *table_record_line(struct pool *pool, const struct table_record *record, const char *key);
/* The PMUs that its Unit stands for, by perf's name for them; NULL for the core. */
const char *table_record_unit(struct pool *pool, const struct table_record *record);

typedef void table_visitor(void *state, const struct table_record *record);
/* Visits each record of a JSON file, or of those in a directory, below `architecture`. */
void table_files_visit(struct table_reader *reader, const char *architecture, const char *path,
                       table_visitor *visit, void *state);

/* The file's text, without a byte order mark; or NULL, after a warning. */
char *table_file_text(struct table_reader *reader, struct pool *pool, const char *path);
/* The paths of what a directory holds. One that cannot be listed gets a warning. */
text_list table_directory_paths(struct table_reader *reader, struct pool *pool,
                                const char *directory);
