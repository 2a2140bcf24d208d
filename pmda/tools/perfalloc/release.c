/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/perfalloc/release.h"

#include <err.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"

#define TIMEOUT_NS (5 * SECOND)
#define POLL_NS (2 * MILLISECOND)

enum answer {
    NO_ANSWER,
    RELEASED,
    DENIED,
    ANOTHER_NAME
};

static const char *name_of_user(struct pool *pool, unsigned long uid)
{
    const struct passwd *user = getpwuid((uid_t)uid);

    return user ? pool_copy(pool, user->pw_name) : NULL;
}

const char *describe_holder(struct pool *pool, const struct holder *holder)
{
    return holder_describe(pool, holder, name_of_user);
}

/* The kernel picks a free abstract address of five hexadecimal digits, so nobody can squat. */
int release_listen(int *address)
{
    struct sockaddr_un own = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(own);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) < 0 ||
        bind(fd, (struct sockaddr *)&own, sizeof(sa_family_t)) < 0 ||
        getsockname(fd, (struct sockaddr *)&own, &size) < 0)
        err(EXIT_FAILURE, "cannot make a socket");
    *address = (int)strtol(own.sun_path + 1, NULL, 16);
    return fd;
}

bool release_is_asked(int socket_fd, const char *name)
{
    char asked[NAME_LENGTH_MAX + 2] = "";
    union {
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
        struct cmsghdr header;
    } control;
    struct sockaddr_un sender;
    struct msghdr message = {.msg_name = &sender,
                             .msg_namelen = sizeof(sender),
                             .msg_iov = &(struct iovec){asked, sizeof(asked) - 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    struct ucred peer;
    char answer;

    if (recvmsg(socket_fd, &message, 0) < 0 || !CMSG_FIRSTHDR(&message) ||
        control.header.cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(&peer, CMSG_DATA(&control.header), sizeof(peer));
    /* An empty name is for a holder that was chosen by its pid. */
    if (*asked && (!name || strcmp(asked, name) != 0))
        answer = ANOTHER_NAME;
    else
        answer = peer.uid == 0 || peer.uid == getuid() ? RELEASED : DENIED;
    sendto(socket_fd, &answer, 1, 0, (struct sockaddr *)&sender, message.msg_namelen);
    return answer == RELEASED;
}

static enum answer ask(const struct holder *holder, const char *name)
{
    struct sockaddr_un theirs = {.sun_family = AF_UNIX};
    int unused, length = snprintf(theirs.sun_path + 1, sizeof(theirs.sun_path) - 1, "%05x",
                                  (unsigned)holder->address);
    struct pollfd waiter = {release_listen(&unused), POLLIN, 0};
    char answer = NO_ANSWER;

    if (holder->address == NO_SOCKET ||
        connect(waiter.fd, (struct sockaddr *)&theirs,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) < 0 ||
        send(waiter.fd, name, strlen(name) + 1, 0) < 0 ||
        poll(&waiter, 1, (int)(TIMEOUT_NS / MILLISECOND)) <= 0 ||
        recv(waiter.fd, &answer, 1, 0) < 1)
        answer = NO_ANSWER;
    close(waiter.fd);
    return (enum answer)answer;
}

static bool still_holds(int lock_fd, const struct holder *holder)
{
    struct pool scratch = {0};
    holder_list holders = holders_find(&scratch, lock_fd);
    bool found = false;

    list_each (other, &holders)
        found |= other->pid == holder->pid && other->address == holder->address;
    pool_free(&scratch);
    return found;
}

static void await_release(int lock_fd, const struct holder *holder)
{
    uint64_t deadline = clock_now() + TIMEOUT_NS;

    while (still_holds(lock_fd, holder) && clock_now() < deadline)
        clock_sleep_until(clock_now() + POLL_NS);
}

/* Asks one holder, and waits for it or says why it has not let go. */
static enum answer release(struct pool *pool, int lock_fd, const struct holder *holder,
                           const char *name)
{
    enum answer answer = ask(holder, name);

    if (answer == RELEASED)
        await_release(lock_fd, holder);
    else if (answer == DENIED)
        warnx("only its own user or root may release %s", describe_holder(pool, holder));
    else if (answer == NO_ANSWER && still_holds(lock_fd, holder))
        warnx("no answer came from %s; kill it if it should let go", describe_holder(pool, holder));
    return answer;
}

int release_holders(int lock_fd, const char *name_or_pid)
{
    struct pool pool = {0};
    holder_list holders = holders_find(&pool, lock_fd);
    uint64_t pid;
    bool by_pid = text_to_number(name_or_pid, &pid), failed = false, found = false;

    list_each (holder, &holders) {
        /* A holder that has no socket has no name either. */
        bool may_match = by_pid ? (uint64_t)holder->pid == pid : holder->address != NO_SOCKET;
        enum answer answer;

        if (!may_match)
            continue;
        answer = release(&pool, lock_fd, holder, by_pid ? "" : name_or_pid);
        /* Without an answer, it is not known whether a holder has the name. */
        if (answer == ANOTHER_NAME || (answer == NO_ANSWER && !by_pid))
            continue;
        found = true;
        failed |= answer != RELEASED;
    }
    if (!found)
        warnx("no holder has the %s %s; perfalloc -l lists them", by_pid ? "pid" : "name",
              text_sanitize(pool_copy(&pool, name_or_pid)));
    pool_free(&pool);
    return found && !failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
