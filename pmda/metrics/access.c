/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/access.h"

#include "common/text.h"
#include "machine/sysfs.h"

/* pmproxy connects as PCP's own user, on behalf of anyone who can reach its port. */
static bool is_proxy(uint64_t pid)
{
    struct pool scratch = {0};
    const char *command = sysfs_read(&scratch, "/proc/%llu/comm", (unsigned long long)pid);
    bool is_proxy = command && strcmp(command, "pmproxy") == 0;

    pool_free(&scratch);
    return is_proxy;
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

static bool has_credentials(struct client *client)
{
    if (client->pid)
        client->is_proxy = is_proxy(client->pid);
    client->pid = 0;
    return client->has_uid && !client->is_proxy;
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
    else if (!client->is_root && client->uid != geteuid())
        selection.access = ACCESS_OWN_ROWS;
    selection.owner = client->uid;
    return selection;
}
