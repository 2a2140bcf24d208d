/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/local_run.h"

#include <fcntl.h>
#include <linux/perf_event.h>

#include "common/clock.h"
#include "common/perflock.h"
#include "metrics/paths.h"
#include "monitor/kernel.h"
#include "tools/pcp-perfevent/client.h"

#define START_TIMEOUT_NS (120 * SECOND)

static const char *choose_config(struct invocation *invocation)
{
    const char *path = invocation->operand_count ? invocation->operands[0] : NULL;
    int context = path ? -1 : client_connect(invocation);

    if (context >= 0) {
        path = client_text(&invocation->pool, "perfevent.status.config.file");
        pmDestroyContext(context);
    }
    return path ?: path_of_config(&invocation->pool);
}

static bool may_count(int cpu)
{
    struct encoding nothing = {.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_DUMMY}};
    int fd =
        kernel_open(&(struct open_request){.encoding = &nothing, .cpu = cpu, .leader = NO_LEADER});

    if (fd >= 0)
        kernel_close(fd);
    return fd != -EACCES && fd != -EPERM;
}

static bool counters_are_reserved(struct pool *pool)
{
    int fd = open(path_of_lock(pool), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool reserved = fd >= 0 && perflock_is_set(fd, PERFLOCK_WANTED);

    if (fd >= 0)
        close(fd);
    return reserved;
}

bool local_run_start(struct invocation *invocation, struct collector *collector)
{
    bool privileged;

    collector_init(collector, &(struct collector_options){.config_path = choose_config(invocation),
                                                          .bundle_directories =
                                                              paths_of_bundles(&invocation->pool),
                                                          .old_names = invocation->old_names});
    privileged = invocation->dry_run || !collector->events->cpus.count ||
                 may_count(collector->events->cpus.at[0]);
    collector->options.dry_run = invocation->dry_run || !privileged;
    collector_start(collector, counters_are_reserved(&invocation->pool),
                    clock_now() + START_TIMEOUT_NS);
    return privileged;
}
