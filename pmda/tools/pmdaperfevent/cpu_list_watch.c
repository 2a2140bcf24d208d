/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/cpu_list_watch.h"

#include <string.h>

#include "tools/pmdaperfevent/notify.h"

int cpu_list_watch_open(const struct topology *topology)
{
    struct pool scratch = {0};
    int fd;

    if (strcmp(topology->root, "/sys/devices/system") == 0)
        return -1;
    fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(fd, pool_printf(&scratch, "%s/cpu", topology->root),
                      IN_CLOSE_WRITE | IN_MOVED_TO);
    pool_free(&scratch);
    return fd;
}

static void handle_event(void *collector, const struct inotify_event *event)
{
    (void)event;
    collector_cpu_changed(collector, NO_CPU);
}

void cpu_list_watch_read(int fd, struct collector *collector)
{
    notify_drain(fd, handle_event, collector);
}
