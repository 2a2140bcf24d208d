/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/job_runs.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/job_formulas.h"

static bool is_of_cgroups(void *state, const char *metric)
{
    (void)state;
    return text_after(metric, ROOT ".cgroup.") || text_after(metric, ROOT ".formula.cgroup.");
}

void runs_init(struct runs *runs, struct pool *pool)
{
    *runs = (struct runs){.sums = {pool, is_of_cgroups, .samples.names_pool = pool}};
}

static const struct logged *watch_duty_cycle(struct samples *samples, const char *counter)
{
    int length = (int)(strrchr(counter, '.') - counter);

    return samples_watch(samples, pool_printf(&samples->pool, "%.*s.dutycycle", length, counter));
}

void runs_begin_source(struct runs *runs, const text_list *paths)
{
    struct samples *samples = &runs->sums.samples;

    sums_begin_source(&runs->sums);
    runs->paths = paths;
    runs->start = samples_watch(samples, STATUS "cgroup.start_time");
    runs->end = samples_watch(samples, STATUS "cgroup.end_time");
    runs->coverage = samples_watch(samples, STATUS "cgroup.coverage");
    runs->cpu_time = samples_watch(samples, STATUS "cgroup.cpu_time");
    runs->earlier = samples_watch(samples, STATUS "cgroup.earlier_runs");
    runs->named = samples_watch(samples, STATUS "cgroup.named");
    runs->duty_cycles.count = 0;
    list_each (metric, &runs->sums.metrics)
        list_add(runs->sums.pool, &runs->duty_cycles,
                 (*metric)->is_counter ? watch_duty_cycle(samples, (*metric)->name) : NULL);
}

/* What one sampling says of one path. */
struct path_sample {
    struct runs *runs;
    const char *path;
    uint32_t slot;
    int64_t time;
    bool has_status;
    text_list earlier_runs; /* as in perfevent.status.cgroup.earlier_runs */
    const char *earlier;    /* the one of those that the totals are taken from, or empty */
};

/* NULL for a formula, and for a counter that this sampling lacks. */
static const struct logged *sampled_counter(const struct runs *runs, size_t index)
{
    const struct summed_metric *metric = runs->sums.metrics.at[index];

    return metric->is_counter && samples_have(&runs->sums.samples, metric->own) ? metric->own
                                                                                : NULL;
}

/* A counter's total, and not its increase. NAN if this sampling has none. */
static double value_of(const struct path_sample *sample, const struct logged *metric)
{
    const struct logged_value *value;

    if (!samples_have(&sample->runs->sums.samples, metric) || sample->slot >= metric->values.count)
        return NAN;
    value = &metric->values.at[sample->slot];
    if (value->sampling != metric->sampling)
        return NAN;
    return metric->desc.type == PM_TYPE_64 ? (double)value->raw.ll : value->raw.d;
}

static double find_number(const struct path_sample *sample, const char *key, size_t length,
                          double otherwise)
{
    for (const char *word = sample->earlier; *word; word += strcspn(word, " ")) {
        word += strspn(word, " ");
        if (strncmp(word, key, length) == 0 && word[length] == '=')
            return strtod(word + length + 1, NULL);
    }
    return otherwise;
}

static double earlier_number(const struct path_sample *sample, const char *key, double otherwise)
{
    return find_number(sample, key, strlen(key), otherwise);
}

/* A counter that the agent does not list had no value then, so no run's share of it is known. */
static double earlier_total(const struct path_sample *sample, size_t index)
{
    const struct summed_metric *counter = sample->runs->sums.metrics.at[index];
    const char *name = counter->name + strlen(ROOT ".");
    size_t length = strlen(name) - (text_ends(name, ".value") ? strlen(".value") : 0);
    double total = *sample->earlier ? find_number(sample, name, length, NAN) : 0;

    return counter->own->desc.type == PM_TYPE_64 ? floor(total) : total;
}

static struct run *add_run(const struct path_sample *sample)
{
    struct pool *pool = sample->runs->sums.pool;
    struct run *run = pool_new(pool, struct run);

    *run = (struct run){sample->path, NULL, NAN, NAN, NAN, .sampled = {sample->time, sample->time}};
    list_add(pool, &sample->runs->all, run);
    table_put_text(pool, &sample->runs->latest, run->path, run);
    return run;
}

static bool has_fallen(const struct path_sample *sample, const struct run *run)
{
    for (size_t i = 0; i < run->values.count; i++)
        if (value_of(sample, sampled_counter(sample->runs, i)) - run->values.at[i].earlier <
            run->values.at[i].value)
            return true;
    return false;
}

