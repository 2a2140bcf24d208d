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

static struct collector *start(struct pool *pool, struct collector_options options, bool is_dry_run)
{
    enum collector_mode mode = COLLECTOR_DRY_RUN;
    struct collector *collector;

    options.bundle_directories = paths_of_bundles(pool);
    collector = collector_new(&options);
    if (!is_dry_run && collector_may_count(collector))
        mode = counters_are_reserved(pool) ? COLLECTOR_PAUSED : COLLECTOR_COUNTING;
    collector_start(collector, mode, clock_now() + START_TIMEOUT_NS);
    return collector;
}

struct collector *local_run_start(struct invocation *invocation)
{
    const char *path =
        invocation->operand_count ? invocation->operands[0] : local_run_usual_config(invocation);

    return start(
        &invocation->pool,
        (struct collector_options){.config_path = path, .old_names = invocation->old_names},
        invocation->dry_run);
}

struct collector *local_run_start_file(struct pool *pool, const char *path)
{
    return start(pool, (struct collector_options){.config_path = path}, false);
}
