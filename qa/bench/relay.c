/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "relay.h"

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    PDU_RESULT = 0x7001,
    PDU_HIGHRES_RESULT = 0x7015,
    PDU_MAX = 1 << 24,
    LAST_PDUS = 1000,
    PATIENCE_MS = 60000
};

enum {
    LOGGER,
    PMCD
};

static struct pollfd ends[] = {{.fd = -1, .events = POLLIN}, {.fd = -1, .events = POLLIN}};
static int listener;

static int unix_socket(const char *path, typeof(bind) attach)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (fd < 0 || attach(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(EXIT_FAILURE, "%s", path);
    return fd;
}

void relay_listen(const char *path, const char *pmcd_path)
{
    listener = unix_socket(path, bind);
    if (listen(listener, 1) < 0)
        err(EXIT_FAILURE, "%s", path);
    ends[PMCD].fd = unix_socket(pmcd_path, connect);
}

static void await(struct pollfd *fds, nfds_t count)
{
    if (poll(fds, count, PATIENCE_MS) <= 0)
        errx(EXIT_FAILURE, "pmlogger has stalled");
}

static bool receive(int from, void *buffer, size_t size)
{
    return !size || recv(ends[from].fd, buffer, size, MSG_WAITALL) == (ssize_t)size;
}

/* False if either end has hung up. */
static bool pass_pdu(bool *answers_fetch)
{
    static struct {
        uint32_t length, type;
        char rest[PDU_MAX];
    } pdu;
    const size_t header = sizeof(pdu) - sizeof(pdu.rest);
    size_t length;
    int from;

    await(ends, 2);
    from = ends[PMCD].revents ? PMCD : LOGGER;
    if (!receive(from, &pdu, header))
        return false;
    length = ntohl(pdu.length);
    if (length < header || length > sizeof(pdu))
        errx(EXIT_FAILURE, "a PDU of %zu bytes", length);
    if (!receive(from, pdu.rest, length - header) ||
        send(ends[!from].fd, &pdu, length, MSG_NOSIGNAL) != (ssize_t)length)
        return false;
    /* A result in the other direction is a store. */
    *answers_fetch =
        from == PMCD && (ntohl(pdu.type) == PDU_RESULT || ntohl(pdu.type) == PDU_HIGHRES_RESULT);
    return true;
}

void relay_one_fetch(void)
{
    bool answered = false;

    if (ends[LOGGER].fd < 0) {
        await(&(struct pollfd){.fd = listener, .events = POLLIN}, 1);
        if ((ends[LOGGER].fd = accept(listener, NULL, NULL)) < 0)
            err(EXIT_FAILURE, "accepting pmlogger");
    }
    while (!answered)
        if (!pass_pdu(&answered))
            errx(EXIT_FAILURE, "pmlogger or pmcd hung up");
    /* Otherwise its writing of the archive would compete with the next client's fetch. */
    await(&ends[LOGGER], 1);
}

void relay_to_end(void)
{
    for (int left = LAST_PDUS; left && ends[LOGGER].fd >= 0; left--)
        if (!pass_pdu(&(bool){false}))
            break;
}
