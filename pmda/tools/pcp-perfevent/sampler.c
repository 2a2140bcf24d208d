/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/sampler.h"

#include <err.h>
#include <math.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/row_interval.h"

void sampler_open(struct sampler *sampler, struct invocation *invocation)
{
    int64_t start;

    *sampler = (struct sampler){.pool = &invocation->pool,
                                .archive = invocation->archive,
                                .wanted = invocation->samples ?: 1,
                                .interval = invocation->interval};
    sampler->context = sampler->archive ? client_open_archive(sampler->archive, &sampler->logged)
                                        : client_require_agent(invocation);
    if (sampler->context < 0)
        exit(EXIT_FAILURE);
    sampler->host = client_host(sampler->pool);
    start = client_window(invocation, sampler->logged).start;
    if (invocation->pcp->start_optarg || invocation->pcp->origin_optarg)
        sampler->sought = start;
    /* libpcp shows only the labels that were logged before its current time. */
    if (sampler->archive)
        archive_seek(PM_MODE_BACK, sampler->logged.end);
    else
        sampler->interval = sampler->interval ?: (int64_t)SECOND;
}

void sampler_use(const struct sampler *sampler)
{
    pmUseContext(sampler->context);
}

void sampler_close(struct sampler *sampler)
{
    pool_free(&sampler->sample_pool);
    pool_free(&sampler->earlier_pool);
    pmDestroyContext(sampler->context);
}

const struct watched *sampler_watch(struct sampler *sampler, const char *name, enum watch_role role)
{
    struct watched *metric;
    pmDesc desc;

    if (!client_describe(name, &desc))
        return NULL;
    if (!(metric = table_get(&sampler->by_pmid, &desc.pmid, sizeof(pmID)))) {
        metric = pool_new(sampler->pool, struct watched);
        metric->desc = desc;
        list_add(sampler->pool, &sampler->pmids, desc.pmid);
        table_put(sampler->pool, &sampler->by_pmid, &metric->desc.pmid, sizeof(pmID), metric);
    }
    sampler->has_counters |= desc.sem == PM_SEM_COUNTER;
    sampler->leads_with_counter |= desc.sem == PM_SEM_COUNTER && role == WATCH_LEADING;
    if (role == WATCH_LEADING)
        table_put(sampler->pool, &sampler->leading, &metric->desc.pmid, sizeof(pmID), metric);
    return metric;
}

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
static void end_sample(struct sampler *sampler)
{
    list_each (pmid, &sampler->pmids) {
        struct watched *metric = table_get(&sampler->by_pmid, pmid, sizeof(*pmid));

        list_each (reading, &metric->readings) {
            reading->earlier_count = earlier_count_of(sampler, metric, reading->id);
            reading->value = metric->desc.sem == PM_SEM_COUNTER ? rate_of(sampler, metric, reading)
                                                                : reading->count;
            reading->measured = isfinite(reading->value);
        }
    }
}

