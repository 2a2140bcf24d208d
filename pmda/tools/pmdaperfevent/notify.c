/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/notify.h"

#include <errno.h>
#include <stdalign.h>
#include <unistd.h>

/* Together they take in one full queue of the kernel's default size. */
enum {
    BUFFER_SIZE = 16 << 10,
    READS_MAX = 32
};

void notify_drain(int fd, notify_visitor *visit, void *state)
{
    alignas(struct inotify_event) char buffer[BUFFER_SIZE];
    ssize_t size;

    for (int reads = 0; reads < READS_MAX && (size = read(fd, buffer, sizeof(buffer))) > 0;
         reads++) {
        for (const char *at = buffer; at < buffer + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;

            visit(state, event);
            at += sizeof(*event) + event->len;
        }
    }
}

const char *notify_cure(int error)
{
    if (error == EACCES || error == EPERM)
        return "allow the agent inotify watches (for SELinux, see perfevent-deploy(7))";
    return "raise the fs.inotify limits";
}
