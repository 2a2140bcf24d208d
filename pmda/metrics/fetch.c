/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers a fetch: finds the metrics, reads their groups, and refills their value sets. */
#include "metrics/agent.h"

#include <math.h>
#include <sys/param.h>

#include "collector/value.h"
#include "metrics/access.h"
#include "metrics/builtin.h"
#include "metrics/fetch_rows.h"
#include "metrics/value_set.h"

enum {
    /* Any client may name one metric thousands of times, and libpcp would encode each. */
    REPLY_SIZE_MAX = 256 << 20,
    STRINGS_SIZE_MIN = 4096,
    /* In metrics or values. With thousands of them, the tables of a fetch outgrow the cache. */
    PREFETCH_DISTANCE = 24,
    PREFETCH_FAR = 2 * PREFETCH_DISTANCE,
    /* For loops that do little for each metric, and so get there sooner. */
    PREFETCH_FARTHEST = 4 * PREFETCH_DISTANCE
};

static void reserve(struct reply *reply, size_t count)
{
    if (reply->result && count <= reply->capacity)
        return;
    pool_free(&reply->pool);
    *reply = (struct reply){.capacity = count};
    reply->result = pool_alloc(&reply->pool, sizeof(pmdaResult) + count * sizeof(pmValueSet *), 1);
    reply->asked = pool_alloc(&reply->pool, count, sizeof(*reply->asked));
    reply->sorted = pool_alloc(&reply->pool, count, sizeof(*reply->sorted));
    reply->formulas = pool_alloc(&reply->pool, count, sizeof(*reply->formulas));
    reply->unknown_sets = pool_alloc(&reply->pool, count, sizeof(*reply->unknown_sets));
}

/* A full block is left in the pool, as this reply's earlier values point into it. */
static pmValueBlock *add_string(struct reply *reply, const char *text)
{
    size_t length = PM_VAL_HDR_SIZE + strlen(text) + 1, size = roundup(length, sizeof(uint64_t));
    pmValueBlock *block;

    if (size > reply->strings_size - reply->strings_used) {
        reply->strings_size = MAX(2 * (reply->strings_size + size), STRINGS_SIZE_MIN);
        reply->strings = pool_alloc(&reply->pool, reply->strings_size, 1);
        reply->strings_used = 0;
    }
    block = (pmValueBlock *)(reply->strings + reply->strings_used);
    reply->strings_used += size;
    block->vtype = PM_TYPE_STRING;
    block->vlen = length & PM_VAL_VLEN_MAX;
    memcpy((char *)block + PM_VAL_HDR_SIZE, text, length - PM_VAL_HDR_SIZE);
    return block;
}

static void want_builtin(struct agent *agent, const struct metric *metric,
                         struct selection selection)
{
    const struct series_set *set = collector_series(agent->collector);

    if (metric->indom && metric->indom->rows &&
        access_allows_any(access_narrow(agent->client, metric->indom, selection)))
        collector_want_all_rows(agent->collector, metric->indom->target);
    if (metric->builtin->needs_rows)
        collector_want_rows(agent->collector, TARGET_CGROUP);
    if (!metric->builtin->needs_read)
        return;
    if (selection.all) {
        collector_want_all(agent->collector);
        return;
    }
    /* Only the metrics of the events indom both need a read and have instances. */
    for (size_t i = 0; i < metric->indom->instances.count; i++)
        if (selection_has(selection, metric->indom->instances.at[i]->id))
            collector_want_health(agent->collector, set->outputs.at[i]);
}

static inline struct selection selection_of(struct agent *agent, size_t index)
{
    if (!agent->profile.sent)
        return (struct selection){.all = true};
    return profile_selection(&agent->profile, agent->catalog->metrics.at[index].indom);
}

