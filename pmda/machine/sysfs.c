/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/sysfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/hash.h"
#include "common/text.h"

/* An attribute is at most one page, and POWER's pages are this large. */
enum {
    ATTRIBUTE_MAX = 64 << 10
};

#define FORMAT_PATH(path, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(path, sizeof(path), format, arguments);                                          \
        va_end(arguments);                                                                         \
    } while (0)

/* The trimmed text, in a buffer of ATTRIBUTE_MAX + 1 bytes; or NULL, with errno set. */
static char *read_into(char *text, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), error;
    ssize_t size;

    if (fd < 0)
        return NULL;
    size = read(fd, text, ATTRIBUTE_MAX);
    error = errno;
    close(fd);
    errno = error;
    if (size < 0)
        return NULL;
    text[size] = '\0';
    return text_trim(text);
}

char *sysfs_read(struct pool *pool, const char *path_format, ...)
{
    char path[PATH_MAX], buffer[ATTRIBUTE_MAX + 1], *text;

    FORMAT_PATH(path, path_format);
    text = read_into(buffer, path);
    return text ? pool_copy(pool, text) : NULL;
}

uint64_t sysfs_hash(const char *path)
{
    char buffer[ATTRIBUTE_MAX + 1];
    const char *text = read_into(buffer, path);

    return text ? hash_text(text) : 0;
}

long sysfs_number(long otherwise, const char *path_format, ...)
{
    char path[PATH_MAX], buffer[ATTRIBUTE_MAX + 1], *text, *end = NULL;
    long long number;

    FORMAT_PATH(path, path_format);
    if (!(text = read_into(buffer, path)))
        return otherwise;
    number = strtoll(text, &end, 10);
    if (end == text || *end || number > INT_MAX || number < INT_MIN) {
        errno = EINVAL;
        return otherwise;
    }
    errno = 0;
    return (long)number;
}

bool sysfs_error_is_transient(int error)
{
    return error == ENOMEM || error == EMFILE || error == ENFILE || error == EIO || error == EINTR;
}

sysfs_listing sysfs_list(struct pool *pool, const char *path_format, ...)
{
    sysfs_listing listing = {0};
    char path[PATH_MAX];
    struct dirent **files;
    int count;

    FORMAT_PATH(path, path_format);
    if ((count = scandir(path, &files, NULL, versionsort)) < 0)
        return listing;
    for (int i = 0; i < count; i++) {
        const struct dirent *file = files[i];

        if (strcmp(file->d_name, ".") != 0 && strcmp(file->d_name, "..") != 0)
            list_add(pool, &listing,
                     {pool_copy(pool, file->d_name), file->d_ino, file->d_type == DT_DIR});
        free(files[i]);
    }
    free(files);
    errno = 0;
    return listing;
}

uint64_t sysfs_inode(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

char *sysfs_mount_point(struct pool *pool, const char *type, const char *option)
{
    FILE *mounts = setmntent(MOUNTS_FILE, "re");
    const struct mntent *mount;
    char *found = NULL;
    int error;

    if (!mounts)
        return NULL;
    while (!found && (mount = getmntent(mounts)))
        if (strcmp(mount->mnt_type, type) == 0 && (!option || hasmntopt(mount, option)))
            found = pool_copy(pool, mount->mnt_dir);
    error = ferror(mounts) ? errno : 0;
    endmntent(mounts);
    errno = error;
    return found;
}

const char *sysfs_read_cached(struct sysfs_cache *cache, const char *path_format, ...)
{
    char path[PATH_MAX], *text;

    FORMAT_PATH(path, path_format);
    if (!(text = table_get_text(&cache->files, path)) &&
        (text = sysfs_read(&cache->pool, "%s", path)))
        table_put_text(&cache->pool, &cache->files, pool_copy(&cache->pool, path), text);
    if (!text && sysfs_error_is_transient(errno))
        cache->error = errno;
    return text;
}

bool sysfs_may_have_symbol(struct sysfs_cache *cache, const char *procfs, const char *name)
{
    bool *found = table_get_text(&cache->files, name);
    char line[1024];
    FILE *symbols;

    if (found)
        return *found;
    if (!(symbols = fopen(pool_printf(&cache->pool, "%s/kallsyms", procfs), "re"))) {
        if (sysfs_error_is_transient(errno))
            cache->error = errno;
        return errno != ENOENT;
    }
    found = pool_new(&cache->pool, bool);
    while (!*found && fgets(line, sizeof(line), symbols))
        *found = strstr(line, name) != NULL;
    *found |= ferror(symbols) != 0;
    fclose(symbols);
    table_put_text(&cache->pool, &cache->files, pool_copy(&cache->pool, name), found);
    return *found;
}

void sysfs_cache_clear(struct sysfs_cache *cache)
{
    pool_free(&cache->pool);
    cache->files = (struct table){0};
}
