/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/lock_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/perflock.h"
#include "machine/sysfs.h"
#include "metrics/paths.h"
#include "tools/pmdaperfevent/notify.h"

#define PAUSE_GROUP "perfalloc"
#define FAST_POLL_NS (20 * MILLISECOND)
#define SLOW_POLL_NS (100 * MILLISECOND)
/* perfalloc waits for the agent, so this cannot be left to the next fetch. */
#define UNWATCHED_POLL_NS SECOND
/* inotify events can be merged or lost, so after each the lock is polled for this long anyway. */
#define FAST_POLL_PERIOD_NS (200 * MILLISECOND)

/* Makes the lock file as the script pause-rule does. Nobody may open it before its group is set. */
static void create_if_missing(const char *path, struct pool *pool)
{
    const char *rule = sysfs_read(pool, "%s", path_of_pause_rule(pool));
    bool is_restricted = rule && strcmp(rule, "restrict") == 0;
    int fd = open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_restricted ? 0600 : 0644);
    const struct group *group;

    if (fd < 0)
        return;
    if (is_restricted && (group = getgrnam(PAUSE_GROUP)) && fchown(fd, -1, group->gr_gid) == 0)
        fchmod(fd, 0640);
    close(fd);
}

/* Opens the lock file in place of an earlier one. Returns 0 or an errno. */
static int attach(struct lock_watch *watch)
{
    int fd = open(watch->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return errno;
    if (watch->fd >= 0)
        close(watch->fd);
    watch->fd = fd;
    watch->opens = 0;
    perflock_set(fd, PERFLOCK_COUNTING, watch->counting);
    perflock_set(fd, PERFLOCK_ACKNOWLEDGES, true);
    return 0;
}

/* Returns the watch's descriptor. */
static int add_watch(struct lock_watch *watch, const char *path, uint32_t mask)
{
    int descriptor = watch->notify_fd < 0 ? -1 : inotify_add_watch(watch->notify_fd, path, mask);

    if (descriptor < 0 && watch->fd >= 0 && !watch->is_unwatched) {
        watch->is_unwatched = true;
        problem_add(watch->problems, SEVERITY_WARNING, (struct origin){watch->path, 0},
                    "cannot watch the lock file (%s), so perfalloc takes up to a second longer; "
                    "%s, and restart",
                    strerror(errno), notify_cure(errno));
    }
    return descriptor;
}

static void watch_file(struct lock_watch *watch)
{
    watch->file_watch = add_watch(watch, watch->path, IN_OPEN | IN_CLOSE | IN_DONT_FOLLOW);
}

static void set_counting(struct lock_watch *watch, bool counting)
{
    if (watch->counting != counting)
        perflock_set(watch->fd, PERFLOCK_COUNTING, counting);
    watch->counting = counting;
}

void lock_watch_open(struct lock_watch *watch, const char *path, struct problems *problems)
{
    const char *directory = dirname(pool_copy(problems->pool, path));
    mode_t mask = umask(022);
    int error;

    *watch = (struct lock_watch){.path = path,
                                 .name = strrchr(path, '/') + 1,
                                 .problems = problems,
                                 .fd = -1,
                                 .counting = true};
    mkdir(directory, 0755);
    create_if_missing(path, problems->pool);
    umask(mask);
    error = attach(watch);
    if (error)
        problem_add(problems, SEVERITY_WARNING, (struct origin){path, 0},
                    "cannot open the lock file (%s), so perfalloc cannot pause the agent; make it "
                    "readable by the agent, and restart",
                    strerror(error));
    watch->notify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (!error)
        watch_file(watch);
    /* inotify merges equal events in a row. The directory's copy of each keeps them apart. */
    add_watch(watch, directory, IN_OPEN | IN_CLOSE | IN_CREATE | IN_MOVED_TO);
    watch->paused = perflock_is_set(watch->fd, PERFLOCK_WANTED);
    if (watch->paused || watch->is_unwatched)
        watch->check_at = LOCK_CHECK_NOW;
}

static void handle_event(void *state, const struct inotify_event *event)
{
    struct lock_watch *watch = state;
    bool replaced =
        event->mask & (IN_CREATE | IN_MOVED_TO) && strcmp(event->name, watch->name) == 0;

    if (replaced && attach(watch) == 0)
        watch_file(watch);
    else if (event->mask & IN_Q_OVERFLOW)
        watch->opens = 0;
    else if (event->wd != watch->file_watch)
        return;
    else if (event->mask & IN_OPEN)
        watch->opens++;
    else if (watch->opens)
        watch->opens--;
    watch->check_at = LOCK_CHECK_NOW;
}

void lock_watch_read(struct lock_watch *watch)
{
    uint64_t now;

    notify_drain(watch->notify_fd, handle_event, watch);
    now = clock_now();
    watch->ignore_until = now + FAST_POLL_NS;
    if (watch->check_at == LOCK_CHECK_NOW)
        watch->poll_fast_until = now + FAST_POLL_PERIOD_NS;
}

bool lock_watch_check(struct lock_watch *watch)
{
    uint64_t now = watch->check_at ? clock_now() : 0;
    bool was_paused = watch->paused;

    if (!watch->check_at || now < watch->check_at)
        return false;
    if (perflock_is_set(watch->fd, PERFLOCK_WANTED)) {
        watch->paused = true;
    } else if (watch->paused && now >= watch->paused_at + SLOW_POLL_NS) {
        /* Set our flag, then check again: either a new perfalloc sees it, or we see its lock. */
        set_counting(watch, true);
        watch->paused = perflock_is_set(watch->fd, PERFLOCK_WANTED);
    }
    if (watch->paused && !was_paused)
        watch->paused_at = now;
    if (now < watch->poll_fast_until)
        watch->check_at = now + FAST_POLL_NS;
    else if (watch->paused || watch->opens)
        watch->check_at = now + SLOW_POLL_NS;
    else
        watch->check_at = watch->is_unwatched ? now + UNWATCHED_POLL_NS : 0;
    return watch->paused != was_paused;
}

void lock_watch_confirm_pause(struct lock_watch *watch)
{
    set_counting(watch, false);
}
