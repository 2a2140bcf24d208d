/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/holders.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/perflock.h"
#include "common/text.h"

enum {
    COMMAND_SHOWN = 120,
    START_TIME_FIELD = 20 /* of /proc/PID/stat, after the name */
};

int holder_register(int fd, int address)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = PERFLOCK_HOLDERS + address, .l_len = 1};

    return fcntl(fd, F_SETLK, &lock) < 0 ? -errno : 0;
}

/* The kernel gives any one lock in the range, so the parts on both sides of it are searched too. */
static void search(struct pool *pool, int fd, off_t start, off_t end, holder_list *holders)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};

    if (start >= end || holders->count == HOLDERS_MAX || fcntl(fd, F_OFD_GETLK, &lock) < 0 ||
        lock.l_type == F_UNLCK || lock.l_len != 1)
        return;
    list_add(pool, holders,
             {lock.l_pid > 0 ? lock.l_pid : 0, (int)(lock.l_start - PERFLOCK_HOLDERS)});
    search(pool, fd, start, lock.l_start, holders);
    search(pool, fd, lock.l_start + 1, end, holders);
}

static int by_pid(const void *a, const void *b)
{
    return THREE_WAY(((const struct holder *)a)->pid, ((const struct holder *)b)->pid);
}

holder_list holders_find(struct pool *pool, int fd)
{
    struct flock wanted = {.l_type = F_WRLCK, .l_start = PERFLOCK_WANTED, .l_len = 1};
    holder_list holders = {0};

    if (fcntl(fd, F_OFD_GETLK, &wanted) < 0 || wanted.l_type == F_UNLCK)
        return holders;
    /* Stock's perfalloc has a classic lock here, and ours has one that belongs to no process. */
    if (wanted.l_pid > 0)
        list_add(pool, &holders, {wanted.l_pid, NO_SOCKET});
    search(pool, fd, PERFLOCK_HOLDERS, PERFLOCK_HOLDERS + HOLDER_ADDRESSES, &holders);
    if (!holders.count)
        list_add(pool, &holders, {0, NO_SOCKET});
    list_sort(&holders, by_pid);
    return holders;
}

/* Returns how many bytes it has read, which are followed by a NUL. */
static size_t read_proc(pid_t pid, const char *file, char *text, size_t size)
{
    char path[PATH_MAX];
    FILE *stream;
    size_t length = 0;

    snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, file);
    if ((stream = fopen(path, "re"))) {
        length = fread(text, 1, size - 1, stream);
        fclose(stream);
    }
    text[length] = '\0';
    return length;
}

time_t holder_since(const struct holder *holder)
{
    char stat[1024];
    const char *field =
        read_proc(holder->pid, "stat", stat, sizeof(stat)) ? strrchr(stat, ')') : NULL;
    struct timespec now, up;
    uint64_t ticks;

    for (int i = 0; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    if (!field || !text_scan_number(field + 1, &ticks))
        return 0;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &up);
    return now.tv_sec - up.tv_sec +
           (time_t)((double)(now.tv_nsec - up.tv_nsec) * 1e-9 +
                    (double)ticks / (double)sysconf(_SC_CLK_TCK));
}

static const char *user_of(struct pool *pool, pid_t pid, user_lookup *name_of)
{
    struct stat status;

    if (stat(pool_printf(pool, "/proc/%d", (int)pid), &status) < 0)
        return "an unknown user";
    return name_of(pool, status.st_uid) ?: pool_printf(pool, "uid %u", (unsigned)status.st_uid);
}

/* Any user can choose this text, so the caller sanitizes it. */
static const char *command_of(struct pool *pool, pid_t pid)
{
    char line[4096];
    size_t length = read_proc(pid, "cmdline", line, sizeof(line));
    const char *slash = strrchr(line, '/');

    for (size_t i = 0; i + 1 < length; i++)
        if (!line[i])
            line[i] = ' ';
    return pool_printf(pool, "%.*s", COMMAND_SHOWN, slash ? slash + 1 : line);
}

const char *holder_describe(struct pool *pool, const struct holder *holder, user_lookup *name_of)
{
    time_t since = holder_since(holder);
    char when[sizeof("2026-03-01 14:05:09")];
    struct tm local;

    if (!holder->pid)
        return "a process that cannot be seen from here";
    if (!since || !strftime(when, sizeof(when), "%F %T", localtime_r(&since, &local)))
        return pool_printf(pool, "pid %d", (int)holder->pid);
    return text_sanitize(pool_printf(pool, "pid %d of %s since %s: %s", (int)holder->pid,
                                     user_of(pool, holder->pid, name_of), when,
                                     command_of(pool, holder->pid)));
}