static void want_metric(struct agent *agent, size_t index, bool is_all_read)
{
    const struct metric_values *values = &agent->catalog->values[index];
    struct selection selection = selection_of(agent, index);

    if (value_kind_has_interval(values->kind)) {
        agent->reply.formulas[agent->reply.formula_count++] = (uint32_t)index;
    } else if (agent->uses_hold && (values->is_guarded || is_all_read)) {
        return;
    } else if (values->kind == VALUE_BUILTIN) {
        want_builtin(agent, &agent->catalog->metrics.at[index], selection);
    } else if (values->has_rows) {
        agent_want_rows(agent, &agent->catalog->metrics.at[index], selection);
    } else if (!selection.all || !collector_want_reads(agent->collector, values->reads)) {
        for (size_t i = 0; i < values->count; i++)
            if (selection_has(selection, values->at[i].instance_id))
                collector_want_value(agent->collector, &values->at[i]);
    }
}

/* The metric is far from the cache, so it is looked at only if the value seems to be absent. */
static inline bool has_count(const struct metric *metric, const struct instance_value *value,
                             bool paused)
{
    return value_has_count(value, paused) || value_is_served_anyway(metric->series, value, paused);
}

/* False if the instance has no value now. */
static inline bool number_of(const struct metric *metric, struct instance_value *value,
                             enum value_kind kind, bool paused, pmAtomValue *number)
{
    switch (kind) {
    case VALUE_COUNT:
        number->ull = value_whole(value);
        return has_count(metric, value, paused);
    case VALUE_DUTY_CYCLE:
        return value_has_times(value, paused) && value_duty_cycle(value, &number->d);
    case VALUE_TIME_ENABLED:
    case VALUE_TIME_RUNNING:
        number->ull =
            value_amount(value, kind == VALUE_TIME_ENABLED ? MEASURE_ENABLED : MEASURE_RUNNING)
                .whole;
        return value_has_times(value, paused);
    default:
        if (!has_count(metric, value, paused))
            return false;
        number->d = value_real(value);
        if (kind == VALUE_WEIGHTED_ROUNDED)
            number->ll = number->d < 0x1p63 ? (int64_t)number->d : INT64_MAX;
        return true;
    }
}

/* A frozen total reads as a rate of 0, so a bundle has none. Stock's users expect theirs. */
static bool is_frozen_in_a_pause(const struct metric *metric)
{
    return !metric->series->output || metric->series->output->kind != OUTPUT_BUNDLE;
}

/* `values` is a copy, since to the compiler each store of a value might change the original. */
static void fill_from_series(const struct metric *metric, struct metric_values values,
                             struct selection selection, bool paused)
{
    pmValue *first = value_set_values(values.set), *next = first;
    pmAtomValue number;

    if (paused && !is_frozen_in_a_pause(metric))
        values.count = 0;
    for (struct instance_value *value = values.at; values.count; values.count--, value++) {
        if (values.count > PREFETCH_DISTANCE)
            value_prefetch(value + PREFETCH_DISTANCE);
        if (selection_has(selection, value->instance_id) &&
            number_of(metric, value, values.kind, paused, &number))
            value_put_number(next++, value->instance_id, &number);
    }
    values.set->numval = (int)(next - first);
    values.set->valfmt = next > first ? PM_VAL_DPTR : PM_VAL_INSITU;
}

/* Returns false if there is no value. */
static bool put_builtin(struct agent *agent, struct metric_values *values,
                        const struct builtin_metric *builtin, struct query query, pmValue *value)
{
    const char *text;
    uint64_t number;
    double real;

    if (builtin->text) {
        if (!(text = builtin->text(query)))
            return false;
        value->value.pval = add_string(&agent->reply, text);
        values->text_size += value->value.pval->vlen;
    } else if (builtin->real) {
        if (isnan(real = builtin->real(query)))
            return false;
        value_put_number(value, NO_INSTANCE, &real);
    } else if ((number = builtin->number(query)) == NO_NUMBER) {
        return false;
    } else if (builtin->type == PM_TYPE_U64) {
        value_put_number(value, NO_INSTANCE, &number);
    } else {
        value->value.lval = (int)number;
    }
    return true;
}