static bool continues(const struct path_sample *sample, const struct run *run)
{
    const struct runs *runs = sample->runs;
    double start = value_of(sample, runs->start);

    if (!sample->has_status || !run->has_status)
        return !run->was_missing && !has_fallen(sample, run) &&
               !(start > (double)run->sampled.end / SECOND);
    if (earlier_number(sample, "runs", 0) != run->earlier_runs)
        return false;
    /* After a crash the agent goes on from totals that may be a little lower. */
    if (!isnan(start) || !isnan(run->start))
        return start == run->start;
    if (!isnan(run->end))
        return value_of(sample, runs->end) == run->end;
    return !has_fallen(sample, run);
}

static struct path_sample at_end_of(const struct path_sample *sample, const char *earlier_run)
{
    struct path_sample then = *sample;

    then.earlier = earlier_run;
    return then;
}

/* Whether the agent's counters of this sample went on from those of the run. */
static bool follows(const struct path_sample *sample, const struct run *run, unsigned earlier_runs)
{
    if (!run || earlier_runs <= run->earlier_runs)
        return false;
    /* This holds even if a crash has left the totals a little lower. */
    list_each (earlier, &sample->earlier_runs) {
        const struct path_sample then = at_end_of(sample, *earlier);

        if (earlier_number(&then, "runs", 0) == run->earlier_runs + 1 &&
            earlier_number(&then, "start_time", NAN) == run->start)
            return true;
    }
    if (run->was_missing)
        return false;
    for (size_t i = 0; i < run->values.count; i++)
        if (sampled_counter(sample->runs, i) &&
            earlier_total(sample, i) - run->values.at[i].earlier < run->values.at[i].value)
            return false;
    return true;
}

/* Gives a run all that lies between its own earlier totals and those of this sample. */
static void complete(const struct path_sample *sample, struct run *run)
{
    struct runs *runs = sample->runs;

    for (size_t i = 0; i < runs->sums.metrics.count; i++) {
        if (sampled_counter(runs, i)) {
            struct run_value *value = run_value_at(runs, run, i);

            value->value = earlier_total(sample, i) - value->earlier;
            value->time = sample->time;
        }
    }
    run->cpu_time.value = earlier_number(sample, "cpu_time", NAN) - run->cpu_time.earlier;
    run->cpu_time.time = sample->time;
    run->earlier_runs = (unsigned)earlier_number(sample, "runs", 1) - 1;
    run->sampled.end = sample->time;
    run->end = earlier_number(sample, "end_time", NAN);
    run->coverage = run->merged ? NAN : earlier_number(sample, "coverage", NAN);
    run->has_status = true;
    run_evaluate_formulas(runs, run);
}

/* The run that ends with the sample's earlier totals. `last` is the one before, or NULL. */
static struct run *settle_run(const struct path_sample *sample, struct run *last)
{
    unsigned number = (unsigned)earlier_number(sample, "runs", 0);
    unsigned unseen = last ? number - last->earlier_runs - 1 : number;
    struct run *run = last;

    /* Where the last one's end was not sampled, its rest cannot be told from the unseen ones. */
    if (last && (!unseen || isnan(last->end))) {
        run->merged = unseen ? unseen + 1 : 0;
    } else {
        run = add_run(sample);
        run->merged = unseen > 1 ? unseen : 0;
        run->start = run->merged ? NAN : earlier_number(sample, "start_time", NAN);
        for (size_t i = 0; last && i < last->values.count; i++)
            run_value_at(sample->runs, run, i)->earlier =
                last->values.at[i].earlier + last->values.at[i].value;
        if (last)
            run->cpu_time.earlier = last->cpu_time.earlier + last->cpu_time.value;
    }
    complete(sample, run);
    return run;
}

/* The runs before this sample's may have ended, or come and gone, since the last sample. */
static void settle_earlier_runs(const struct path_sample *sample, struct run *last)
{
    if (!follows(sample, last, (unsigned)earlier_number(sample, "runs", 0)))
        last = NULL;
    list_each (earlier, &sample->earlier_runs) {
        const struct path_sample then = at_end_of(sample, *earlier);

        if (earlier_number(&then, "runs", 0) > (last ? last->earlier_runs : 0))
            last = settle_run(&then, last);
    }
}

