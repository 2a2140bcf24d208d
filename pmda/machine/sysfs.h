/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the kernel's own file systems. */
#pragma once

#include <stdbool.h>

#include "common/table.h"

/* The trimmed text up to the first NUL; or NULL, with errno set. */
char *sysfs_read(struct pool *pool, const char *path_format, ...) PRINTF_LIKE(2);
/* The number in a file; or `otherwise`, with errno set. errno is 0 on success. */
long sysfs_number(long otherwise, const char *path_format, ...) PRINTF_LIKE(2);

/* True for an errno after which reading again may work, so the file is not known to be absent. */
bool sysfs_error_is_transient(int error);

struct sysfs_file {
    const char *name;
    uint64_t inode;
    bool is_directory;
};

typedef LIST(struct sysfs_file) sysfs_listing;

/* In natural order, so box 2 comes before box 10. Empty, with errno set, on failure. */
sysfs_listing sysfs_list(struct pool *pool, const char *path_format, ...) PRINTF_LIKE(2);
/* 0 if there is no such file. */
uint64_t sysfs_inode(const char *path);
/* A hash of a short file, or 0 if it cannot be read. It allocates nothing. */
uint64_t sysfs_hash(const char *path);

#define MOUNTS_FILE "/proc/self/mounts"

/*
 * Where a file system of this type is mounted, with the option unless that is NULL. If it returns
 * NULL, errno is 0 unless the mounts could not be read.
 */
char *sysfs_mount_point(struct pool *pool, const char *type, const char *option);

/* Remembers files that do not change, so that planning again neither rereads nor loses them. */
struct sysfs_cache {
    struct pool pool;
    struct table files;
    int error; /* the last transient errno */
};

const char *sysfs_read_cached(struct sysfs_cache *cache, const char *path_format, ...)
    PRINTF_LIKE(2);
/* Whether kallsyms lists the function, or is there but cannot be read. */
bool sysfs_may_have_symbol(struct sysfs_cache *cache, const char *procfs, const char *name);
void sysfs_cache_clear(struct sysfs_cache *cache);
