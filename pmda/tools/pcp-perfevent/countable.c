/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/countable.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "event/formula.h"

enum {
    /*
     * Metrics that are resolved together look their events up once. But all of them at once could
     * pass a config's limits, on a machine with many boxes or chips.
     */
    METRICS_AT_ONCE = 32
};

struct search {
    struct pool *pool;
    struct machine *machine;
    struct countable found;
    struct table metrics_seen, groups_by_name;
};

/* A metric is in a group if its formula for any core type is. */
static void add_groups(struct search *search, struct countable_metric *metric)
{
    table_metric_list named = event_tables_find_metric(search->machine, metric->name);
    struct table seen = {0};

    list_each (each, &named) {
        list_each (name, &(*each)->definition.groups) {
            const char *key = text_fold(search->pool, *name);
            struct countable_group *group = table_get_text(&search->groups_by_name, key);

            if (!table_add_text(search->pool, &seen, key))
                continue;
            if (!group) {
                group = pool_new(search->pool, struct countable_group);
                group->name = pool_copy(search->pool, *name);
                table_put_text(search->pool, &search->groups_by_name, key, group);
                list_add(search->pool, &search->found.groups, group);
            }
            group->metrics++;
            list_add(search->pool, &metric->groups, group->name);
        }
    }
}

static void add_metric(struct search *search, const struct definition *definition)
{
    struct countable_metric metric = {.name = pool_copy(search->pool, definition->name)};

    metric.description =
        pool_printf(search->pool, "%s\n%s", definition->about ?: definition->value.text,
                    definition->description ?: "");
    add_groups(search, &metric);
    list_add(search->pool, &search->found.metrics, metric);
}

static void resolve(struct search *search, metric_choice_list choices)
{
    const struct config config = {.metrics.choices = choices};
    struct event_set *set = events_resolve(&config, search->machine, false);

    list_each (output, &set->outputs)
        if ((*output)->formula &&
            table_add_text(search->pool, &search->metrics_seen, (*output)->name))
            add_metric(search, formula_definition((*output)->formula));
    events_free(set);
}

static int by_metric_name(const void *a, const void *b)
{
    return strcasecmp(((const struct countable_metric *)a)->name,
                      ((const struct countable_metric *)b)->name);
}

static int by_group_name(const void *a, const void *b)
{
    return strcasecmp((*(struct countable_group *const *)a)->name,
                      (*(struct countable_group *const *)b)->name);
}

struct countable countable_find(struct pool *pool, struct machine *machine)
{
    const table_metric_list *metrics = event_tables_metrics(machine);
    struct search search = {.pool = pool, .machine = machine};
    metric_choice_list choices = {0};

    list_each (metric, metrics) {
        list_add(pool, &choices, {{"", 0}, (*metric)->definition.name, .modifiers = ""});
        if (choices.count == METRICS_AT_ONCE || metric == list_last(metrics)) {
            resolve(&search, choices);
            choices.count = 0;
        }
    }
    list_sort(&search.found.metrics, by_metric_name);
    list_sort(&search.found.groups, by_group_name);
    return search.found;
}
