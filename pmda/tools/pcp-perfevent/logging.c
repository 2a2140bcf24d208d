/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/logging.h"

#include "common/table.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/client.h"

/* pmlogger tells pmcd its command line, from whichever host it connects. */
static size_t connected_loggers(struct pool *pool)
{
    const char *name = "pmcd.client.whoami";
    const sample_list *clients = client_fetch(pool, &name, 1);
    size_t count = 0;

    list_each (client, clients)
        count += strstr(client->text, "pmlogger ") || text_ends(client->text, "pmlogger");
    return count;
}

/* Sorts the archives of this host that pmloggers on it are writing, as far as they can be read. */
static void sort_archives(struct pool *pool, text_list *with_agent, text_list *without)
{
    const char *name = "pmcd.pmlogger.archive", *host = client_host(pool);
    const sample_list *archives = client_fetch(pool, &name, 1);
    int live = pmWhichContext();
    struct table seen = {0}; /* The primary pmlogger is listed twice. */

    list_each (archive, archives) {
        int context;

        if (!table_add_text(pool, &seen, archive->text) ||
            (context = pmNewContext(PM_CONTEXT_ARCHIVE, archive->text)) < 0)
            continue;
        if (strcmp(client_host(pool), host) == 0) {
            text_list *list = client_names(pool, ROOT).count ? with_agent : without;

            list_add(pool, list, text_sanitize(pool_copy(pool, archive->text)));
        }
        pmDestroyContext(context);
    }
    pmUseContext(live);
}

struct logging logging_find(struct pool *pool)
{
    text_list with_agent = {0}, without = {0};

    sort_archives(pool, &with_agent, &without);
    if (with_agent.count)
        return (struct logging){LOGGING_YES, with_agent, NULL};
    if (connected_loggers(pool) > without.count)
        return (struct logging){LOGGING_UNKNOWN,
                                .reason = "a pmlogger is connected, but its archive cannot be read "
                                          "from here; run pminfo -a on that to see"};
    if (without.count)
        return (struct logging){LOGGING_NO, .reason =
                                                "pmlogger's config leaves the agent out; restart "
                                                "pmlogger, and see LOGGING in perfevent-deploy(7)"};
    return (struct logging){
        LOGGING_NO, .reason = "no pmlogger is connected; run systemctl enable --now pmlogger"};
}