static void fill_builtin(struct agent *agent, const struct metric *metric,
                         struct metric_values *values, struct selection selection)
{
    const struct builtin_metric *builtin = metric->builtin;
    const struct rows *rows = values->has_rows ? metric->indom->rows : NULL;
    pmValueSet *set = rows ? value_set_for_rows(agent->catalog, metric) : values->set;
    pmValue *next = value_set_values(set);
    struct pool scratch = {0};

    selection = access_narrow(agent->client, metric->indom, selection);
    values->text_size = 0;
    if (builtin->needs_names)
        collector_find_names(agent->collector);
    for (size_t i = 0; i < (rows ? rows->count : values->count); i++) {
        struct query query = {agent, i, builtin->argument, rows ? rows->at[i] : NULL, &scratch};
        int instance = NO_INSTANCE;

        if (rows && !(query.row && query.row->is_served && access_allows(selection, query.row)))
            continue;
        if (metric->indom)
            instance = rows ? query.row->instance_id : metric->indom->instances.at[i]->id;
        if (selection_has(selection, instance) && put_builtin(agent, values, builtin, query, next))
            next++->inst = instance;
    }
    pool_free(&scratch);
    set->numval = (int)(next - value_set_values(set));
    set->valfmt = set->numval && builtin->type != PM_TYPE_32 && builtin->type != PM_TYPE_U32
                      ? PM_VAL_DPTR
                      : PM_VAL_INSITU;
    if (selection.access == ACCESS_DENIED)
        set->numval = PM_ERR_PERMISSION;
}

/*
 * pmlogger asks in the order of a hash table. The work is done in the catalog's order instead,
 * which is roughly that of memory. Returns how many distinct metrics there are.
 */
static size_t find_metrics(struct catalog *catalog, struct reply *reply, size_t count,
                           const pmID *pmids)
{
    size_t distinct = 0;

    memset(catalog->requested, 0, catalog_bitmap_size(catalog));
    for (size_t i = 0; i < count; i++) {
        struct pmid_entry entry = *catalog_pmid_entry(catalog, pmids[i]);

        if (i + PREFETCH_FARTHEST < count)
            __builtin_prefetch(
                &catalog->by_pmid[pmids[i + PREFETCH_FARTHEST] & catalog->pmid_mask]);
        reply->asked[i] = entry.pmid ? entry.index : UINT32_MAX;
        catalog->requested[entry.index / 64] |= (uint64_t)(entry.pmid != 0) << entry.index % 64;
    }
    for (size_t word = 0; word <= catalog->metrics.count / 64; word++)
        for (uint64_t bits = catalog->requested[word]; bits; bits &= bits - 1)
            reply->sorted[distinct++] = (uint32_t)word * 64 + (uint32_t)__builtin_ctzll(bits);
    return distinct;
}

/* In two steps, as the first values must be there before their counters can be found. */
static inline void prefetch_metrics(const struct catalog *catalog, const uint32_t *next)
{
    const struct metric_values *far = &catalog->values[next[PREFETCH_FAR]];
    const struct metric_values *near = &catalog->values[next[PREFETCH_DISTANCE]];

    __builtin_prefetch(far->set, 1);
    __builtin_prefetch(far->at);
    if (value_kind_is_a_sum(near->kind) && near->count && !near->has_rows)
        value_prefetch(near->at);
}

/* Returns whether any of them shows the client the pauses so far. */
static bool fill_metrics(struct agent *agent, size_t distinct)
{
    bool paused = collector_status(agent->collector).mode == COLLECTOR_PAUSED;
    bool shows_pauses = false;

    agent->reply.strings_used = 0;
    for (size_t i = 0; i < distinct; i++) {
        size_t index = agent->reply.sorted[i];
        const struct metric *metric = &agent->catalog->metrics.at[index];
        struct metric_values *values = &agent->catalog->values[index];

        if (i + PREFETCH_FAR < distinct)
            prefetch_metrics(agent->catalog, &agent->reply.sorted[i]);
        if (value_kind_is_a_sum(values->kind) && values->has_rows) {
            agent_fill_rows(agent, metric, selection_of(agent, index), NULL);
        } else if (value_kind_is_a_sum(values->kind)) {
            fill_from_series(metric, *values, selection_of(agent, index), paused);
        } else if (values->kind == VALUE_BUILTIN) {
            fill_builtin(agent, metric, values, selection_of(agent, index));
            shows_pauses |= metric->builtin->shows_pauses;
        }
    }
    return shows_pauses;
}

