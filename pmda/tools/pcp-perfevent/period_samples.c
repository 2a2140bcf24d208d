/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/period_samples.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "metrics/builtin.h"
#include "tools/pcp-perfevent/archive.h"
#include "tools/pcp-perfevent/row_interval.h"

#define NO_SLOT UINT32_MAX
/* Counters go on from 0 after 2^63 - 1. A fall that would mean more than this is a restart. */
#define WRAPPED_INCREASE_MAX (INT64_C(1) << 56)
/* The counters that advance on any machine that runs pmlogger. */
#define NEVER_STILL                                                                                \
    ROOT ".@(bundle.*.@(*cycles|instructions|slots|context_switches|package)|"                     \
         "@(hwcounters|formula.event).*cpu_clock.value)"

/* The metrics whose instances are of that kind. */
#define OF_ROWS(kind)                                                                              \
    ROOT ".?(status.|ratio.|formula.?(@(threshold|dutycycle|interval).))" kind ".*"

static void watch_rows(struct samples *samples, struct logged *metric, const char *name)
{
    metric->is_of_cgroups = fnmatch(OF_ROWS("cgroup"), name, FNM_EXTMATCH) == 0;
    metric->is_of_processes = fnmatch(OF_ROWS("@(process|task)"), name, FNM_EXTMATCH) == 0;
    if (metric->desc.sem != PM_SEM_COUNTER)
        return;
    if (metric->is_of_cgroups) {
        metric->start_time = samples_watch(samples, STATUS "cgroup.start_time");
        metric->coverage = samples_watch(samples, STATUS "cgroup.coverage");
        metric->end_time = samples_watch(samples, STATUS "cgroup.end_time");
    } else if (fnmatch(OF_ROWS("task"), name, FNM_EXTMATCH) == 0) {
        metric->start_time = samples_watch(samples, STATUS "task.start_time");
        metric->coverage = samples_watch(samples, STATUS "task.coverage");
    } else if (metric->is_of_processes) {
        metric->start_time = samples_watch(samples, STATUS "process.start_time");
        metric->coverage = samples_watch(samples, STATUS "process.coverage");
    }
}

const struct logged *samples_watch(struct samples *samples, const char *name)
{
    struct logged *metric;
    pmDesc desc;

    if (!client_describe(name, &desc))
        return NULL;
    if (!(metric = table_get(&samples->by_pmid, &desc.pmid, sizeof(pmID)))) {
        metric = pool_new(&samples->pool, struct logged);
        metric->desc = desc;
        list_add(&samples->pool, &samples->pmids, desc.pmid);
        table_put(&samples->pool, &samples->by_pmid, &metric->desc.pmid, sizeof(pmID), metric);
        watch_rows(samples, metric, name);
    }
    return metric;
}

const struct logged *samples_watch_first(struct samples *samples, const text_list *names,
                                         const char *pattern)
{
    list_each (name, names)
        if (fnmatch(pattern, *name, FNM_EXTMATCH) == 0)
            return samples_watch(samples, *name);
    return NULL;
}

void samples_free(struct samples *samples)
{
    pool_free(&samples->pool);
    pool_free(&samples->id_pool);
    *samples = (struct samples){samples->names_pool, samples->names, samples->slots_by_name,
                                samples->ids, .sampling = samples->sampling};
}

/* After a restart an id may stand for another instance. */
void samples_mark(struct samples *samples)
{
    pool_free(&samples->id_pool);
    samples->slots_by_id = (struct table){0};
    samples->id_cache = pool_alloc(&samples->id_pool, ID_CACHE_SIZE, sizeof(*samples->id_cache));
    samples->measured_since = samples->marked_at = ++samples->sampling;
}

void samples_begin_source(struct samples *samples, const text_list *names)
{
    samples_free(samples);
    samples_mark(samples);
    samples->active = samples_watch(samples, ROOT ".active");
    samples->interval = samples_watch_first(samples, names, ROOT ".formula.interval.*");
    if (!samples->active)
        samples->never_still = samples_watch_first(samples, names, NEVER_STILL);
    /* It falls at a restart, though the events' counts may have passed their old values. */
    samples_watch(samples, STATUS "fetches");
    samples->reloads = samples_watch(samples, STATUS "reloads");
    samples->archive_name = samples_watch(samples, "pmcd.pmlogger.archive");
}

