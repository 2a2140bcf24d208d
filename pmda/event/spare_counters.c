/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/spare_counters.h"

#include "common/text.h"
#include "event/spellings.h"

typedef LIST(const struct evsel *) counter_list;

static bool has_counter_for(const counter_list *counters, const struct evsel *evsel)
{
    list_each (each, counters)
        if (spellings_share_a_counter(*each, evsel))
            return true;
    return false;
}

/* The list stops growing just past `most`, so that a config of thousands of events stays quick. */
static void take_counters(struct pool *pool, counter_list *counters, const struct pmu *core,
                          const event_list *events, size_t most)
{
    list_each (event, events)
        list_each (evsel, &(*event)->evsels)
            if (evsel->pmu == core && evsel->counter_class == COUNTER_GENERAL &&
                counters->count <= most && !has_counter_for(counters, evsel))
                list_add(pool, counters, evsel);
}

const char *spare_counters_why_too_few(struct pool *pool, const struct machine *machine,
                                       const event_list *counted, const event_list *wanted)
{
    size_t available = machine_free_counters(machine);

    list_each (core, &machine->cores) {
        counter_list counters = {0};
        size_t taken;

        take_counters(pool, &counters, *core, counted, available);
        taken = counters.count;
        take_counters(pool, &counters, *core, wanted, SIZE_MAX);
        if (counters.count > taken && counters.count > available)
            return pool_printf(pool, "it needs %s of %s, and the other lines leave %zu",
                               text_count(pool, counters.count - taken, "more general counter"),
                               (*core)->name, taken < available ? available - taken : 0);
    }
    return NULL;
}
