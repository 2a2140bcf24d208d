/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `check`: tries a config as the agent would. */
#include "common/clock.h"
#include "tools/pcp-perfevent/check_print.h"
#include "tools/pcp-perfevent/local_run.h"

#define SETTLING_NS SECOND

/* An event that has not advanced yet gets the time to show whether it is dead. */
static void read_until_settled(struct pool *pool, struct collector *collector)
{
    uint64_t deadline = clock_now() + SETTLING_NS;

    for (;;) {
        collector_want_all(collector);
        collector_read(collector);
        if (collector_status(collector).mode != COLLECTOR_COUNTING || clock_now() > deadline ||
            !check_names_in_state(pool, collector, STATE_OPENING).count)
            return;
        clock_sleep_until(clock_now() + SETTLING_NS / 10);
    }
}

/* Warns of what shows only once the groups have run. A formula's faults are its events'. */
static void report_health(struct collector *collector, struct problems *problems)
{
    list_each (series, &collector_series(collector)->outputs) {
        enum event_state state = health_state(collector, *series);
        char reason[PROBLEM_TEXT_MAX];

        if ((state != STATE_STARVED && state != STATE_FAILING) || (*series)->computation)
            continue;
        health_explain(collector, *series, reason, sizeof(reason));
        problem_add(problems, SEVERITY_WARNING, (*series)->output->origin, "%s: %s",
                    (*series)->name, reason);
    }
}

int command_check(struct invocation *invocation)
{
    struct ids ids = {0};
    struct collector *collector = local_run_start(invocation);
    struct catalog *catalog =
        catalog_build(collector, (struct numbering){.pcp_domain = PERFEVENT_DOMAIN, .ids = &ids});
    bool failed;

    read_until_settled(&invocation->pool, collector);
    report_health(collector, &catalog->problems);
    if (invocation->json)
        check_print_json(invocation, collector, catalog);
    else
        check_print_text(invocation, collector, catalog);
    failed = catalog->problems.count[SEVERITY_ERROR] > 0;
    catalog_free(catalog);
    ids_free(&ids);
    collector_free(collector);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
