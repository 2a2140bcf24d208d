/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives the sampler's metrics the readings of a period. */
#include "tools/pcp-perfevent/sampler_private.h"

#include "common/text.h"
#include "metrics/catalog.h"
#include "tools/pcp-perfevent/period_sums.h"

/* What an instance of a fact last was. */
struct sighting {
    const char *instance; /* NULL if it has not been seen */
    int id;
    double last, least;
    const char *text;
};

/* A watched metric that is neither a counter nor a formula, such as a process's command. */
struct fact {
    struct watched *metric;
    const struct logged *logged;     /* in the current context, or NULL */
    LIST(struct sighting) sightings; /* by slot */
};

/* The instances of one instance domain in the course of the period. */
struct domain {
    instance_list instances;
    struct table ids_by_name, ids_taken;
};

struct reader {
    struct sampler *sampler;
    struct pool *pool;
    LIST(struct fact) facts;
    struct table domains;
    struct table dropped; /* the cgroups that the agent stopped counting */
};

static bool is_watched(void *state, const char *metric)
{
    return table_get_text(&((struct reader *)state)->sampler->by_name, metric) != NULL;
}

static void begin_source(struct sums *sums)
{
    struct reader *reader = sums->state;

    list_each (metric, &reader->sampler->metrics)
        if ((*metric)->desc.sem == PM_SEM_COUNTER && !text_after((*metric)->name, ROOT "."))
            sums_add_counter(sums, (*metric)->name);
    list_each (fact, &reader->facts)
        fact->logged = samples_watch(&sums->samples, fact->metric->name);
}

static void see(struct pool *pool, const struct samples *samples, struct fact *fact, uint32_t slot)
{
    const char *text = logged_text(fact->logged, slot);
    struct sighting *sighting;

    while (fact->sightings.count <= slot)
        list_add(pool, &fact->sightings, {.least = NAN});
    sighting = &fact->sightings.at[slot];
    sighting->instance = samples->names.at[slot];
    sighting->id = samples->ids.at[slot];
    sighting->last = logged_number(fact->logged, slot);
    /* The period's first sample tells of the time before it. */
    if (samples_seconds(samples, fact->logged) > 0)
        sighting->least = fmin(sighting->least, sighting->last);
    if (text && !(sighting->text && strcmp(sighting->text, text) == 0))
        sighting->text = pool_copy(pool, text);
}

static void end_sampling(struct sums *sums, bool was_paused)
{
    struct reader *reader = sums->state;

    (void)was_paused;
    list_each (metric, &sums->metrics)
        if ((*metric)->own)
            list_each (slot, &(*metric)->own->dropped)
                table_add_text(reader->pool, &reader->dropped, sums->samples.names.at[*slot]);
    list_each (fact, &reader->facts)
        if (fact->logged && fact->logged->sampling == sums->samples.sampling)
            list_each (slot, &fact->logged->slots)
                see(reader->pool, &sums->samples, fact, *slot);
}

static struct domain *domain_of(struct reader *reader, const struct watched *metric)
{
    return table_get_or_add(reader->pool, &reader->domains, &metric->desc.indom, sizeof(pmInDom),
                            sizeof(struct domain));
}

/* In a period two instances can have had one id, as processes do. The later gets a negative one. */
static int id_of(struct reader *reader, const struct watched *metric, const char *name, int wanted)
{
    struct domain *domain = domain_of(reader, metric);
    int *id = table_get_text(&domain->ids_by_name, name);

    if (id)
        return *id;
    id = pool_new(reader->pool, int);
    *id = wanted;
    if (!table_add(reader->pool, &domain->ids_taken, id, sizeof(*id)))
        *id = (int)PM_IN_NULL - (int)domain->instances.count;
    table_put_text(reader->pool, &domain->ids_by_name, name, id);
    list_add(reader->pool, &domain->instances, {*id, text_sanitize(pool_copy(reader->pool, name))});
    return *id;
}

/* NULL for the value that only says that a metric had no instances. */
static struct watched *metric_of(const struct reader *reader, const struct period_value *value)
{
    struct watched *metric = table_get_text(&reader->sampler->by_name, value->metric);

    return metric && (*value->instance || metric->desc.indom == PM_INDOM_NULL) ? metric : NULL;
}

static void list_instances(struct reader *reader, const struct period *period)
{
    list_each (fact, &reader->facts)
        list_each (sighting, &fact->sightings)
            if (sighting->instance)
                id_of(reader, fact->metric, sighting->instance, sighting->id);
    list_each (value, &period->values)
        if (metric_of(reader, value))
            id_of(reader, metric_of(reader, value), value->instance, value->id);
    list_each (metric, &reader->sampler->metrics)
        watched_list_instances(reader->pool, *metric, &domain_of(reader, *metric)->instances);
}

static struct reading *reading_of(struct reader *reader, struct watched *metric, const char *name)
{
    const struct reading *reading = watched_reading_by_id(metric, id_of(reader, metric, name, 0));

    return &metric->readings.at[reading - metric->readings.at];
}

static void take_value(struct reader *reader, const struct period_value *value)
{
    struct watched *metric = metric_of(reader, value);
    struct reading *reading;

    if (!metric)
        return;
    reading = reading_of(reader, metric, value->instance);
    reading->value = value->value;
    /* A job that ran for a tenth of the period has had a tenth of the rate that it had then. */
    if (metric->desc.sem == PM_SEM_COUNTER && value->metric_seconds > 0)
        reading->value *= value->seconds / value->metric_seconds;
    reading->count = reading->value;
    reading->measured = isfinite(reading->value);
    reading->method =
        table_get_text(&reader->dropped, value->instance) ? METHOD_PARTIAL : value->method;
    reading->members = value->members;
    reader->sampler->seconds =
        fmax(reader->sampler->seconds, fmax(value->seconds, value->metric_seconds));
}

static void take_fact(struct reader *reader, const struct fact *fact)
{
    list_each (sighting, &fact->sightings) {
        struct reading *reading;

        if (!sighting->instance)
            continue;
        reading = reading_of(reader, fact->metric, sighting->instance);
        reading->value = reading->count = sighting->last;
        reading->least = sighting->least;
        reading->measured = isfinite(reading->value);
        if (sighting->text)
            reading->text = text_sanitize(pool_copy(reader->pool, sighting->text));
    }
}

void sampler_take_period(struct sampler *sampler, struct time_span span)
{
    static const struct period_observer observer = {.begin_source = begin_source,
                                                    .end_sampling = end_sampling};
    struct reader reader = {sampler, .pool = &sampler->sample_pool};
    struct invocation invocation = *sampler->invocation;
    struct period period;

    invocation.pool = (struct pool){0};
    sampler_begin_sample(sampler);
    list_each (metric, &sampler->metrics)
        if ((*metric)->desc.sem != PM_SEM_COUNTER && !period_is_formula((*metric)->name))
            list_add(reader.pool, &reader.facts, {.metric = *metric});
    period = period_request(&invocation, &(struct period_request){
                                             is_watched, &reader, &observer, &span, sampler->groups,
                                             sampler->archive ? &sampler->archives : NULL});
    sampler_use(sampler);
    list_instances(&reader, &period);
    list_each (value, &period.values)
        take_value(&reader, value);
    list_each (fact, &reader.facts)
        take_fact(&reader, fact);
    sampler->is_period = true;
    sampler->earlier_time = period.span.start;
    sampler->time = period.span.end;
    if (period.was_interrupted)
        sampler->wanted = sampler->taken + 1;
    pool_free(&invocation.pool);
}
