/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/cgroup_watch.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tools/pmdaperfevent/notify.h"

void cgroup_watch_open(struct cgroup_watch *watch, struct problems *problems)
{
    *watch =
        (struct cgroup_watch){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC), .problems = problems};
    watch->open_error = watch->fd < 0 ? errno : 0;
}

void cgroup_watch_free(struct cgroup_watch *watch)
{
    pool_free(&watch->last_scan.pool);
}

/* Older kernels keep the watch on a cgroup that has been removed. */
static void drop_stale_watches(struct cgroup_watch *watch)
{
    idset_each (descriptor, &watch->last_scan.descriptors)
        if (!idset_has(&watch->this_scan.descriptors, descriptor))
            inotify_rm_watch(watch->fd, (int)descriptor);
    pool_free(&watch->last_scan.pool);
    watch->last_scan = watch->this_scan;
    watch->this_scan = (struct watch_set){0};
}

static void note_failure(struct cgroup_watch *watch, const char *directory, int error)
{
    watch->this_scan.is_incomplete = true;
    /* The scan reports a directory that may not be read. */
    if (error == EACCES && access(directory, R_OK) < 0)
        return;
    problem_add(watch->problems, SEVERITY_WARNING, (struct origin){"inotify", 0},
                "cannot watch every cgroup directory (%s), so a new cgroup is counted only from "
                "the next fetch; %s, and restart",
                strerror(error), notify_cure(error));
}

static void remember(struct watch_set *set, int descriptor, const char *directory)
{
    idset_add(&set->pool, &set->descriptors, (uint64_t)descriptor, (uint64_t)descriptor);
    table_put_copy(&set->pool, &set->directories, &descriptor, sizeof(descriptor),
                   pool_copy(&set->pool, directory));
}

void cgroup_watch_add(void *state, const char *directory)
{
    struct cgroup_watch *watch = state;
    int descriptor;

    if (!directory) {
        drop_stale_watches(watch);
        return;
    }
    descriptor = inotify_add_watch(watch->fd, directory,
                                   IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_ONLYDIR);
    if (descriptor >= 0)
        remember(&watch->this_scan, descriptor, directory);
    else if (errno != ENOENT)
        note_failure(watch, directory, watch->open_error ?: errno);
}

struct reader {
    const struct cgroup_watch *watch;
    struct collector *collector;
};

static void handle_event(void *state, const struct inotify_event *event)
{
    const struct reader *reader = state;
    const char *directory =
        table_get(&reader->watch->last_scan.directories, &event->wd, sizeof(event->wd));
    struct pool scratch = {0};

    if (event->mask & IN_ATTRIB && event->mask & IN_ISDIR)
        collector_cgroup_access_changed(reader->collector);
    else if (event->mask & IN_DELETE && directory)
        collector_cgroup_removed(reader->collector,
                                 pool_printf(&scratch, "%s/%s", directory, event->name));
    else if (!(event->mask & (IN_IGNORED | IN_ATTRIB)))
        collector_cgroups_changed(reader->collector);
    pool_free(&scratch);
}

void cgroup_watch_read(struct cgroup_watch *watch, struct collector *collector)
{
    notify_drain(watch->fd, handle_event, &(struct reader){watch, collector});
}
