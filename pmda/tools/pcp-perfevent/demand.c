/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/demand.h"

#include "common/clock.h"
#include "metrics/catalog.h"
#include "tools/pcp-perfevent/client.h"

#define PATIENCE_NS (60 * SECOND)
#define RETRY_NS (100 * MILLISECOND)

/* On a starved machine the agent says "Try again" until it has loaded its BPF program. */
int demand_tasks(enum demand demand)
{
    const uint64_t deadline = clock_now() + PATIENCE_NS;
    int error;

    while ((error = client_store(ROOT ".control.tasks", (int)demand)) == PM_ERR_AGAIN &&
           clock_now() < deadline)
        clock_sleep_until(clock_now() + RETRY_NS);
    return error;
}
