/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/spare_counters.h"

#include <linux/perf_event.h>

#include "common/text.h"
#include "event/spellings.h"

enum {
    POWER_GENERAL_COUNTERS = 4,
    POWER_COUNTER_FIELD = 0xf0000, /* the one counter that the event can use; 0 for any */
    POWER_SELECTOR_FIELD = 0xff
};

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

static bool is_generic(const struct encoding *encoding)
{
    return encoding->type == PERF_TYPE_HARDWARE || encoding->type == PERF_TYPE_HW_CACHE;
}

/* A code's other fields select settings that the counters share, so they too may clash. */
static bool may_clash_on_power(const struct encoding *added, const struct encoding *other)
{
    uint64_t counter = added->config[0] & POWER_COUNTER_FIELD;

    if (is_generic(added) || is_generic(other))
        return true;
    if (added->config[0] & ~(uint64_t)(POWER_COUNTER_FIELD | POWER_SELECTOR_FIELD))
        return true;
    return counter && counter == (other->config[0] & POWER_COUNTER_FIELD);
}

/* The first `taken` are counted already. */
static bool any_may_clash_on_power(const counter_list *counters, size_t taken)
{
    for (size_t added = taken; added < counters->count; added++)
        for (size_t other = 0; other < added; other++)
            if (may_clash_on_power(&counters->at[added]->encoding, &counters->at[other]->encoding))
                return true;
    return false;
}

const char *spare_counters_why_too_few(struct pool *pool, const struct machine *machine,
                                       const event_list *counted, const event_list *wanted)
{
    bool is_power = pmu_has(machine->cores.at[0], PMU_FIXED_POWER);
    size_t available = is_power ? POWER_GENERAL_COUNTERS : machine_free_counters(machine);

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
        if (is_power && any_may_clash_on_power(&counters, taken))
            return "another line may have the only counter that it can use";
    }
    return NULL;
}