static void take_values(struct sampler *sampler, struct watched *metric, const pmValueSet *set)
{
    const instance_list *instances = instances_of(sampler, metric);

    if (!metric->readings.count)
        list_each (instance, instances)
            list_add(&sampler->sample_pool, &metric->readings,
                     {.instance = instance->name, .id = instance->id, .count = NAN});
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

static void take_result(struct sampler *sampler, const pmResult *result)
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

/* The sample so far becomes the earlier one, and the one before it is forgotten. */
static void begin_sample(struct sampler *sampler)
{
    list_each (pmid, &sampler->pmids) {
        struct watched *metric = table_get(&sampler->by_pmid, pmid, sizeof(*pmid));

        *metric = (struct watched){
            .desc = metric->desc, .earlier = metric->readings, .earlier_time = metric->time};
    }
    sampler->instances = (struct table){0};
    sampler->earlier_time = sampler->time;
    sampler->time = 0;
    pool_free(&sampler->earlier_pool);
    sampler->earlier_pool = sampler->sample_pool;
    sampler->sample_pool = (struct pool){0};
}

static void fetch(struct sampler *sampler)
{
    pmResult *result;
    int error = pmFetch((int)sampler->pmids.count, sampler->pmids.at, &result);

    if (error < 0)
        errx(EXIT_FAILURE, "cannot fetch from %s (%s); see that pmcd still runs", sampler->host,
             pmErrStr(error));
    begin_sample(sampler);
    sampler->time = pcp_time_to_ns(result->timestamp);
    take_result(sampler, result);
    end_sample(sampler);
    pmFreeResult(result);
}

uint64_t sampler_due(struct sampler *sampler)
{
    /* A formula covers the time since it was last fetched. */
    if (!sampler->due) {
        fetch(sampler);
        sampler->due = (int64_t)clock_now() + sampler->interval;
    }
    return (uint64_t)sampler->due;
}

static bool next_live(struct sampler *sampler)
{
    clock_sleep_until(sampler_due(sampler));
    fetch(sampler);
    sampler->due += sampler->interval;
    /* After a stall, catching up would give intervals of next to nothing. */
    if (sampler->due < (int64_t)clock_now() + sampler->interval / 2)
        sampler->due = (int64_t)clock_now() + sampler->interval;
    return true;
}

/* Where to start so that the last sample to be shown is the archive's last. */
static int64_t start_of_last_samples(const struct sampler *sampler)
{
    struct sampling sampling;
    int64_t steps = sampler->wanted - 1;

    if (!archive_find_sampling(&sampler->leading, PM_MODE_BACK, sampler->logged.end, &sampling))
        return sampler->logged.end;
    if (sampler->interval) {
        steps = MIN(steps, (sampling.time - sampler->logged.start) / sampler->interval);
        /* Aiming early keeps pmlogger's jitter from making a step land on the next sample. */
        return sampling.first - steps * sampler->interval;
    }
    while (steps &&
           archive_find_sampling(&sampler->leading, PM_MODE_BACK, sampling.first - 1, &sampling))
        steps--;
    return sampling.time;
}

static void take_sampling(struct sampler *sampler, const struct sampling *sampling)
{
    begin_sample(sampler);
    sampler->time = sampling->time;
    sampler->sampling = *sampling;
    archive_seek(PM_MODE_FORW, sampling->first);
    for (bool belongs = true; belongs;) {
        pmResult *record = archive_read();

        if (!record)
            break;
        belongs = pcp_time_to_ns(record->timestamp) <= sampling->last;
        if (belongs)
            take_result(sampler, record);
        pmFreeResult(record);
    }
    end_sample(sampler);
}

/* False if there is none to take rates from. */
static bool take_sampling_before(struct sampler *sampler, const struct sampling *sampling)
{
    struct sampling earlier;

    begin_sample(sampler);
    if (!archive_find_sampling(&sampler->leading, PM_MODE_BACK, sampling->first - 1, &earlier) ||
        earlier.time >= sampling->time || archive_has_gap(earlier.time, sampling->time))
        return false;
    take_sampling(sampler, &earlier);
    return true;
}

/* A counter has no rate where logging begins, so that sampling is passed over if there is more. */
static void prepare_rates(struct sampler *sampler, struct sampling *sampling)
{
    struct sampling next;

    while (!take_sampling_before(sampler, sampling) && sampler->leads_with_counter &&
           archive_find_sampling(&sampler->leading, PM_MODE_FORW, sampling->last + 1, &next))
        *sampling = next;
}

static bool next_logged(struct sampler *sampler)
{
    struct sampling sampling;
    int64_t step = sampler->interval ?: 1;

    if (!sampler->taken)
        sampler->due = sampler->sought ?: start_of_last_samples(sampler);
    if (sampler->due > sampler->logged.end ||
        !archive_find_sampling(&sampler->leading, PM_MODE_FORW, sampler->due, &sampling))
        return false;
    if (sampler->has_counters)
        prepare_rates(sampler, &sampling);
    else
        begin_sample(sampler); /* with -t, the last one shown is not the one before */
    take_sampling(sampler, &sampling);
    /* Steps shorter than the logging interval must not show a sample twice. */
    sampler->due += ((sampling.last - sampler->due) / step + 1) * step;
    return true;
}

static bool move_to(struct sampler *sampler, int mode, int64_t from)
{
    struct sampling sampling;

    sampler_use(sampler);
    if (from < sampler->logged.start - SPREAD_MAX || from > sampler->logged.end ||
        !archive_find_sampling(&sampler->leading, mode, from, &sampling))
        return false;
    take_sampling_before(sampler, &sampling);
    take_sampling(sampler, &sampling);
    sampler->taken++;
    return true;
}

bool sampler_step(struct sampler *sampler, bool forward)
{
    return forward ? move_to(sampler, PM_MODE_FORW, sampler->sampling.last + 1)
                   : move_to(sampler, PM_MODE_BACK, sampler->sampling.first - 1);
}

bool sampler_align(struct sampler *sampler, const struct sampler *other)
{
    return move_to(sampler, PM_MODE_FORW, other->sampling.first);
}

bool sampler_next(struct sampler *sampler)
{
    if (sampler->taken == sampler->wanted)
        return false;
    if (sampler->taken)
        sampler->sought = 0;
    if (sampler->archive ? next_logged(sampler) : next_live(sampler)) {
        sampler->taken++;
        return true;
    }
    if (!sampler->taken)
        errx(EXIT_FAILURE,
             "the archive has no sample that late; it runs from %s to %s, so give an earlier -S",
             client_format_time(sampler->pool, sampler->logged.start),
             client_format_time(sampler->pool, sampler->logged.end));
    return false;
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
