/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/cgroup_watch.h"

#include <errno.h>
#include <string.h>

#include "tools/pmdaperfevent/notify.h"

struct hearing {
    const struct treewatch *watch;
    struct collector *collector;
};

void treewatch_open(struct treewatch *watch, struct problems *problems)
{
    *watch = (struct treewatch){inotify_init1(IN_NONBLOCK | IN_CLOEXEC), -1, .problems = problems};
}

void treewatch_free(struct treewatch *watch)
{
    pool_free(&watch->kept.pool);
}

void treewatch_add_cpus(struct treewatch *watch, const struct topology *topology)
{
    if (strcmp(topology->root, "/sys/devices/system") != 0)
        watch->cpus_watch = inotify_add_watch(
            watch->fd, pool_printf(watch->problems->pool, "%s/cpu", topology->root),
            IN_CLOSE_WRITE | IN_MOVED_TO);
}

/* Older kernels keep the watch on a cgroup that has been removed. */
static void drop_stale_watches(struct treewatch *watch)
{
    idset_each (descriptor, &watch->kept.descriptors)
        if (!idset_has(&watch->renewed.descriptors, descriptor))
            inotify_rm_watch(watch->fd, (int)descriptor);
    pool_free(&watch->kept.pool);
    watch->kept = watch->renewed;
    watch->renewed = (struct watches){0};
}

void treewatch_add_directory(void *state, const char *directory)
{
    struct treewatch *watch = state;
    int descriptor;

    if (!directory) {
        drop_stale_watches(watch);
        return;
    }
    descriptor =
        inotify_add_watch(watch->fd, directory, IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR);
    if (descriptor >= 0)
        idset_add(&watch->renewed.pool, &watch->renewed.descriptors, (uint64_t)descriptor,
                  (uint64_t)descriptor);
    /* The scan reports a directory that has gone, or that may not be read. */
    else if (errno != ENOENT && errno != EACCES)
        problem_add(
            watch->problems, SEVERITY_WARNING, (struct origin){"inotify", 0},
            "cannot watch every cgroup directory (%s), so new cgroups may be missed; raise the "
            "fs.inotify limits, and restart",
            strerror(errno));
}

static void handle_event(void *state, const struct inotify_event *event)
{
    const struct hearing *hearing = state;

    if (event->wd >= 0 && event->wd == hearing->watch->cpus_watch)
        collector_cpu_changed(hearing->collector, NO_CPU);
    else if (!(event->mask & IN_IGNORED))
        collector_cgroups_changed(hearing->collector);
}

void treewatch_hear(struct treewatch *watch, struct collector *collector)
{
    notify_drain(watch->fd, handle_event, &(struct hearing){watch, collector});
}
