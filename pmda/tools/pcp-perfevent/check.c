/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `check`: tries a config as the agent would. */
#include "tools/pcp-perfevent/check.h"

#include <inttypes.h>

#include "collector/health.h"
#include "common/clock.h"
#include "tools/pcp-perfevent/lacks.h"
#include "tools/pcp-perfevent/local_run.h"

#define SETTLING_NS SECOND

/* Every value has its duty cycle and the like, so those would only bury the rest. */
static bool is_companion(const struct metric *metric)
{
    return metric->kind == VALUE_DUTY_CYCLE ||
           (value_kind_has_interval(metric->kind) && metric->kind != VALUE_FORMULA);
}

bool check_lists_metric(const struct metric *metric)
{
    return !metric->builtin && !is_companion(metric) && !metric->series->output->is_for_formulas;
}

bool check_knows_duty_cycle(const struct collector_status *status,
                            const struct layout_summary *layout)
{
    return status->mode != COLLECTOR_DRY_RUN ||
           (!layout->uses[COUNTER_GENERAL] && !layout->uses[COUNTER_FIXED]);
}

static const char *format_encoding(struct pool *pool, const struct event *event,
                                   const struct evsel *evsel)
{
    static const char *const flags[] = {"exclude_user", "exclude_kernel", "exclude_hv",
                                        "exclude_idle", "exclude_host",   "exclude_guest",
                                        "pinned",       "exclusive"};
    const struct encoding *encoding = &evsel->encoding;
    const char *line = pool_printf(
        pool, "%s line=%d pmu=%s cpus=%s class=%s type=%" PRIu32 " config=0x%" PRIx64, event->name,
        event->origin.line, evsel->pmu->name, cpu_map_format(pool, evsel->cpus),
        counter_class_name(evsel->counter_class), encoding->type, encoding->config[0]);

    for (int word = 1; word < CONFIG_WORDS; word++)
        line = pool_printf(pool, "%s config%d=0x%" PRIx64, line, word, encoding->config[word]);
    for (size_t bit = 0; bit < COUNT_OF(flags); bit++)
        line = pool_printf(pool, "%s %s=%d", line, flags[bit], encoding->flags >> bit & 1);
    return pool_printf(pool, "%s precise_ip=%d", line, encoding->precision);
}

/* Each formula has its own copies of its events, which would all read the same. */
text_list check_encodings(struct pool *pool, const struct event_set *events)
{
    struct table seen = {0};
    text_list lines = {0};

    list_each (event, &events->events) {
        list_each (evsel, &(*event)->evsels) {
            struct pool scratch = {0};
            const char *line = format_encoding(&scratch, *event, evsel);

            if (table_add_text(pool, &seen, line))
                list_add(pool, &lines, pool_copy(pool, line));
            pool_free(&scratch);
        }
    }
    return lines;
}

static text_list names_in_state(struct pool *pool, const struct collector *collector,
                                enum event_state state)
{
    text_list names = {0};

    list_each (series, &collector_series(collector)->outputs)
        if (health_state(collector, *series) == state)
            list_add(pool, &names, (*series)->name);
    return names;
}

text_list check_lacks(struct pool *pool, const struct collector *collector)
{
    const text_list dead = names_in_state(pool, collector, STATE_DEAD);

    return lacks_lines(pool, collector_lacks(collector), &dead);
}

/* An event that has not advanced yet gets the time to show whether it is dead. */
static void read_until_settled(struct pool *pool, struct collector *collector)
{
    uint64_t deadline = clock_now() + SETTLING_NS;

    for (;;) {
        collector_want_all(collector);
        collector_read(collector);
        if (collector_status(collector).mode != COLLECTOR_COUNTING || clock_now() > deadline ||
            !names_in_state(pool, collector, STATE_OPENING).count)
            return;
        clock_sleep_until(clock_now() + SETTLING_NS / 10);
    }
}

/* What only shows once the groups have been running. A formula is as well off as its events. */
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
