/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/perf_events.h"

#include <inttypes.h>
#include <string.h>

#include "common/text.h"
#include "event/generic.h"
#include "event/modifiers.h"

#define LEADER "only_a_leader"

struct generic_search {
    struct pool *pool;
    const struct encoding *wanted;
    const char *name;
};

static void try_generic(void *state, const char *name, uint32_t type, const char *description)
{
    struct generic_search *search = state;
    struct encoding encoding;

    (void)description;
    if (type == search->wanted->type && generic_find(search->pool, name, &encoding) &&
        encoding.config[0] == (uint32_t)search->wanted->config[0])
        search->name = name;
}

const char *perf_guest_letters(const struct encoding *encoding)
{
    if (encoding->flags & EXCLUDE_GUEST)
        return "H";
    return encoding->flags & EXCLUDE_HOST ? "G" : "GH";
}

static const char *spell_evsel(struct pool *pool, const struct evsel *evsel, bool hybrid)
{
    const struct encoding *encoding = &evsel->encoding;
    struct generic_search search = {pool, encoding, NULL};
    unsigned flags = encoding->flags;
    const char *letters = "";

    if (flags & (EXCLUDE_USER | EXCLUDE_KERNEL | EXCLUDE_HV))
        letters = pool_printf(pool, "%s%s%s", flags & EXCLUDE_USER ? "" : "u",
                              flags & EXCLUDE_KERNEL ? "" : "k", flags & EXCLUDE_HV ? "" : "h");
    if (pmu_has(evsel->pmu, PMU_CORE))
        letters = pool_printf(pool, "%s%s", letters, perf_guest_letters(encoding));
    generic_each(pool, try_generic, &search);
    if (search.name && hybrid)
        return pool_printf(pool, "%s/%s/%s", evsel->pmu->name, search.name, letters);
    if (search.name)
        return pool_printf(pool, "%s%s%s", search.name, *letters ? ":" : "", letters);
    return pool_printf(
        pool, "%s/config=0x%" PRIx64 ",config1=0x%" PRIx64 ",config2=0x%" PRIx64 "/%s",
        evsel->pmu->name, encoding->config[0], encoding->config[1], encoding->config[2], letters);
}

/* perf would apply an alias's scale and round the result, and is stricter about spelling. */
static bool takes_config_spelling(const struct event *event)
{
    const struct evsel *first = event->evsels.at;

    if (!event->perf_name || first->encoding.filter ||
        (text_after(event->perf_name, CORE_PMU_NAME "/") &&
         strcmp(first->pmu->name, CORE_PMU_NAME) != 0))
        return false;
    for (size_t i = 0; i < event->evsels.count; i++)
        if (first[i].counter_class == COUNTER_PSEUDO)
            return false;
    /* The installed perf may have older tables, or none for this CPU. */
    return !first->alias ||
           (!first->alias->from_table && strstr(event->perf_name, first->alias->name) &&
            first->alias->scale == 0);
}

/* perf left guests out by default up to 6.12, so a core event always says what it wants. */
static const char *config_spelling(struct pool *pool, const struct event *event)
{
    const struct evsel *first = event->evsels.at;
    const char *name = event->perf_name, *colon = strrchr(name, ':');
    bool takes_letters = strchr(name, '/') || (colon && modifiers_valid(colon + 1));

    if (first->guests_are_chosen || !pmu_has(first->pmu, PMU_CORE))
        return name;
    return pool_printf(pool, "%s%s%s", name, takes_letters ? "" : ":",
                       perf_guest_letters(&first->encoding));
}

const char *perf_spelling(struct pool *pool, const struct event *event)
{
    text_list spellings = {0};

    if (takes_config_spelling(event))
        return config_spelling(pool, event);
    list_each (evsel, &event->evsels) {
        const char *spelling = spell_evsel(pool, evsel, event->evsels.count > 1);

        if (evsel->counter_class == COUNTER_PSEUDO)
            spelling = pool_printf(pool, "{%s/slots,name=" LEADER "%s,%s}", evsel->pmu->name,
                                   strrchr(spelling, '/'), spelling);
        list_add(pool, &spellings, spelling);
    }
    return text_join(pool, &spellings, ",", SIZE_MAX);
}

void perf_events_start(struct perf *perf, struct pool *pool, const char *events, const char *filter,
                       const char *cpus)
{
    const char *words[] = {"-x\t", "-C", cpus, "-e", events};
    text_list options = {0};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        list_add(pool, &options, words[i]);
    if (filter) {
        list_add(pool, &options, "--filter");
        list_add(pool, &options, filter);
    }
    perf_start(perf, pool, &options);
}

bool perf_events_finish(struct perf *perf, struct pool *pool, double *count, bool *multiplexed)
{
    enum {
        COUNT,
        UNIT,
        EVENT,
        RUNNING,
        PERCENT,
        FIELDS
    };
    text_list lines = perf_finish(perf, pool);
    bool counted = false;

    *count = 0;
    list_each (line, &lines) {
        char *fields[FIELDS], *rest = pool_copy(pool, *line);
        double value, percent;

        for (int i = 0; i < FIELDS; i++)
            fields[i] = strsep(&rest, "\t");
        if (!fields[PERCENT] || !text_to_real(fields[COUNT], &value) ||
            !text_to_real(fields[PERCENT], &percent))
            continue;
        if (strstr(fields[EVENT], LEADER))
            continue;
        *count += strcmp(fields[UNIT], "msec") == 0 ? value * 1e6 : value;
        *multiplexed |= percent < 100;
        counted = true;
    }
    return counted;
}
