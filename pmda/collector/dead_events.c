/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/dead_events.h"

#include <linux/perf_event.h>

#include "collector/private.h"
#include "common/hash.h"

/* LL_CACHE to LL_CACHE_MISS_RD. A core lists them whether or not it has such a cache. */
enum {
    ARM_FIRST_LAST_LEVEL = 0x32,
    ARM_LAST_LAST_LEVEL = 0x37
};

/* Counters with equal keys are all dead, or all alive. It has no padding. */
struct evidence_key {
    uint64_t event;
    int64_t package; /* 0 for a core's event */
};

/* Of the members that count one event. */
struct suspect {
    struct member_key member;
    uint64_t event;
    bool is_by_package;
    bool is_watched;
};

static bool is_arm_last_level(const struct evsel *evsel)
{
    return pmu_has(evsel->pmu, PMU_FIXED_ARM) && evsel->encoding.type == evsel->pmu->type &&
           evsel->encoding.config[0] >= ARM_FIRST_LAST_LEVEL &&
           evsel->encoding.config[0] <= ARM_LAST_LAST_LEVEL;
}

static bool may_be_dead(const struct machine *machine, const struct event *event,
                        const struct evsel *evsel)
{
    /* A machine that runs no guests truly counts none of their work. */
    if (evsel->encoding.flags & EXCLUDE_HOST)
        return false;
    if (event->never_zero_in)
        return true;
    if (!pmu_has(evsel->pmu, PMU_CORE))
        return false;
    /* A guest cannot ask which events are filtered, so even a rare event's zero may be false. */
    return machine->topology.is_guest || evsel->encoding.type == PERF_TYPE_HARDWARE ||
           is_arm_last_level(evsel);
}

/*
 * Whether it advances within a second even on an idle machine, since the agent and its client run
 * on some CPU. A package can be idle, and the agent's work need not be on the CPUs that are chosen.
 */
static bool never_stops(const struct machine *machine, const struct event *event,
                        const struct evsel *evsel)
{
    if (!pmu_has(evsel->pmu, PMU_CORE) || evsel->encoding.flags & (EXCLUDE_USER | EXCLUDE_KERNEL))
        return false;
    if (evsel->cpus->count < idset_size(&machine->topology.online))
        return false;
    return event->never_zero_in || evsel->encoding.type == PERF_TYPE_HARDWARE;
}

/*
 * A filter goes by an event's code, and is the same on every CPU. But a topdown category can be
 * rounded down to 0, and a memory channel can be empty. So the categories share their evidence, as
 * do a bundle's uncore events in one package.
 */
static uint64_t event_identity(const struct event *event, const struct evsel *evsel)
{
    const uint32_t pmu[] = {evsel->pmu->id, evsel->encoding.type};
    uint64_t of_pmu = hash_bytes(0, pmu, sizeof(pmu));

    if (evsel->pmu->has_cpumask && event->never_zero_in)
        return hash_text(event->never_zero_in);
    if (evsel->counter_class == COUNTER_PSEUDO)
        return of_pmu;
    return hash_bytes(of_pmu, evsel->encoding.config, sizeof(evsel->encoding.config));
}

static struct member_key first_copy_of(struct member_key key)
{
    key.copy = 0;
    return key;
}

/* By the key of a member's first copy. */
static struct table find_suspects(const struct collector *collector, struct pool *pool)
{
    struct table suspects = {0};

    list_each (event, &collector->events->events) {
        list_each (evsel, &(*event)->evsels) {
            const struct member *member = collector->plan->admissions[evsel->index].member;
            struct suspect *suspect;
            const struct suspect *earlier;

            if (!member || !may_be_dead(&collector->machine, *event, evsel))
                continue;
            suspect = pool_new(pool, struct suspect);
            *suspect = (struct suspect){first_copy_of(member->key), event_identity(*event, evsel),
                                        .is_by_package = evsel->pmu->has_cpumask};
            earlier = table_get(&suspects, &suspect->member, sizeof(suspect->member));
            suspect->is_watched =
                (earlier && earlier->is_watched) || never_stops(&collector->machine, *event, evsel);
            table_put(pool, &suspects, &suspect->member, sizeof(suspect->member), suspect);
        }
    }
    return suspects;
}

static struct evidence *evidence_for(struct collector *collector, const struct suspect *suspect,
                                     int cpu)
{
    struct evidence_store *store = &collector->evidence;
    struct evidence_key key = {.event = suspect->event};

    if (suspect->is_by_package)
        key.package = topology_package(&collector->machine.topology, cpu);
    return table_get_or_add(&store->pool, &store->by_key, &key, sizeof(key),
                            sizeof(struct evidence));
}

static void watch(struct monitor *monitor, struct counter *counter)
{
    struct watched_event *found = NULL;

    list_each (event, &monitor->watched_events)
        if ((*event)->evidence == counter->details->evidence)
            found = *event;
    if (!found) {
        found = pool_new(&monitor->pool, struct watched_event);
        found->evidence = counter->details->evidence;
        list_add(&monitor->pool, &monitor->watched_events, found);
    }
    list_add(&monitor->pool, &found->counters, counter);
}

void dead_events_mark(struct collector *collector)
{
    struct pool scratch = {0};
    const struct table suspects = find_suspects(collector, &scratch);

    list_each (each, &collector->monitor.counters) {
        struct counter *counter = *each;
        struct counter_details *details = counter->details;
        const struct member_key key = first_copy_of(details->key.member);
        const struct suspect *suspect = table_get(&suspects, &key, sizeof(key));

        counter->needs_evidence = suspect != NULL;
        details->evidence = NULL;
        if (!suspect)
            continue;
        details->evidence = evidence_for(collector, suspect, (int)details->key.instance_cpu);
        counter_note_evidence(counter, counter->total);
        /* A cgroup can run for long without a cache miss. */
        if (suspect->is_watched && details->key.target_id == system_target.id)
            watch(&collector->monitor, counter);
    }
    pool_free(&scratch);
}
