/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static long read_open(struct pool *pool, int fd, size_t most, char **content)
{
    struct stat status;
    size_t size = 0;
    ssize_t got;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -ENODEV;
    if (status.st_size > (off_t)most)
        return -EFBIG;
    *content = pool_alloc(pool, (size_t)status.st_size + 1, 1);
    while ((got = read(fd, *content + size, (size_t)status.st_size - size)) > 0)
        size += (size_t)got;
    return got < 0 ? -errno : (long)size;
}

long file_read(struct pool *pool, const char *path, int flags, size_t most, char **content)
{
    /* Without O_NONBLOCK, a FIFO or a lease would hold the agent for as long as its owner liked. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
    long result;

    if (fd < 0)
        return -errno;
    result = read_open(pool, fd, most, content);
    close(fd);
    return result;
}

const char *file_beside_program(struct pool *pool, const char *name)
{
    char program[PATH_MAX];

    return realpath("/proc/self/exe", program) ? pool_printf(pool, "%s/%s", dirname(program), name)
                                               : NULL;
}