uint32_t samples_slot(struct samples *samples, const char *instance)
{
    uint32_t *slot = table_get_text(&samples->slots_by_name, instance);

    if (!slot) {
        slot = pool_new(samples->names_pool, uint32_t);
        *slot = (uint32_t)samples->names.count;
        list_add(samples->names_pool, &samples->names, pool_copy(samples->names_pool, instance));
        list_add(samples->names_pool, &samples->ids, (int)PM_IN_NULL);
        table_put_text(samples->names_pool, &samples->slots_by_name, samples->names.at[*slot],
                       slot);
    }
    return *slot;
}

/* `anew` looks its name up again. */
static uint32_t slot_of_id(struct samples *samples, pmInDom indom, int id, bool anew)
{
    struct instance_slot *cached = &samples->id_cache[((unsigned)id + indom * 97) % ID_CACHE_SIZE];
    struct instance_slot wanted = {indom, id, 0}, *known;
    const size_t key_size = offsetof(struct instance_slot, slot);
    char *name = NULL;

    if (cached->indom == indom && cached->id == id && !anew)
        return cached->slot;
    known = table_get(&samples->slots_by_id, &wanted, key_size);
    if (!known || anew) {
        if (indom != PM_INDOM_NULL && pmNameInDom(indom, id, &name) < 0)
            return NO_SLOT;
        if (!known) {
            known = pool_new(&samples->id_pool, struct instance_slot);
            *known = wanted;
            table_put(&samples->id_pool, &samples->slots_by_id, known, key_size, known);
        }
        known->slot = samples_slot(samples, name ?: "");
        samples->ids.at[known->slot] = id;
        free(name);
    }
    *cached = *known;
    return known->slot;
}

static bool had_value(const struct logged *metric, uint32_t slot)
{
    return slot < metric->values.count && metric->earlier_sampling &&
           metric->values.at[slot].sampling == metric->earlier_sampling;
}

/* A process's id is its pid, so one that comes back may be another process's. */
static uint32_t slot_of_value(struct samples *samples, const struct logged *metric, int id)
{
    uint32_t slot = slot_of_id(samples, metric->desc.indom, id, false);

    if (metric->is_of_processes && !had_value(metric, slot))
        return slot_of_id(samples, metric->desc.indom, id, true);
    return slot;
}

/* A cgroup's path gets another id when its totals start from 0 again. */
static bool has_new_id(const struct samples *samples, const struct logged *metric,
                       const struct logged_value *kept, int id)
{
    return metric->is_of_cgroups && id != kept->instance_id &&
           metric->earlier_sampling >= samples->marked_at;
}

/* Whole numbers are subtracted as such, since a double holds only 53 bits of them. */
static double increase_of(int type, pmAtomValue from, pmAtomValue to)
{
    int64_t increase = (int64_t)((to.ull - from.ull) & INT64_MAX);

    if (type != PM_TYPE_64)
        return to.d - from.d;
    return to.ll >= from.ll || increase < WRAPPED_INCREASE_MAX ? (double)increase : -1;
}

/* The interval that ends at this sampling was not measured. */
static void break_interval(struct samples *samples)
{
    samples->measured_since = MAX(samples->measured_since, samples->sampling);
}

/* In `ll` for PM_TYPE_64, and otherwise in `d`. */
static pmAtomValue raw_value(const pmValueSet *set, const pmValue *value, int type)
{
    pmAtomValue raw;

    /* This runs for every value of the archive, and pmExtractValue() would double the time. */
    if ((type == PM_TYPE_64 || type == PM_TYPE_DOUBLE) && set->valfmt != PM_VAL_INSITU &&
        value->value.pval->vlen == PM_VAL_HDR_SIZE + sizeof(raw.ll))
        memcpy(&raw, (const char *)value->value.pval + PM_VAL_HDR_SIZE, sizeof(raw.ll));
    else
        raw.d = client_real(set, value, type);
    return raw;
}