/* Returns roughly the size of the reply. */
static uint64_t make_result(const struct catalog *catalog, struct reply *reply, size_t count,
                            const pmID *pmids)
{
    pmValueSet **sets = (pmValueSet **)((char *)reply->result + offsetof(pmdaResult, vset));
    uint64_t size = 0;

    *reply->result = (pmdaResult){.numpmid = (int)count};
    for (size_t i = 0; i < count; i++) {
        if (reply->asked[i] != UINT32_MAX) {
            sets[i] = catalog->values[reply->asked[i]].set;
            size += value_set_size(&catalog->values[reply->asked[i]]);
        } else {
            reply->unknown_sets[i] = (pmValueSet){.pmid = pmids[i], .numval = PM_ERR_PMID};
            sets[i] = &reply->unknown_sets[i];
        }
    }
    return size;
}

static bool wants_guarded(const struct agent *agent, size_t distinct)
{
    for (size_t i = 0; i < distinct; i++)
        if (agent->catalog->values[agent->reply.sorted[i]].is_guarded)
            return true;
    return false;
}

/* Reads the counters behind the metrics, as far as the client may have new values. */
static int read_metrics(struct agent *agent, size_t distinct)
{
    struct reply *reply = &agent->reply;
    uint64_t last = agent->client->fetched_guarded_at;
    bool is_guarded = agent->catalog->has_private_metrics && wants_guarded(agent, distinct);
    enum hold_outcome outcome = HOLD_NOT_NEEDED;

    if (is_guarded && agent_needs_hold(agent)) {
        outcome = hold_use(&agent->hold, agent->collector, last ? clock_now() - last : 0);
        agent->client->fetched_guarded_at = clock_now();
    }
    if (outcome == HOLD_REFUSED)
        return PM_ERR_AGAIN;
    agent->uses_hold = outcome != HOLD_NOT_NEEDED;
    reply->formula_count = 0;
    for (size_t i = 0; i < distinct; i++) {
        if (i + PREFETCH_FARTHEST < distinct)
            __builtin_prefetch(&agent->catalog->values[reply->sorted[i + PREFETCH_FARTHEST]]);
        want_metric(agent, reply->sorted[i], outcome == HOLD_RENEWED);
    }
    if (reply->formula_count)
        agent_want_formulas(agent, reply->formulas, reply->formula_count);
    if (is_guarded && outcome == HOLD_NOT_NEEDED)
        collector_read(agent->collector);
    else if (outcome != HOLD_RENEWED)
        hold_read_others(&agent->hold, agent->collector);
    return 0;
}

int agent_fetch(struct agent *agent, int count, const pmID *pmids, pmdaResult **result)
{
    struct reply *reply = &agent->reply;
    size_t distinct;
    bool shows_pauses;
    int error;

    agent->fetches++;
    reserve(reply, (size_t)count);
    distinct = find_metrics(agent->catalog, reply, (size_t)count, pmids);
    if ((error = read_metrics(agent, distinct)))
        return error;
    if (reply->formula_count)
        agent_fill_formulas(agent, reply->formulas, reply->formula_count);
    shows_pauses = fill_metrics(agent, distinct);
    if (make_result(agent->catalog, reply, (size_t)count, pmids) > REPLY_SIZE_MAX)
        return PM_ERR_TOOBIG;
    if (shows_pauses)
        agent->client->pauses_seen = agent->pauses;
    *result = reply->result;
    return 0;
}
