/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

enum {
    PIECE_SIZE = 4096
};

/* available_events leaves this system out. Its tracepoints are built in, so their ids stay. */
#define UNLISTED_SYSTEM "ftrace"

static const char *const mounts[] = {"kernel/tracing", "kernel/debug/tracing"};

const char *tracefs_events_directory(const struct tracefs *tracefs, struct pool *pool)
{
    const char *own = pool_printf(pool, "%s/%s/events", tracefs->sysfs_root, mounts[0]);

    if (sysfs_inode(own) || errno == EACCES)
        return own;
    return pool_printf(pool, "%s/%s/events", tracefs->sysfs_root, mounts[1]);
}

static int open_names(const char *events_directory, struct pool *pool)
{
    return open(pool_printf(pool, "%s/../available_events", events_directory),
                O_RDONLY | O_CLOEXEC);
}

/* The kernel gives a page at a time. NULL, with errno set, on failure. */
static char *read_names(struct pool *pool, int fd)
{
    text_list pieces = {0};
    char piece[PIECE_SIZE];
    ssize_t size;

    for (off_t offset = 0; (size = pread(fd, piece, sizeof(piece), offset)) > 0; offset += size)
        list_add(pool, &pieces, pool_slice(pool, piece, (size_t)size));
    return size < 0 ? NULL : text_join(pool, &pieces, "", SIZE_MAX);
}

static const char *current_names(const struct tracefs *tracefs, struct pool *pool)
{
    const char *names;
    int fd, error;

    if (tracefs->cache.names)
        return read_names(pool, tracefs->cache.fd);
    if ((fd = open_names(tracefs_events_directory(tracefs, pool), pool)) < 0)
        return NULL;
    names = read_names(pool, fd);
    error = errno;
    close(fd);
    errno = error;
    return names;
}

static int32_t read_id(const char *events_directory, const char *system, const char *name)
{
    long id = sysfs_number(-1, "%s/%s/%s/id", events_directory, system, name);

    return (int32_t)(id >= 0 ? id : -(errno ?: EINVAL));
}

/* A tracepoint without an id cannot be counted. */
static text_list unlisted_names(const char *events_directory, struct pool *pool)
{
    sysfs_listing files = sysfs_list(pool, "%s/" UNLISTED_SYSTEM, events_directory);
    text_list names = {0};

    list_each (file, &files)
        if (read_id(events_directory, UNLISTED_SYSTEM, file->name) >= 0)
            list_add(pool, &names, file->name);
    return names;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

text_list tracefs_names(const struct tracefs *tracefs, struct pool *pool)
{
    const char *text = current_names(tracefs, pool);
    text_list names = {0}, unlisted = tracefs->cache.unlisted;

    if (!text)
        return names;
    names = text_split(pool, text, "\n");
    if (!tracefs->cache.names)
        unlisted = unlisted_names(tracefs_events_directory(tracefs, pool), pool);
    list_each (name, &unlisted)
        list_add(pool, &names, pool_printf(pool, UNLISTED_SYSTEM ":%s", *name));
    list_sort(&names, by_text);
    errno = 0;
    return names;
}

/* The line that is `key`, or NULL. */
static const char *find_line(const char *lines, const char *key, size_t *number)
{
    *number = 0;
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1, ++*number)
        if (strncmp(lines, key, (size_t)(end - lines)) == 0 && !key[end - lines])
            return lines;
    return NULL;
}

static int32_t cached_id(const struct tracefs *tracefs, struct pool *pool, const char *key)
{
    const struct tracefs_cache *cache = &tracefs->cache;
    size_t number;
    const char *line = find_line(cache->names, key, &number), *names;

    if (line && line >= cache->names + cache->first_valid && cache->ids[number] >= 0)
        return cache->ids[number];
    names = current_names(tracefs, pool);
    return names && !find_line(names, key, &number) ? -ENOENT : -EACCES;
}

int64_t tracefs_id(struct tracefs *tracefs, const char *system, const char *name)
{
    struct pool scratch = {0};
    const char *key = pool_printf(&scratch, "%s:%s", system, name);
    int32_t *kept = table_get_text(&tracefs->ids, key);
    const char *directory = tracefs_events_directory(tracefs, &scratch);
    int32_t id = read_id(directory, system, name);

    /* What was found once is not lost with root's privilege, nor when tracefs is unmounted. */
    if (id < 0 && kept && (id != -ENOENT || !sysfs_inode(directory)))
        id = *kept;
    else if (id == -EACCES && tracefs->cache.names)
        id = cached_id(tracefs, &scratch, key);
    if (id >= 0) {
        kept = table_get_or_add(&tracefs->pool, &tracefs->ids, key, strlen(key), sizeof(*kept));
        *kept = id;
    }
    pool_free(&scratch);
    return id;
}

const char *tracefs_keep_filter(struct tracefs *tracefs, const char *filter)
{
    char *kept = table_get_text(&tracefs->filters, filter);

    if (!kept) {
        kept = pool_copy(&tracefs->pool, filter);
        table_put_text(&tracefs->pool, &tracefs->filters, kept, kept);
    }
    return kept;
}

void tracefs_cache_ids(struct tracefs *tracefs)
{
    struct tracefs_cache *cache = &tracefs->cache;
    struct pool scratch = {0};
    const char *directory = tracefs_events_directory(tracefs, &scratch);
    int fd = open_names(directory, &scratch);
    char *rest = fd < 0 ? NULL : read_names(&scratch, fd);
    size_t count = 0;

    if (rest) {
        for (const char *end = rest; (end = strchr(end, '\n')); end++)
            count++;
        *cache = (struct tracefs_cache){.fd = fd,
                                        .names = pool_copy(&tracefs->pool, rest),
                                        .ids = pool_alloc(&tracefs->pool, count, sizeof(int32_t)),
                                        .unlisted = unlisted_names(directory, &tracefs->pool)};
    } else if (fd >= 0) {
        close(fd);
    }
    for (size_t i = 0; i < count; i++) {
        char *name = strsep(&rest, "\n"), *system = strsep(&name, ":");

        cache->ids[i] = read_id(directory, system, name ?: "");
    }
    list_each (name, &cache->unlisted)
        tracefs_id(tracefs, UNLISTED_SYSTEM, *name);
    pool_free(&scratch);
}

/*
 * The id of a probe or a module's tracepoint is used again once that has gone. The kernel lists the
 * newest first, so a name keeps its id while the list is the same from there to the end.
 */
void tracefs_check_cache(struct tracefs *tracefs)
{
    struct tracefs_cache *cache = &tracefs->cache;
    struct pool scratch = {0};
    const char *names = cache->names ? current_names(tracefs, &scratch) : NULL;

    if (names) {
        size_t then = strlen(cache->names), now = strlen(names);

        while (then > cache->first_valid && now && cache->names[then - 1] == names[now - 1])
            then--, now--;
        /* The line in which the lists part is not the same line. */
        cache->first_valid = then + (now && names[now - 1] != '\n');
    }
    pool_free(&scratch);
}

void tracefs_free(struct tracefs *tracefs)
{
    if (tracefs->cache.names)
        close(tracefs->cache.fd);
    pool_free(&tracefs->pool);
}