static void take_value(struct samples *samples, struct logged *metric, const pmValueSet *set,
                       const pmValue *value)
{
    uint32_t slot = slot_of_value(samples, metric, value->inst);
    bool is_of_rows = metric->is_of_cgroups || metric->is_of_processes;
    int type = metric->desc.type;
    struct logged_value *kept;
    pmAtomValue raw;

    if (slot == NO_SLOT)
        return;
    while (metric->values.count <= slot)
        list_add(&samples->pool, &metric->values, {.number = NAN});
    kept = &metric->values.at[slot];
    kept->is_new = !had_value(metric, slot) || has_new_id(samples, metric, kept, value->inst);
    kept->instance_id = value->inst;
    raw = raw_value(set, value, type);
    if (metric->desc.sem != PM_SEM_COUNTER)
        kept->number = type == PM_TYPE_64 ? (double)raw.ll : raw.d;
    else
        kept->number = kept->is_new ? NAN : increase_of(type, kept->raw, raw);
    /* One cgroup's or process's counter may fall by itself, and any other only at a restart. */
    if (metric->desc.sem == PM_SEM_COUNTER && kept->number < 0) {
        kept->number = NAN;
        if (!is_of_rows && metric->earlier_sampling >= samples->measured_since)
            break_interval(samples);
    }
    kept->is_partial = is_of_rows && isnan(kept->number) && raw.ull;
    kept->earlier_raw = kept->raw;
    kept->raw = raw;
    kept->sampling = samples->sampling;
    metric->sum += kept->number;
    metric->slots.at[metric->slots.count++] = slot;
}

static void take_texts(struct samples *samples, struct logged *metric, const pmValueSet *set)
{
    metric->slots.count = 0;
    for (int i = 0; i < set->numval && set->valfmt != PM_VAL_INSITU; i++) {
        const pmValue *value = (const pmValue *)set->vlist + i;
        uint32_t slot = slot_of_value(samples, metric, value->inst);
        const char *text = value->value.pval->vbuf;

        if (slot == NO_SLOT)
            continue;
        while (metric->texts.count <= slot) {
            list_add(&samples->pool, &metric->texts, NULL);
            list_add(&samples->pool, &metric->values, {.number = NAN});
        }
        metric->values.at[slot].sampling = samples->sampling;
        if (!metric->texts.at[slot] || strcmp(metric->texts.at[slot], text) != 0)
            metric->texts.at[slot] = pool_copy(&samples->pool, text);
        list_add(&samples->pool, &metric->slots, slot);
    }
}

static void take_strings(struct samples *samples, struct logged *metric, const pmValueSet *set)
{
    bool has_value = set->numval > 0 && set->valfmt != PM_VAL_INSITU;
    const char *text = has_value ? set->vlist[0].value.pval->vbuf : "";

    take_texts(samples, metric, set);
    if (metric->text && strcmp(metric->text, text) == 0)
        return;
    /* pmlogextract joins two archives without a mark if pmcd ran on in between. */
    if (metric == samples->archive_name && metric->text)
        break_interval(samples);
    metric->text = pool_copy(&samples->pool, text);
}

static void take_set(struct samples *samples, struct logged *metric, const pmValueSet *set,
                     int64_t time)
{
    size_t earlier_count = metric->slots.count;

    metric->earlier_sampling = metric->sampling;
    metric->earlier_time = metric->time;
    metric->sampling = samples->sampling;
    metric->time = time;
    if (metric->desc.type == PM_TYPE_STRING) {
        take_strings(samples, metric, set);
        return;
    }
    while ((int)metric->slots.count < set->numval)
        list_add(&samples->pool, &metric->slots, 0);
    metric->slots.count = 0;
    metric->sum = 0;
    for (const pmValue *value = set->vlist; value - set->vlist < set->numval; value++)
        take_value(samples, metric, set, value);
    if (metric->slots.count != earlier_count || !earlier_count)
        metric->sum = NAN;
    /* An error, as for a formula that a reload has removed, says nothing of a pause. */
    if (metric == samples->interval && set->numval == 0)
        break_interval(samples);
    /* One may have removed an event, and the next begun it again from 0. */
    if (metric == samples->reloads && metric->sum > 1)
        break_interval(samples);
}

static struct logged *metric_at(const struct samples *samples, const pmResult *record, int index)
{
    return table_get(&samples->by_pmid, &result_set(record, index)->pmid, sizeof(pmID));
}

