/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Answers a fetch. pmdaFetch() would allocate for every metric and every 64-bit value, which costs
 * more than reading the counters, so the same result is laid out here in one reused block.
 */
#include "metrics/agent.h"

#include "collector/value.h"
#include "metrics/builtin.h"

/* A value block for 8 bytes, and the unit in which the reply is handed out. */
enum {
    NUMBER_BLOCK = 16,
    ALIGNMENT = 8,
    /* Any client may name one metric thousands of times. */
    REPLY_SIZE_MAX = 256 << 20
};

struct fetch {
    struct agent *agent;
    const pmProfile *profile;
    char *free; /* the next unused byte of the reply */
};

/* Which instances of a metric the client wants. */
struct choice {
    bool all, listed_are_wanted;
    const pmInDomProfile *list;
};

static size_t aligned(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static int by_id(const void *a, const void *b)
{
    return THREE_WAY(*(const int *)a, *(const int *)b);
}

void agent_take_profile(struct agent *agent, pmProfile *profile)
{
    agent->profile_serial++;
    for (int i = 0; profile && i < profile->profile_len; i++)
        if (profile->profile[i].instances_len > 1)
            qsort(profile->profile[i].instances, (size_t)profile->profile[i].instances_len,
                  sizeof(int), by_id);
}

static inline struct choice choice_for(const struct fetch *fetch, struct indom *indom)
{
    const pmProfile *profile = fetch->profile;

    if (!profile || !indom)
        return (struct choice){.all = true};
    if (indom->profile_serial != fetch->agent->profile_serial) {
        indom->profile_serial = fetch->agent->profile_serial;
        indom->profile = NULL;
        for (int i = 0; i < profile->profile_len && !indom->profile; i++)
            if (profile->profile[i].indom == indom->id)
                indom->profile = &profile->profile[i];
    }
    if (indom->profile && indom->profile->instances_len > 0)
        return (struct choice){false, indom->profile->state == PM_PROFILE_EXCLUDE, indom->profile};
    return (struct choice){.all = (indom->profile ? indom->profile->state : profile->state) ==
                                  PM_PROFILE_INCLUDE};
}

static inline bool is_chosen(struct choice choice, const struct instance *instance)
{
    if (choice.all || !choice.list)
        return choice.all;
    return choice.listed_are_wanted ==
           (bsearch(&instance->id, choice.list->instances, (size_t)choice.list->instances_len,
                    sizeof(int), by_id) != NULL);
}

static void want_series(struct fetch *fetch, const struct series *series, struct choice choice)
{
    list_each (instance_value, &series->values)
        if (is_chosen(choice, instance_value->instance))
            value_want(instance_value, &fetch->agent->collector.monitor);
}

static void want_metric(struct fetch *fetch, const struct metric *metric)
{
    struct collector *collector = &fetch->agent->collector;
    struct choice choice = choice_for(fetch, metric->indom);

    if (metric->series)
        want_series(fetch, metric->series, choice);
    else if (metric->builtin->reads_all && choice.all)
        monitor_want_all(&collector->monitor);
    else if (metric->builtin->reads_all)
        for (size_t i = 0; i < metric->indom->instances.count; i++)
            if (is_chosen(choice, metric->indom->instances.at[i]))
                want_series(fetch, collector->series->outputs.at[i], (struct choice){.all = true});
}

static size_t most_values(const struct metric *metric)
{
    if (!metric)
        return 0;
    return metric->series  ? metric->series->values.count
           : metric->indom ? metric->indom->instances.count
                           : 1;
}

static size_t set_size(size_t values)
{
    return aligned(sizeof(pmValueSet) + values * sizeof(pmValue));
}

static size_t most_bytes(struct agent *agent, const struct metric *metric)
{
    size_t values = most_values(metric), size = set_size(values) + values * NUMBER_BLOCK;

    for (size_t i = 0; i < values && metric->builtin && metric->builtin->text; i++)
        size += strlen(metric->builtin->text((struct query){agent, i, metric->builtin->detail}));
    return size;
}

static pmValue *values_of(pmValueSet *set)
{
    return (pmValue *)((char *)set + offsetof(pmValueSet, vlist));
}

/* A block's first word. Setting its bit fields in the reply would read them first. */
static inline uint32_t header_for(int type, size_t size)
{
    union {
        pmValueBlock block;
        uint32_t word;
    } header = {
        {.vtype = (unsigned)type & 0xff, .vlen = (PM_VAL_HDR_SIZE + size) & PM_VAL_VLEN_MAX}};

    return header.word;
}

/* Returns the next unused byte. */
static inline char *put_block(char *unused, pmValue *value, int instance, uint32_t header,
                              const void *bytes, size_t size)
{
    memcpy(unused, &header, PM_VAL_HDR_SIZE);
    memcpy(unused + PM_VAL_HDR_SIZE, bytes, size);
    value->inst = instance;
    value->value.pval = (pmValueBlock *)unused;
    return unused + aligned(PM_VAL_HDR_SIZE + size);
}

static inline bool value_of(struct instance_value *instance_value, enum feed feed,
                            enum measure measure, bool paused, pmAtomValue *value)
{
    switch (feed) {
    case FEED_WHOLE:
        value->ull = value_whole(instance_value);
        return value_has_count(instance_value, paused);
    case FEED_DUTY:
        return value_has_times(instance_value, paused) &&
               value_duty_cycle(instance_value, &value->d);
    case FEED_TIME:
        value->ull = value_amount(instance_value, measure).whole;
        return value_has_times(instance_value, paused);
    default:
        if (!value_has_count(instance_value, paused))
            return false;
        value->d = value_real(instance_value);
        if (feed == FEED_ROUNDED)
            value->ll = value->d < 0x1p63 ? (int64_t)value->d : INT64_MAX;
        return true;
    }
}

/* Works on copies, since to the compiler any store into the reply might change the originals. */
static inline __attribute__((always_inline)) void
put_cells(struct fetch *fetch, const struct metric *metric, pmValueSet *set, enum feed feed)
{
    const struct series series = *metric->series;
    struct choice choice = choice_for(fetch, metric->indom);
    bool paused = fetch->agent->collector.monitor.paused;
    pmValue *next = values_of(set);
    char *unused = fetch->free;
    uint32_t header = header_for(metric->desc.type, sizeof(uint64_t));
    pmAtomValue value;

    list_each (instance_value, &series.values)
        if (is_chosen(choice, instance_value->instance) &&
            value_of(instance_value, feed, series.measure, paused, &value))
            unused =
                put_block(unused, next++,
                          instance_value->instance ? instance_value->instance->id : (int)PM_IN_NULL,
                          header, &value, sizeof(value.ll));
    fetch->free = unused;
    set->numval = (int)(next - values_of(set));
    set->valfmt = set->numval ? PM_VAL_DPTR : PM_VAL_INSITU;
}

/* The two feeds that make up most replies get loops of their own. */
static void put_series(struct fetch *fetch, const struct metric *metric, pmValueSet *set)
{
    if (metric->feed == FEED_WHOLE)
        put_cells(fetch, metric, set, FEED_WHOLE);
    else if (metric->feed == FEED_DUTY)
        put_cells(fetch, metric, set, FEED_DUTY);
    else
        put_cells(fetch, metric, set, metric->feed);
}

static void put_builtin(struct fetch *fetch, const struct metric *metric, pmValueSet *set)
{
    struct choice choice = choice_for(fetch, metric->indom);
    const struct builtin_metric *builtin = metric->builtin;

    for (size_t i = 0; i < most_values(metric); i++) {
        struct query query = {fetch->agent, i, builtin->detail};
        int id = metric->indom ? metric->indom->instances.at[i]->id : (int)PM_IN_NULL;
        pmValue *value;

        if (metric->indom && !is_chosen(choice, metric->indom->instances.at[i]))
            continue;
        value = values_of(set) + set->numval++;
        set->valfmt = builtin->text || builtin->type == PM_TYPE_U64 ? PM_VAL_DPTR : PM_VAL_INSITU;
        if (builtin->text) {
            const char *text = builtin->text(query);

            fetch->free =
                put_block(fetch->free, value, id, header_for(PM_TYPE_STRING, strlen(text) + 1),
                          text, strlen(text) + 1);
        } else if (builtin->type == PM_TYPE_U64) {
            fetch->free =
                put_block(fetch->free, value, id, header_for(PM_TYPE_U64, sizeof(uint64_t)),
                          &(uint64_t){builtin->number(query)}, sizeof(uint64_t));
        } else {
            *value = (pmValue){.inst = id, .value.lval = (int)builtin->number(query)};
        }
    }
}

static pmValueSet *put_metric(struct fetch *fetch, const struct metric *metric, pmID pmid)
{
    pmValueSet *set = (pmValueSet *)fetch->free;

    fetch->free += set_size(most_values(metric));
    set->pmid = pmid;
    set->numval = metric ? 0 : PM_ERR_PMID;
    set->valfmt = PM_VAL_INSITU;
    if (metric)
        (metric->series ? put_series : put_builtin)(fetch, metric, set);
    return set;
}

static void want_all(struct fetch *fetch, struct occasion occasion, const struct metric **metrics)
{
    const struct series *last_series = NULL;

    /* In a loop of their own, the look-ups wait for memory together. */
    for (int i = 0; i < occasion.count; i++)
        metrics[i] = catalog_metric(fetch->agent->catalog, occasion.pmids[i]);
    for (int i = 0; i < occasion.count; i++) {
        const struct metric *metric = metrics[i];

        /* An event's value and dutycycle mostly come side by side. */
        if (metric && (!metric->series || metric->series != last_series))
            want_metric(fetch, metric);
        last_series = metric ? metric->series : NULL;
    }
}

static int lay_out(struct fetch *fetch, struct occasion occasion, const struct metric **metrics)
{
    struct agent *agent = fetch->agent;
    size_t header = aligned(sizeof(pmdaResult) + (size_t)occasion.count * sizeof(pmValueSet *));
    size_t size = header;
    bool told_of_pauses = false;
    pmdaResult *result;
    pmValueSet **sets;

    agent->repeat.occasion.pmids = NULL;
    for (int i = 0; i < occasion.count; i++)
        if ((size += most_bytes(agent, metrics[i])) > REPLY_SIZE_MAX)
            return PM_ERR_TOOBIG;
    result = memset(buffer_reserve(&agent->reply, size), 0, sizeof(pmdaResult));
    result->numpmid = occasion.count;
    sets = (pmValueSet **)((char *)result + offsetof(pmdaResult, vset));
    fetch->free = (char *)result + header;
    for (int i = 0; i < occasion.count; i++) {
        sets[i] = put_metric(fetch, metrics[i], occasion.pmids[i]);
        told_of_pauses |= metrics[i] && metrics[i]->builtin && metrics[i]->builtin->tells_of_pauses;
    }
    if (told_of_pauses)
        agent->client->pauses_seen = agent->pauses;
    repeat_record(&agent->repeat, occasion, metrics, sets);
    return 0;
}

int agent_fetch(struct agent *agent, int count, const pmID *pmids, const pmProfile *profile,
                pmdaResult **result)
{
    struct fetch fetch = {agent, profile, NULL};
    struct occasion occasion = {agent->revision, agent->profile_serial, count, pmids};
    const struct metric **metrics =
        buffer_reserve(&agent->wanted, (size_t)count * sizeof(*metrics) + 1);
    bool repeated = repeat_want(&agent->repeat, occasion, &agent->collector.monitor);
    int error;

    agent->fetches++;
    if (!repeated)
        want_all(&fetch, occasion, metrics);
    collector_read(&agent->collector);
    if (!(repeated && repeat_refresh(&agent->repeat)) &&
        (error = lay_out(&fetch, occasion, metrics)))
        return error;
    *result = agent->reply.bytes;
    /* pmcd takes news of changes from the first byte of the otherwise unused timestamp. */
    *(unsigned char *)&(*result)->timestamp =
        agent->names_changed ? PMCD_NAMES_CHANGE | PMCD_LABEL_CHANGE : 0;
    agent->names_changed = false;
    return 0;
}
