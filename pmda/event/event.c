/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/event.h"

#include <inttypes.h>

#include "common/trace.h"

struct event_set *events_new(void)
{
    struct pool first = {0};
    struct event_set *set = pool_new(&first, struct event_set);

    set->pool = first;
    set->problems.pool = &set->pool;
    return set;
}

void events_free(struct event_set *set)
{
    if (set)
        pool_free(&set->pool);
}

bool events_are_full(const struct event_set *set)
{
    return set->pool.bytes > RESOLVED_SIZE_MAX;
}

const char *events_check_room(struct event_set *set, size_t count)
{
    if (set->events.count + count <= EVENTS_MAX)
        return NULL;
    return pool_printf(&set->pool, "the config has more than %d events; remove some", EVENTS_MAX);
}

static void trace_evsel(const struct event *event, const struct evsel *evsel)
{
    struct pool scratch = {0};

    trace(TRACE_RESOLVE,
          "line %d: %s is %s type %" PRIu32 " config 0x%" PRIx64 ", class %s, on CPUs %s",
          event->origin.line, event->name, evsel->pmu->name, evsel->encoding.type,
          evsel->encoding.config[0], counter_class_name(evsel->counter_class),
          cpu_map_format(&scratch, evsel->cpus));
    pool_free(&scratch);
}

const char *events_add(struct event_set *set, const event_list *events)
{
    const char *error = events_check_room(set, events->count);

    if (error)
        return error;
    list_each (event, events) {
        list_each (evsel, &(*event)->evsels) {
            evsel->index = set->evsel_count++;
            trace_evsel(*event, evsel);
        }
        list_add(&set->pool, &set->events, *event);
    }
    return NULL;
}