bool samples_would_end(const struct samples *samples, const pmResult *record)
{
    for (int i = 0; i < record->numpmid; i++) {
        const struct logged *metric = metric_at(samples, record, i);

        if (metric && (metric->sampling == samples->sampling ||
                       pcp_time_to_ns(record->timestamp) > samples->sampling_time + SPREAD_MAX))
            return true;
    }
    return !record->numpmid;
}

void samples_take(struct samples *samples, const pmResult *record)
{
    int64_t time = pcp_time_to_ns(record->timestamp);

    if (!record->numpmid)
        samples_mark(samples);
    for (int i = 0; i < record->numpmid; i++) {
        struct logged *metric = metric_at(samples, record, i);

        if (!metric || metric->sampling == samples->sampling)
            continue;
        /*
         * pmlogger writes the archive's name as it starts, so that must not open a sampling's time.
         */
        if (metric != samples->archive_name)
            samples->sampling_time = samples->sampling_time ?: time;
        take_set(samples, metric, result_set(record, i), time);
    }
}

/* NULL unless the metric, which may itself be NULL, has that value in this sampling. */
static const struct logged_value *value_now(const struct samples *samples,
                                            const struct logged *metric, uint32_t slot)
{
    if (!metric || slot >= metric->values.count ||
        metric->values.at[slot].sampling != samples->sampling)
        return NULL;
    return &metric->values.at[slot];
}

static void settle_row(const struct samples *samples, struct logged *counter, uint32_t slot)
{
    const struct logged_value *start = value_now(samples, counter->start_time, slot);
    const struct logged_value *coverage = value_now(samples, counter->coverage, slot);
    struct logged_value *value = &counter->values.at[slot];
    bool began = value->is_new && start && start->is_new && (!coverage || coverage->is_new) &&
                 row_began_since(start->number, counter->earlier_time);

    if (began) {
        value->number = increase_of(counter->desc.type, (pmAtomValue){0}, value->raw);
        value->is_partial = false;
    }
    if (coverage &&
        row_is_partial(coverage->is_new ? NAN : coverage->earlier_raw.d, coverage->number, began))
        value->is_partial = true;
    if (value->is_new && coverage && coverage->number < 1)
        value->is_partial = true;
}

/* A cgroup that goes at a reload or a restart, and had not ended, is only no longer counted. */
static void find_dropped(struct samples *samples, struct logged *counter)
{
    const struct logged *reloads = samples->reloads, *ends = counter->end_time;
    bool was_reloaded =
        reloads && reloads->sampling > counter->earlier_sampling && reloads->sum > 0;

    counter->dropped.count = 0;
    if (!counter->is_of_cgroups || !counter->earlier_sampling ||
        (!was_reloaded && counter->earlier_sampling >= samples->marked_at))
        return;
    for (uint32_t slot = 0; slot < counter->values.count; slot++) {
        bool had_ended = ends && slot < ends->values.count &&
                         ends->values.at[slot].sampling >= counter->earlier_sampling;

        if (counter->values.at[slot].sampling == counter->earlier_sampling && !had_ended)
            list_add(&samples->pool, &counter->dropped, slot);
    }
}

void samples_settle_rows(struct samples *samples)
{
    list_each (pmid, &samples->pmids) {
        struct logged *metric = table_get(&samples->by_pmid, pmid, sizeof(*pmid));

        if (!(metric->start_time || metric->coverage) || metric->sampling != samples->sampling)
            continue;
        list_each (slot, &metric->slots)
            settle_row(samples, metric, *slot);
        find_dropped(samples, metric);
    }
}

bool samples_find_pause(struct samples *samples)
{
    const struct logged *active = samples->active, *counter = samples->never_still;
    bool stood_still;

    /* The agent serves 0 during a pause, and once more after it. */
    if (samples_have(samples, active) && active->slots.count &&
        logged_number(active, active->slots.at[0]) == 0)
        break_interval(samples);
    if (!samples_have(samples, counter))
        return false;
    /* A restarted agent's count can happen to equal the last of the agent before. */
    stood_still = counter->sum == 0 && counter->earlier_sampling >= samples->marked_at;
    /* In a pause a counter stands still, or has no value if it is a bundle's. */
    if (stood_still || (counter->values.count && !counter->slots.count))
        samples->measured_since = samples->sampling + 1;
    return stood_still;
}

void samples_end_sampling(struct samples *samples)
{
    samples->sampling++;
    samples->sampling_time = 0;
}
