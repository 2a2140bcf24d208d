/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/check_results.h"

#include <inttypes.h>

#include "tools/pcp-perfevent/lacks.h"

/* Every value has a duty cycle and the like, and listing those would bury the values. */
static bool describes_a_value(const struct metric *metric)
{
    return metric->kind == VALUE_DUTY_CYCLE ||
           (value_kind_has_interval(metric->kind) && metric->kind != VALUE_FORMULA);
}

bool check_lists_metric(const struct metric *metric)
{
    return !metric->builtin && !describes_a_value(metric) &&
           !metric->series->output->is_for_formulas;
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

text_list check_names_in_state(struct pool *pool, const struct collector *collector,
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
    const text_list dead = check_names_in_state(pool, collector, STATE_DEAD);

    return lacks_lines(pool, collector_lacks(collector), &dead);
}
