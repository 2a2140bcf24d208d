/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/access.h"

#include "common/text.h"
#include "machine/sysfs.h"

/* Whether the client's process has this command name. */
static bool may_run(const struct client *client, const char *program, bool if_unknown)
{
    struct pool scratch = {0};
    const char *command = sysfs_read(&scratch, "/proc/%llu/comm", (unsigned long long)client->pid);
    bool may = command ? strcmp(command, program) == 0 : if_unknown;

    pool_free(&scratch);
    return may;
}

/* pmproxy connects as PCP's own user, on behalf of anyone who can reach its port. */
static bool may_be_proxy(const struct client *client)
{
    return may_run(client, "pmproxy", !client->is_root);
}

bool access_may_be_logger(const struct client *client)
{
    return may_run(client, "pmlogger", true);
}

void access_take_attribute(struct client *client, int kind, const char *value, int length)
{
    char text[sizeof("4294967295")] = "";
    uint64_t number;

    if (length > 0 && strnlen(value, (size_t)length) < sizeof(text))
        memcpy(text, value, strnlen(value, (size_t)length));
    if (kind == PMDA_ATTR_USERID) {
        client->has_uid = text_to_number(text, &number) && number < UINT32_MAX;
        client->uid = client->has_uid ? (uint32_t)number : 0;
        client->is_root = client->has_uid && client->uid == 0;
    } else if (kind == PMDA_ATTR_PROCESSID && text_to_number(text, &number)) {
        client->pid = number;
    }
}

/* Root and PCP's own user may see every process. */
static bool is_privileged(const struct client *client)
{
    return client->is_root || client->uid == geteuid();
}

static bool has_credentials(struct client *client)
{
    if (!client->has_uid)
        return false;
    if (!client->is_proxy_known && is_privileged(client))
        client->is_proxy = may_be_proxy(client);
    client->is_proxy_known = true;
    return !client->is_proxy;
}

bool access_is_root(struct client *client)
{
    return client->is_root && has_credentials(client);
}

struct selection access_narrow(struct client *client, const struct indom *indom,
                               struct selection selection)
{
    if (!indom || (indom->kind != INDOM_PROCESSES && indom->kind != INDOM_TASKS))
        return selection;
    if (!indom->rows->columns.count ||
        (indom->kind == INDOM_TASKS && client->demand == DEMAND_NONE))
        selection.access = ACCESS_NO_ROWS;
    else if (!has_credentials(client))
        selection.access = ACCESS_DENIED;
    else if (!is_privileged(client))
        selection.access = ACCESS_OWN_ROWS;
    else if (indom->kind == INDOM_TASKS && client->demand != DEMAND_THREADS)
        selection.access = ACCESS_NO_THREADS;
    selection.owner = client->uid;
    return selection;
}
