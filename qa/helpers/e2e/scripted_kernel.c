/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Preloaded in place of the kernel's perf events, so that a described machine gives known counts.
 *
 * The file $SCRIPTED_COUNTS has a line "TYPE CONFIG COUNT" per event. An event reads as
 * COUNT x (its CPU + 1) once the file $SCRIPTED_START exists, and as zero before. An event that is
 * not listed is refused. Without $SCRIPTED_COUNTS every event opens, except that from type
 * $SCRIPTED_FIRST_UNCORE on exclude_guest is refused, as uncore drivers refuse it.
 *
 * With $SCRIPTED_ROUNDS, each byte of that file is a round that has passed. In one, 1000 seconds go
 * by and each counter rises by a number that looks random, which seeded_count() in scripted.py
 * gives.
 *
 * With $SCRIPTED_STEADY, the counts are those of each microsecond from the open on, and an event
 * that is not listed opens and stays at zero.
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
#include <sys/param.h>
#include <sys/stat.h>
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
    uint64_t seed, reads;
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
    if (!found)
        *count = 0;
    return found || getenv("SCRIPTED_STEADY");
}

static uint64_t mix(uint64_t seed, uint64_t word)
{
    uint64_t product = (seed ^ word) * 0x9e3779b97f4a7c15 + 1;
    return product ^ product >> 29;
}

static uint64_t seed_of(const struct perf_event_attr *attr, int cpu)
{
    uint64_t seed = mix(mix(mix(mix(0, attr->type), attr->config), attr->config1), attr->config2);
    return mix(mix(mix(seed, attr->exclude_user), attr->exclude_kernel), (uint64_t)cpu);
}

static uint64_t seeded_total(uint64_t seed, uint64_t rounds)
{
    uint64_t total = 0;
    for (uint64_t round = 1; round <= rounds; round++) {
        uint64_t bits = mix(mix(seed, round), 0);
        total += bits % 32 ? bits >> (24 + bits / 32 % 8) : 0;
    }
    return total;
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
                                .opened_at = now(),
                                .seed = seed_of(attr, cpu)};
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

/*
 * A time that stood still between two reads would mean that the CPU had gone offline. A count that
 * stood still for a second would mean that the event had stopped, so a fixed count's time slows.
 */
static uint64_t time_of(struct event *leader, bool has_rounds, uint64_t rounds)
{
    uint64_t elapsed = now() - leader->opened_at;

    if (has_rounds)
        return rounds * 1000000000000 + ++leader->reads;
    return getenv("SCRIPTED_STEADY") ? elapsed : MIN(elapsed, 900000000) + ++leader->reads;
}

/* The layout is that of PERF_FORMAT_GROUP with both times. */
ssize_t read(int fd, void *buffer, size_t size)
{
    const char *rounds = getenv("SCRIPTED_ROUNDS"), *start = rounds ?: getenv("SCRIPTED_START");
    if (!is_event(fd) || !start)
        return NEXT(read)(fd, buffer, size);
    struct stat status;
    bool started = stat(start, &status) == 0;
    uint64_t passed = started ? (uint64_t)status.st_size : 0;
    uint64_t *words = buffer;
    size_t used = HEADER_WORDS;
    for (int member = fd; member != NO_MEMBER; member = events[member].next_member) {
        if ((used + 1) * sizeof *words > size) {
            errno = ENOSPC;
            return -1;
        }
        words[used++] = rounds    ? seeded_total(events[member].seed, passed)
                        : started ? events[member].count
                                  : 0;
    }
    words[0] = used - HEADER_WORDS;
    words[1] = words[2] = time_of(&events[fd], rounds, passed);
    for (size_t word = HEADER_WORDS; getenv("SCRIPTED_STEADY") && word < used; word++)
        words[word] *= words[1] / 1000;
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
