/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/busy.h"

#include <poll.h>

#include "common/pool.h"

#define UNUSED __attribute__((unused))

/* One of a client's attributes, or the end of its context. */
struct message {
    int context, kind, length;
    const char *value; /* NULL for the end */
};

/* The callback for a context's end is given nothing to find this by. */
static struct backlog {
    struct pool pool;
    LIST(struct message) messages;
    pmProfile *profile; /* libpcp_pmda keeps the last one that was sent */
    int profile_context;
} backlog;

static void keep_end(int context)
{
    list_add(&backlog.pool, &backlog.messages, {.context = context});
}

static int keep_attribute(int context, int kind, const char *value, int length,
                          UNUSED pmdaExt *pmda)
{
    list_add(&backlog.pool, &backlog.messages,
             {context, kind, length, pool_slice(&backlog.pool, value ?: "", (size_t)length)});
    return 0;
}

static int keep_profile(pmProfile *profile, pmdaExt *pmda)
{
    backlog.profile = profile;
    backlog.profile_context = pmda->e_context;
    return 0;
}

static int fetch(UNUSED int count, UNUSED pmID *pmids, UNUSED pmdaResult **result,
                 UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

static int describe(UNUSED pmID pmid, UNUSED pmDesc *desc, UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

static int instances(UNUSED pmInDom indom, UNUSED int id, UNUSED char *name,
                     UNUSED pmInResult **result, UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

static int text(UNUSED int ident, UNUSED int type, UNUSED char **buffer, UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

static int store(UNUSED pmdaResult *request, UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

static int pmid_of(UNUSED const char *name, UNUSED pmID *pmid, UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

static int name_of(UNUSED pmID pmid, UNUSED char ***names, UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

static int children(UNUSED const char *name, UNUSED int traverse, UNUSED char ***names,
                    UNUSED int **kinds, UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

static int label(UNUSED int ident, UNUSED int type, UNUSED pmLabelSet **labels,
                 UNUSED pmdaExt *pmda)
{
    return PM_ERR_AGAIN;
}

void busy_serve(const pmdaInterface *dispatch, int stop_fd)
{
    pmdaInterface busy = *dispatch;
    pmdaExt *pmda = busy.version.seven.ext;
    pmdaEndContextCallBack end_context = pmda->e_endCallBack;
    struct pollfd fds[] = {{.fd = stop_fd, .events = POLLIN},
                           {.fd = pmda->e_infd, .events = POLLIN}};

    busy.version.seven = (__typeof__(busy.version.seven)){.ext = pmda,
                                                          .profile = keep_profile,
                                                          .attribute = keep_attribute,
                                                          .fetch = fetch,
                                                          .desc = describe,
                                                          .instance = instances,
                                                          .text = text,
                                                          .store = store,
                                                          .pmid = pmid_of,
                                                          .name = name_of,
                                                          .children = children,
                                                          .label = label};
    pmdaSetEndContextCallBack(&busy, keep_end);
    while (poll(fds, COUNT_OF(fds), -1) > 0 && !fds[0].revents)
        if (__pmdaMainPDU(&busy) < 0)
            break;
    pmdaSetEndContextCallBack(&busy, end_context);
}

void busy_catch_up(pmdaInterface *dispatch)
{
    pmdaExt *pmda = dispatch->version.seven.ext;

    /* The profile goes first. After the end of its context it would bring that client back. */
    if (backlog.profile) {
        pmda->e_context = backlog.profile_context;
        dispatch->version.seven.profile(backlog.profile, pmda);
    }
    list_each (message, &backlog.messages) {
        pmda->e_context = message->context;
        if (message->value)
            dispatch->version.seven.attribute(message->context, message->kind, message->value,
                                              message->length, pmda);
        else
            pmda->e_endCallBack(message->context);
    }
    pool_free(&backlog.pool);
    backlog = (struct backlog){0};
}
