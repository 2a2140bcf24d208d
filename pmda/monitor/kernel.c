/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* config3 came in Linux 6.3, so the headers may lack it. */
enum {
    CONFIG3_WORD = 16
};

union attribute {
    struct perf_event_attr known;
    uint64_t words[CONFIG3_WORD + 1];
};

struct tracepoint_event {
    uint16_t id; /* 0 for any other event */
    int cpu, fd;
};

/*
 * Closing a tracepoint's last event takes some 40 ms, so a wildcard's worth would outlast pmcd's
 * patience. A disabled spare event is therefore opened first, and is the one to be closed last.
 */
static struct {
    struct pool pool;
    LIST(struct tracepoint_event) by_fd, spares;
    LIST(bool) has_spare; /* by id */
} tracepoints;

static void note_tracepoint(int fd, const struct open_request *request)
{
    uint16_t id = (uint16_t)request->encoding->config[0];

    while (tracepoints.by_fd.count <= (size_t)fd)
        list_add(&tracepoints.pool, &tracepoints.by_fd, {0});
    while (tracepoints.has_spare.count <= id)
        list_add(&tracepoints.pool, &tracepoints.has_spare, false);
    tracepoints.by_fd.at[fd] = (struct tracepoint_event){id, request->cpu, fd};
}

static void open_spare(struct tracepoint_event spare)
{
    struct perf_event_attr attr = {.size = PERF_ATTR_SIZE_VER0,
                                   .type = PERF_TYPE_TRACEPOINT,
                                   .config = spare.id,
                                   .disabled = 1};

    spare.fd =
        (int)syscall(SYS_perf_event_open, &attr, -1, spare.cpu, NO_LEADER, PERF_FLAG_FD_CLOEXEC);
    if (spare.fd < 0)
        return;
    tracepoints.has_spare.at[spare.id] = true;
    list_add(&tracepoints.pool, &tracepoints.spares, spare);
}

static void describe(union attribute *attribute, const struct open_request *request)
{
    const struct encoding *encoding = request->encoding;
    struct perf_event_attr *attr = &attribute->known;

    attr->size = (CONFIG3_WORD + (encoding->config[3] != 0)) * sizeof(uint64_t);
    attr->type = encoding->type;
    attr->config = encoding->config[0];
    attr->config1 = encoding->config[1];
    attr->config2 = encoding->config[2];
    attribute->words[CONFIG3_WORD] = encoding->config[3];
    attr->exclude_user = !!(encoding->flags & EXCLUDE_USER);
    attr->exclude_kernel = !!(encoding->flags & EXCLUDE_KERNEL);
    attr->exclude_hv = !!(encoding->flags & EXCLUDE_HV);
    attr->exclude_idle = !!(encoding->flags & EXCLUDE_IDLE);
    attr->exclude_host = !!(encoding->flags & EXCLUDE_HOST);
    attr->exclude_guest = !!(encoding->flags & EXCLUDE_GUEST);
    attr->pinned = !!(encoding->flags & ENCODING_PINNED);
    attr->exclusive = !!(encoding->flags & ENCODING_EXCLUSIVE);
    attr->precise_ip = encoding->precision & 3;
    /* Without PERF_FORMAT_GROUP, a sibling can be read even after hotplug has broken its group. */
    if (request->leader != NO_LEADER)
        return;
    attr->read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr->disabled = 1;
    /* Arm leaves a disabled leader out of its fit check, unless an exec would enable it. */
    attr->enable_on_exec = request->trial;
}

/* The group is still disabled, so nothing is counted before the filter is there. */
static int finish_open(int fd, const struct open_request *request)
{
    const struct encoding *encoding = request->encoding;
    int error;

    if (encoding->type == PERF_TYPE_TRACEPOINT)
        note_tracepoint(fd, request);
    if (!encoding->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, encoding->filter) == 0)
        return fd;
    error = errno;
    /* The event may be a cgroup's; see group_close(). */
    kernel_enable(fd, false);
    kernel_close(fd);
    return -error;
}

int kernel_open(const struct open_request *request)
{
    const char *cgroup = request->target->path;
    union attribute attribute = {.words = {0}};
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (cgroup ? PERF_FLAG_PID_CGROUP : 0);
    int cgroup_fd = -1, fd;

    describe(&attribute, request);
    if (cgroup && (cgroup_fd = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return errno == ENOENT ? -ENODEV : -errno;
    fd = (int)syscall(SYS_perf_event_open, &attribute, cgroup_fd, request->cpu, request->leader,
                      flags);
    fd = fd < 0 ? -errno : finish_open(fd, request);
    if (!cgroup)
        return fd;
    close(cgroup_fd);
    /* ENOENT would be reported as an unknown event, when the cgroup has just been removed. */
    return fd == -ENOENT && access(cgroup, F_OK) < 0 ? -ENODEV : fd;
}

int kernel_enable(int fd, bool on)
{
    return ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0 ? -errno : 0;
}

long kernel_read(int fd, uint64_t *words, size_t most)
{
    ssize_t size = read(fd, words, most * sizeof(*words));

    return size < 0 ? -errno : (long)((size_t)size / sizeof(*words));
}

void kernel_close(int fd)
{
    struct tracepoint_event *event =
        (size_t)fd < tracepoints.by_fd.count ? &tracepoints.by_fd.at[fd] : NULL;

    if (event && event->id && !tracepoints.has_spare.at[event->id])
        open_spare(*event);
    if (event)
        event->id = 0;
    close(fd);
}

bool kernel_has_unfinished_close(void)
{
    return tracepoints.spares.count > 0;
}

void kernel_finish_close(void)
{
    const struct tracepoint_event *spare = &tracepoints.spares.at[--tracepoints.spares.count];

    tracepoints.has_spare.at[spare->id] = false;
    close(spare->fd);
}

size_t kernel_descriptor_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur < INT_MAX ? (size_t)limit.rlim_cur : INT_MAX;
}

struct idset kernel_watchdog_cpus(struct pool *pool)
{
    struct idset cpus = {0};

    if (sysfs_number(0, "/proc/sys/kernel/nmi_watchdog") > 0)
        idset_parse(pool, sysfs_read(pool, "/proc/sys/kernel/watchdog_cpumask") ?: "", &cpus);
    return cpus;
}
