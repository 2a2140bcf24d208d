/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "fuzz/fuzz.h"

static char directory[PATH_MAX];

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status, (void)kind, (void)position;
    return remove(path);
}

static void remove_directory(void)
{
    nftw(directory, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_directory(void)
{
    if (!*directory) {
        snprintf(directory, sizeof(directory), "%s/perfevent-fuzz.XXXXXX",
                 getenv("TMPDIR") ?: "/tmp");
        if (!mkdtemp(directory))
            err(EXIT_FAILURE, "%s", directory);
        atexit(remove_directory);
    }
    return directory;
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
}

const char *scratch_write(struct pool *pool, const char *name, const void *data, size_t size)
{
    char *path = pool_printf(pool, "%s/%s", scratch_directory(), name);
    int fd = creat(path, 0644);

    if (fd < 0) {
        make_parents(path);
        fd = creat(path, 0644);
    }
    if (fd < 0 || write(fd, data, size) != (ssize_t)size || close(fd) < 0)
        err(EXIT_FAILURE, "%s", path);
    return path;
}

const char *scratch_write_text(struct pool *pool, const char *name, const char *text)
{
    return scratch_write(pool, name, text, strlen(text));
}
