/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Preloaded in place of the kernel's perf events, so that a described machine gives known counts.
 *
 * The file $SCRIPTED_COUNTS has a line "TYPE CONFIG COUNT" per event. An event reads as
 * COUNT x (its CPU + 1) once the file $SCRIPTED_START exists, and as zero before. An event that is
 * not listed is refused. Without $SCRIPTED_COUNTS every event opens, except that from type
 * $SCRIPTED_FIRST_UNCORE on exclude_guest is refused, as uncore drivers refuse it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_FDS = 16384,
    NO_MEMBER = -1,
    HEADER_WORDS = 3
};

struct event {
    bool open;
    int leader;
    int next_member;
    uint64_t count;
    uint64_t opened_at;
};

static struct event events[MAX_FDS];

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static bool is_event(int fd)
{
    return fd >= 0 && fd < MAX_FDS && events[fd].open;
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static bool find_count(const struct perf_event_attr *attr, uint64_t *count)
{
    const char *path = getenv("SCRIPTED_COUNTS");
    if (!path)
        return true;
    FILE *file = fopen(path, "re");
    if (!file)
        abort();
    bool found = false;
    char line[128];
    while (!found && fgets(line, sizeof line, file)) {
        char *rest = line;
        uint64_t type = strtoull(rest, &rest, 0);
        uint64_t config = strtoull(rest, &rest, 0);
        *count = strtoull(rest, &rest, 0);
        found = type == attr->type && config == attr->config;
    }
    fclose(file);
    return found;
}

static int open_event(const struct perf_event_attr *attr, int cpu, int leader)
{
    const char *first_uncore = getenv("SCRIPTED_FIRST_UNCORE");
    if (first_uncore && attr->type >= strtoul(first_uncore, NULL, 0) && attr->exclude_guest) {
        errno = EINVAL;
        return -1;
    }
    uint64_t count = 0;
    if (!find_count(attr, &count)) {
        errno = ENOENT;
        return -1;
    }
    int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fd >= MAX_FDS)
        abort();
    events[fd] = (struct event){.open = true,
                                .leader = leader,
                                .next_member = NO_MEMBER,
                                .count = count * (uint64_t)(cpu + 1),
                                .opened_at = now()};
    if (is_event(leader)) {
        int last = leader;
        while (events[last].next_member != NO_MEMBER)
            last = events[last].next_member;
        events[last].next_member = fd;
    }
    return fd;
}

long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open)
        return open_event(first, (int)rest[1], (int)rest[2]);
    return NEXT(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    return is_event(fd) ? 0 : NEXT(ioctl)(fd, request, argument);
}

/* The layout is that of PERF_FORMAT_GROUP with both times. */
ssize_t read(int fd, void *buffer, size_t size)
{
    const char *start = getenv("SCRIPTED_START");
    if (!is_event(fd) || !start)
        return NEXT(read)(fd, buffer, size);
    bool started = access(start, F_OK) == 0;
    uint64_t *words = buffer;
    size_t used = HEADER_WORDS;
    for (int member = fd; member != NO_MEMBER; member = events[member].next_member) {
        if ((used + 1) * sizeof *words > size) {
            errno = ENOSPC;
            return -1;
        }
        words[used++] = started ? events[member].count : 0;
    }
    words[0] = used - HEADER_WORDS;
    words[1] = words[2] = now() - events[fd].opened_at;
    return (ssize_t)(used * sizeof *words);
}

int close(int fd)
{
    if (is_event(fd)) {
        events[fd].open = false;
        for (int member = events[fd].leader; is_event(member); member = events[member].next_member)
            if (events[member].next_member == fd)
                events[member].next_member = events[fd].next_member;
    }
    return NEXT(close)(fd);
}
