/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `status`: what the running agent is doing. */
#include "tools/pcp-perfevent/client.h"
#include "tools/pcp-perfevent/status_print.h"

int command_status(struct invocation *invocation)
{
    int context = client_require_agent(invocation);
    struct agent_status status = agent_status_read(&invocation->pool);

    agent_status_measure(&invocation->pool, &status);
    if (invocation->json)
        status_print_json(&invocation->pool, &status);
    else
        status_print_text(&invocation->pool, &status, invocation->verbose);
    pmDestroyContext(context);
    return EXIT_SUCCESS;
}
