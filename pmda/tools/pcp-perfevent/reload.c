/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `reload`: has the running agent read its config again. */
#include <err.h>

#include "common/clock.h"
#include "common/problem.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/client.h"
#include "tools/pcp-perfevent/status_print.h"

#define RETRY_NS (100 * MILLISECOND)

/* A slow reload is answered with PM_ERR_AGAIN, and a store of 0 gets its result once it is over. */
static int reload_and_wait(void)
{
    int error = client_store(RELOAD_METRIC, 1);

    if (error == PM_ERR_AGAIN)
        warnx("the reload is slow, and clients get no values until it is done; waiting");
    while (error == PM_ERR_AGAIN) {
        clock_sleep_until(clock_now() + RETRY_NS);
        error = client_store(RELOAD_METRIC, 0);
    }
    return error;
}

int command_reload(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    int context = client_require_agent(invocation);
    uint64_t reloads = client_number(pool, STATUS "reloads");
    int error = reload_and_wait();
    struct agent_status status;

    if (error == PM_ERR_PERMISSION)
        errx(EXIT_FAILURE, "only root may reload, and only on the agent's own machine");
    if (!client_text(pool, STATUS "reloads"))
        errx(EXIT_FAILURE, "the agent no longer answers, and if pmcd has dropped it, its totals "
                           "are lost; see pmcd.log, and restart pmcd");
    if (client_number(pool, STATUS "reloads") <= reloads)
        errx(EXIT_FAILURE, "pmcd lost the agent during the reload and has started it again, so the "
                           "totals begin again from zero; see pmcd.log");
    status = agent_status_read(pool);
    if (status_print_problems(&status, false))
        printf("note: optional lines are skipped; `pcp perfevent status -v` says why\n");
    if (error < 0)
        errx(EXIT_FAILURE, "the reload failed (%s), and counting goes on as before",
             pmErrStr(error));
    printf("Reloaded %s: %s\n", status.config_file,
           problem_totals(pool, status.errors, status.warnings));
    pmDestroyContext(context);
    return EXIT_SUCCESS;
}
