/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns records into readings. */
#include "tools/pcp-perfevent/sampler_private.h"

#include <math.h>

#include "common/text.h"
#include "tools/pcp-perfevent/row_interval.h"

/* Instances come and go, so each sample lists them again, once for each instance domain. */
static const instance_list *instances_of(struct sampler *sampler, const struct watched *metric)
{
    instance_list *instances = table_get(&sampler->instances, &metric->desc.indom, sizeof(pmInDom));

    if (!instances) {
        instances = pool_new(&sampler->sample_pool, instance_list);
        *instances = client_instances(&sampler->sample_pool, metric->desc.indom);
        table_put(&sampler->sample_pool, &sampler->instances, &metric->desc.indom, sizeof(pmInDom),
                  instances);
    }
    return instances;
}

static int by_id(const void *a, const void *b)
{
    return THREE_WAY(((const struct reading *)a)->id, ((const struct reading *)b)->id);
}

static const struct reading *find_reading(const reading_list *readings, int id)
{
    if (!readings->count)
        return NULL;
    return bsearch(&(struct reading){.id = id}, readings->at, readings->count,
                   sizeof(*readings->at), by_id);
}

static double count_in(const reading_list *readings, int id)
{
    const struct reading *reading = find_reading(readings, id);

    return reading ? reading->count : NAN;
}

/* NAN if the id then stood for another instance. A process changes its name at an exec. */
static double earlier_count_of(const struct sampler *sampler, const struct watched *metric, int id)
{
    const struct reading *now = find_reading(&metric->readings, id);
    const struct reading *earlier = find_reading(&metric->earlier, id);
    const struct watched *start = sampler->start_time;

    if (!now || !earlier)
        return NAN;
    if (strcmp(earlier->instance, now->instance) == 0 ||
        (start && count_in(&start->earlier, id) == count_in(&start->readings, id)))
        return earlier->count;
    return NAN;
}

double sampler_seconds(const struct sampler *sampler)
{
    if (sampler->is_period)
        return sampler->seconds;
    return sampler->earlier_time ? (double)(sampler->time - sampler->earlier_time) / SECOND : NAN;
}

bool sampler_saw_begin(const struct sampler *sampler, int id)
{
    const struct watched *start = sampler->start_time, *coverage = sampler->coverage;

    return start && row_began_since(count_in(&start->readings, id), sampler->earlier_time) &&
           isnan(earlier_count_of(sampler, start, id)) &&
           (!coverage || isnan(earlier_count_of(sampler, coverage, id)));
}

/* NAN without an earlier count, or after a higher one, which is from before a restart. */
static double rate_of(const struct sampler *sampler, const struct watched *metric,
                      const struct reading *reading)
{
    double from = reading->earlier_count;

    if (isnan(from) && metric->earlier_time && sampler_saw_begin(sampler, reading->id))
        from = 0;
    if (from > reading->count)
        return NAN;
    return (reading->count - from) * SECOND / (double)(metric->time - metric->earlier_time);
}

/* This waits for the whole sample, since the start times may be in its last record. */
void sampler_end_sample(struct sampler *sampler)
{
    list_each (each, &sampler->metrics) {
        struct watched *metric = *each;

        list_each (reading, &metric->readings) {
            reading->earlier_count = earlier_count_of(sampler, metric, reading->id);
            reading->value = metric->desc.sem == PM_SEM_COUNTER ? rate_of(sampler, metric, reading)
                                                                : reading->count;
            reading->measured = isfinite(reading->value);
        }
    }
}

void watched_list_instances(struct pool *pool, struct watched *metric,
                            const instance_list *instances)
{
    list_each (instance, instances)
        list_add(pool, &metric->readings,
                 {instance->name, instance->id, .value = NAN, .count = NAN, .earlier_count = NAN,
                  .least = NAN});
    list_sort(&metric->readings, by_id);
}

static void take_values(struct sampler *sampler, struct watched *metric, const pmValueSet *set)
{
    const instance_list *instances = instances_of(sampler, metric);

    if (!metric->readings.count)
        watched_list_instances(&sampler->sample_pool, metric, instances);
    for (const pmValue *value = set->vlist; value - set->vlist < set->numval; value++) {
        const struct named_instance *instance = instances_find(instances, value->inst);
        struct reading *reading;

        if (!instance)
            continue;
        reading = &metric->readings.at[instance - instances->at];
        if (metric->desc.type != PM_TYPE_STRING)
            reading->count = client_real(set, value, metric->desc.type);
        else if (set->valfmt != PM_VAL_INSITU)
            reading->text =
                text_sanitize(pool_copy(&sampler->sample_pool, value->value.pval->vbuf));
    }
}

void sampler_take_result(struct sampler *sampler, const pmResult *result)
{
    for (int i = 0; i < result->numpmid; i++) {
        const pmValueSet *set = result_set(result, i);
        struct watched *metric = table_get(&sampler->by_pmid, &set->pmid, sizeof(pmID));

        if (!metric)
            continue;
        metric->time = pcp_time_to_ns(result->timestamp);
        take_values(sampler, metric, set);
    }
}

void sampler_begin_sample(struct sampler *sampler)
{
    list_each (each, &sampler->metrics) {
        struct watched *metric = *each;

        *metric = (struct watched){metric->name, metric->desc, .is_leading = metric->is_leading,
                                   .earlier = metric->readings, .earlier_time = metric->time};
    }
    sampler->is_period = false;
    sampler->seconds = 0;
    sampler->caveat = NULL;
    sampler->instances = (struct table){0};
    sampler->earlier_time = sampler->time;
    sampler->time = 0;
    pool_free(&sampler->earlier_pool);
    sampler->earlier_pool = sampler->sample_pool;
    sampler->sample_pool = (struct pool){0};
}

const struct reading *watched_reading(const struct watched *metric, const char *instance)
{
    if (metric)
        list_each (reading, &metric->readings)
            if (strcmp(reading->instance, instance) == 0)
                return reading;
    return NULL;
}

const struct reading *watched_reading_by_id(const struct watched *metric, int id)
{
    return metric ? find_reading(&metric->readings, id) : NULL;
}

const double *watched_value(const struct watched *metric, const char *instance)
{
    const struct reading *reading = watched_reading(metric, instance);

    return reading && reading->measured ? &reading->value : NULL;
}