static void update(const struct path_sample *sample, struct run *run)
{
    struct runs *runs = sample->runs;

    for (size_t i = 0; i < runs->sums.metrics.count; i++) {
        const struct logged *counter = sampled_counter(runs, i);
        struct run_value *value = run_value_at(runs, run, i);
        double total = value_of(sample, counter);

        /* The counters of other sections have no value for this cgroup. */
        if (isnan(total))
            continue;
        if (sample->has_status)
            value->earlier = earlier_total(sample, i);
        else if (total - value->earlier != value->value)
            run->coverage = NAN;
        value->value = total - value->earlier;
        value->time = sample->time;
        value->is_estimate |= value_of(sample, runs->duty_cycles.at[i]) < 1;
    }
    if (sample->has_status) {
        run->start = value_of(sample, runs->start);
        run->end = value_of(sample, runs->end);
        run->coverage = *sample->earlier ? earlier_number(sample, "coverage_since", NAN)
                                         : value_of(sample, runs->coverage);
        run->earlier_runs = (unsigned)earlier_number(sample, "runs", 0);
        run->cpu_time.earlier = *sample->earlier ? earlier_number(sample, "cpu_time", NAN) : 0;
        run->cpu_time.value = value_of(sample, runs->cpu_time) - run->cpu_time.earlier;
        run->cpu_time.time = sample->time;
        run->has_status = true;
    }
    run->sampled.end = sample->time;
    run->was_missing = false;
    run_evaluate_formulas(runs, run);
}

/* NULL if it has none yet. The two instance domains share their ids. */
static const char *name_of(const struct runs *runs, const char *path)
{
    int id = runs->named && runs->start ? pmLookupInDom(runs->start->desc.indom, path) : -1;
    const char *name;
    char *instance;

    if (id < 0 || pmNameInDom(runs->named->desc.indom, id, &instance) < 0)
        return NULL;
    name = pool_copy(runs->sums.pool, text_after_space(instance) ?: "");
    free(instance);
    return name;
}

/* The agent keeps one name for as long as a path's totals go on. */
static void name_earlier_runs(struct runs *runs, const struct run *named)
{
    unsigned left = named->earlier_runs;

    for (size_t i = runs->all.count; left && i-- > 0;) {
        struct run *run = runs->all.at[i];

        if (run == named || strcmp(run->path, named->path) != 0)
            continue;
        if (run->name)
            break;
        run->name = named->name;
        left -= MIN(left, run->merged ?: 1);
    }
}

static void take_path_sample(const struct path_sample *sample)
{
    struct runs *runs = sample->runs;
    struct run *run = table_get_text(&runs->latest, sample->path);
    bool has_counters = false, is_there = false, was_counting = false;

    for (size_t i = 0; i < runs->sums.metrics.count; i++) {
        const struct logged *counter = sampled_counter(runs, i);

        has_counters |= counter != NULL;
        is_there |= !isnan(value_of(sample, counter));
        was_counting |= counter && samples_seconds(&runs->sums.samples, counter) > 0;
    }
    is_there |= !isnan(value_of(sample, runs->coverage)) || !isnan(value_of(sample, runs->end));
    /* Archives can overlap, as a day's merged one does with its parts. */
    if (!has_counters || (run && sample->time <= run->sampled.end))
        return;
    if (!is_there) {
        if (run && was_counting)
            run->was_missing = true;
        return;
    }
    if (!run || !continues(sample, run)) {
        settle_earlier_runs(sample, run);
        run = add_run(sample);
    }
    update(sample, run);
    if (run->name)
        return;
    run->name = name_of(runs, run->path);
    if (run->name)
        name_earlier_runs(runs, run);
}

static void end_sampling(struct runs *runs)
{
    struct samples *samples = &runs->sums.samples;
    struct pool scratch = {0};

    samples_find_pause(samples);
    list_each (path, runs->paths) {
        const text_list earlier =
            text_split(&scratch, table_get_text(&runs->earlier_by_path, *path) ?: "", ";");

        take_path_sample(&(struct path_sample){runs, *path, samples_slot(samples, *path),
                                               samples->sampling_time,
                                               samples_have(&runs->sums.samples, runs->start),
                                               earlier, earlier.count ? *list_last(&earlier) : ""});
    }
    pool_free(&scratch);
    runs->earlier_by_path = (struct table){0};
    samples_end_sampling(samples);
}

/* period_samples.c keeps only numbers for each instance. */
static void take_earlier_runs(struct runs *runs, const pmValueSet *set)
{
    struct pool *pool = &runs->sums.samples.pool;

    if (set->numval <= 0 || set->valfmt == PM_VAL_INSITU)
        return;
    list_each (path, runs->paths) {
        int id = pmLookupInDom(runs->earlier->desc.indom, *path);

        for (const pmValue *value = set->vlist; value - set->vlist < set->numval; value++)
            if (value->inst == id)
                table_put_text(pool, &runs->earlier_by_path, *path,
                               pool_copy(pool, value->value.pval->vbuf));
    }
}

void runs_take(struct runs *runs, const pmResult *record)
{
    if (samples_would_end(&runs->sums.samples, record))
        end_sampling(runs);
    samples_take(&runs->sums.samples, record);
    for (int i = 0; runs->earlier && i < record->numpmid; i++)
        if (result_set(record, i)->pmid == runs->earlier->desc.pmid)
            take_earlier_runs(runs, result_set(record, i));
}

void runs_end_source(struct runs *runs)
{
    end_sampling(runs);
}
