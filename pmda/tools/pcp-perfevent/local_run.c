/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/local_run.h"

#include <fcntl.h>

#include "common/clock.h"
#include "common/perflock.h"
#include "metrics/paths.h"
#include "tools/pcp-perfevent/client.h"

#define START_TIMEOUT_NS (120 * SECOND)

const char *local_run_usual_config(struct invocation *invocation)
{
    const char *path = NULL;
    int context = client_connect(invocation);

    if (context >= 0) {
        path = client_text(&invocation->pool, "perfevent.status.config.file");
        pmDestroyContext(context);
    }
    return path ?: path_of_config(&invocation->pool);
}

static bool counters_are_reserved(struct pool *pool)
{
    int fd = open(path_of_lock(pool), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool reserved = fd >= 0 && perflock_is_set(fd, PERFLOCK_WANTED);

    if (fd >= 0)
        close(fd);
    return reserved;
}

struct collector *local_run_start(struct invocation *invocation)
{
    const char *path =
        invocation->operand_count ? invocation->operands[0] : local_run_usual_config(invocation);
    struct collector_options options = {.config_path = path,
                                        .bundle_directories = paths_of_bundles(&invocation->pool),
                                        .old_names = invocation->old_names};
    struct collector *collector = collector_new(&options);
    enum collector_mode mode = COLLECTOR_DRY_RUN;

    if (!invocation->dry_run && collector_may_count(collector))
        mode = counters_are_reserved(&invocation->pool) ? COLLECTOR_PAUSED : COLLECTOR_COUNTING;
    collector_start(collector, mode, clock_now() + START_TIMEOUT_NS);
    return collector;
}
