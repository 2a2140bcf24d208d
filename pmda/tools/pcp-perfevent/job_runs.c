/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/job_runs.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "event/program.h"
#include "event/steps.h"
#include "metrics/builtin.h"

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
struct sighting {
    struct runs *runs;
    const char *path;
    uint32_t slot;
    int64_t time;
    bool has_status;
    text_list earlier_runs; /* as in perfevent.status.cgroup.earlier_runs */
    const char *earlier;    /* the one of those that the totals are taken from, or empty */
};

static bool is_sampled(const struct runs *runs, const struct logged *metric)
{
    return metric && metric->sampling == runs->sums.samples.sampling;
}

/* NULL for a formula, and for a counter that this sampling lacks. */
static const struct logged *sampled_counter(const struct runs *runs, size_t index)
{
    const struct summed_metric *metric = runs->sums.metrics.at[index];

    return metric->is_counter && is_sampled(runs, metric->own) ? metric->own : NULL;
}

/* A counter's total, and not its increase. NAN if this sampling has none. */
static double value_of(const struct sighting *sighting, const struct logged *metric)
{
    const struct logged_value *value;

    if (!is_sampled(sighting->runs, metric) || sighting->slot >= metric->values.count)
        return NAN;
    value = &metric->values.at[sighting->slot];
    if (value->sampling != metric->sampling)
        return NAN;
    return metric->desc.type == PM_TYPE_64 ? (double)value->raw.ll : value->raw.d;
}

static double find_number(const struct sighting *sighting, const char *key, size_t length,
                          double otherwise)
{
    for (const char *word = sighting->earlier; *word; word += strcspn(word, " ")) {
        word += strspn(word, " ");
        if (strncmp(word, key, length) == 0 && word[length] == '=')
            return strtod(word + length + 1, NULL);
    }
    return otherwise;
}

static double earlier_number(const struct sighting *sighting, const char *key, double otherwise)
{
    return find_number(sighting, key, strlen(key), otherwise);
}

/* A counter that the agent does not list had no value then, so no run's share of it is known. */
static double earlier_total(const struct sighting *sighting, size_t index)
{
    const struct summed_metric *counter = sighting->runs->sums.metrics.at[index];
    const char *name = counter->name + strlen(ROOT ".");
    size_t length = strlen(name) - (text_ends(name, ".value") ? strlen(".value") : 0);
    double total = *sighting->earlier ? find_number(sighting, name, length, NAN) : 0;

    return counter->own->desc.type == PM_TYPE_64 ? floor(total) : total;
}

static struct run_value *value_at(struct runs *runs, struct run *run, size_t index)
{
    while (run->values.count <= index)
        list_add(runs->sums.pool, &run->values, {.value = NAN});
    return &run->values.at[index];
}

static const struct run_value *input_of(struct runs *runs, struct run *run, const char *name)
{
    static const struct run_value none = {.value = NAN};
    const struct summed_metric *counter = table_get_text(&runs->sums.by_name, name);

    for (size_t i = 0; i < run->values.count; i++)
        if (runs->sums.metrics.at[i] == counter)
            return &run->values.at[i];
    return &none;
}

static struct run_value evaluate(struct runs *runs, struct run *run, const struct period_part *part)
{
    const struct program *program = &part->program;
    double *counts =
        memory_checked(calloc(program->inputs.count + program->steps.count, sizeof(double)));
    struct run_value result = {.time = input_of(runs, run, program->inputs.at[0]->name)->time};
    double end = isnan(run->end) ? (double)result.time / SECOND : run->end;
    struct program_terms terms = {counts, .seconds = NAN, .cpu_seconds = NAN};

    for (size_t i = 0; i < program->inputs.count; i++) {
        const struct run_value *input = input_of(runs, run, program->inputs.at[i]->name);

        counts[i] = input->time == result.time ? input->value : NAN;
        result.is_estimate |= input->is_estimate;
    }
    /* A part of the work over the whole of the time would be no rate. */
    if (run->coverage == 1)
        terms.seconds = end - run->start;
    if (run->coverage == 1 && run->cpu_time.time == result.time)
        terms.cpu_seconds = run->cpu_time.value / SECOND;
    result.value = part->scale * program_run(program, &terms, counts + program->inputs.count);
    free(counts);
    return result;
}

/* NULL if the totals cannot give it. The sums leave a cgroup's #cpu_time to us. */
static const struct period_part *formula_of(const struct runs *runs,
                                            const struct summed_metric *metric)
{
    const struct period_part *part = metric->formula.parts.at;

    if (metric->is_counter || metric->formula.parts.count != 1)
        return NULL;
    if (metric->parts.count || (runs->cpu_time && program_has_step(&part->program, EXPR_CPU_TIME)))
        return part;
    return NULL;
}

/* Now and not at the end, since a later archive may have other formulas under the same names. */
static void evaluate_formulas(struct runs *runs, struct run *run)
{
    for (size_t i = 0; i < runs->sums.metrics.count; i++) {
        const struct period_part *formula = formula_of(runs, runs->sums.metrics.at[i]);
        struct run_value result;

        if (!formula)
            continue;
        result = evaluate(runs, run, formula);
        *value_at(runs, run, i) = result;
    }
}

static struct run *add_run(const struct sighting *sighting)
{
    struct pool *pool = sighting->runs->sums.pool;
    struct run *run = pool_new(pool, struct run);

    *run = (struct run){
        sighting->path, NULL, NAN, NAN, NAN, .sampled = {sighting->time, sighting->time}};
    list_add(pool, &sighting->runs->all, run);
    table_put_text(pool, &sighting->runs->latest, run->path, run);
    return run;
}

static bool has_fallen(const struct sighting *sighting, const struct run *run)
{
    for (size_t i = 0; i < run->values.count; i++)
        if (value_of(sighting, sampled_counter(sighting->runs, i)) - run->values.at[i].earlier <
            run->values.at[i].value)
            return true;
    return false;
}

static bool continues(const struct sighting *sighting, const struct run *run)
{
    const struct runs *runs = sighting->runs;
    double start = value_of(sighting, runs->start);

    if (!sighting->has_status || !run->has_status)
        return !run->was_missing && !has_fallen(sighting, run) &&
               !(start > (double)run->sampled.end / SECOND);
    if (earlier_number(sighting, "runs", 0) != run->earlier_runs)
        return false;
    /* After a crash the agent goes on from totals that may be a little lower. */
    if (!isnan(start) || !isnan(run->start))
        return start == run->start;
    if (!isnan(run->end))
        return value_of(sighting, runs->end) == run->end;
    return !has_fallen(sighting, run);
}

static struct sighting at_end_of(const struct sighting *sighting, const char *earlier_run)
{
    struct sighting then = *sighting;

    then.earlier = earlier_run;
    return then;
}

/* Whether the agent's counters of this sighting went on from those of the run. */
static bool follows(const struct sighting *sighting, const struct run *run, unsigned earlier_runs)
{
    if (!run || earlier_runs <= run->earlier_runs)
        return false;
    /* This holds even if a crash has left the totals a little lower. */
    list_each (earlier, &sighting->earlier_runs) {
        const struct sighting then = at_end_of(sighting, *earlier);

        if (earlier_number(&then, "runs", 0) == run->earlier_runs + 1 &&
            earlier_number(&then, "start_time", NAN) == run->start)
            return true;
    }
    if (run->was_missing)
        return false;
    for (size_t i = 0; i < run->values.count; i++)
        if (sampled_counter(sighting->runs, i) &&
            earlier_total(sighting, i) - run->values.at[i].earlier < run->values.at[i].value)
            return false;
    return true;
}

/* Gives a run all that lies between its own earlier totals and those of this sighting. */
static void complete(const struct sighting *sighting, struct run *run)
{
    struct runs *runs = sighting->runs;

    for (size_t i = 0; i < runs->sums.metrics.count; i++) {
        if (sampled_counter(runs, i)) {
            struct run_value *value = value_at(runs, run, i);

            value->value = earlier_total(sighting, i) - value->earlier;
            value->time = sighting->time;
        }
    }
    run->cpu_time.value = earlier_number(sighting, "cpu_time", NAN) - run->cpu_time.earlier;
    run->cpu_time.time = sighting->time;
    run->earlier_runs = (unsigned)earlier_number(sighting, "runs", 1) - 1;
    run->sampled.end = sighting->time;
    run->end = earlier_number(sighting, "end_time", NAN);
    run->coverage = run->merged ? NAN : earlier_number(sighting, "coverage", NAN);
    run->has_status = true;
    evaluate_formulas(runs, run);
}

/* Returns the run that ends with the sighting's earlier totals. `last` is the one before, or NULL.
 */
static struct run *settle_run(const struct sighting *sighting, struct run *last)
{
    unsigned number = (unsigned)earlier_number(sighting, "runs", 0);
    unsigned unseen = last ? number - last->earlier_runs - 1 : number;
    struct run *run = last;

    /* Where the last one's end was not sampled, its rest cannot be told from the unseen ones. */
    if (last && (!unseen || isnan(last->end))) {
        run->merged = unseen ? unseen + 1 : 0;
    } else {
        run = add_run(sighting);
        run->merged = unseen > 1 ? unseen : 0;
        run->start = run->merged ? NAN : earlier_number(sighting, "start_time", NAN);
        for (size_t i = 0; last && i < last->values.count; i++)
            value_at(sighting->runs, run, i)->earlier =
                last->values.at[i].earlier + last->values.at[i].value;
        if (last)
            run->cpu_time.earlier = last->cpu_time.earlier + last->cpu_time.value;
    }
    complete(sighting, run);
    return run;
}

/* The runs before this sighting's may have ended, or come and gone, since the last sample. */
static void settle_earlier_runs(const struct sighting *sighting, struct run *last)
{
    if (!follows(sighting, last, (unsigned)earlier_number(sighting, "runs", 0)))
        last = NULL;
    list_each (earlier, &sighting->earlier_runs) {
        const struct sighting then = at_end_of(sighting, *earlier);

        if (earlier_number(&then, "runs", 0) > (last ? last->earlier_runs : 0))
            last = settle_run(&then, last);
    }
}

static void update(const struct sighting *sighting, struct run *run)
{
    struct runs *runs = sighting->runs;

    for (size_t i = 0; i < runs->sums.metrics.count; i++) {
        const struct logged *counter = sampled_counter(runs, i);
        struct run_value *value = value_at(runs, run, i);
        double total = value_of(sighting, counter);

        /* The counters of other sections have no value for this cgroup. */
        if (isnan(total))
            continue;
        if (sighting->has_status)
            value->earlier = earlier_total(sighting, i);
        else if (total - value->earlier != value->value)
            run->coverage = NAN;
        value->value = total - value->earlier;
        value->time = sighting->time;
        value->is_estimate |= value_of(sighting, runs->duty_cycles.at[i]) < 1;
    }
    if (sighting->has_status) {
        run->start = value_of(sighting, runs->start);
        run->end = value_of(sighting, runs->end);
        run->coverage = *sighting->earlier ? earlier_number(sighting, "coverage_since", NAN)
                                           : value_of(sighting, runs->coverage);
        run->earlier_runs = (unsigned)earlier_number(sighting, "runs", 0);
        run->cpu_time.earlier = *sighting->earlier ? earlier_number(sighting, "cpu_time", NAN) : 0;
        run->cpu_time.value = value_of(sighting, runs->cpu_time) - run->cpu_time.earlier;
        run->cpu_time.time = sighting->time;
        run->has_status = true;
    }
    run->sampled.end = sighting->time;
    run->was_missing = false;
    evaluate_formulas(runs, run);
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

static void take_sighting(const struct sighting *sighting)
{
    struct runs *runs = sighting->runs;
    struct run *run = table_get_text(&runs->latest, sighting->path);
    bool has_counters = false, is_there = false, was_counting = false;

    for (size_t i = 0; i < runs->sums.metrics.count; i++) {
        const struct logged *counter = sampled_counter(runs, i);

        has_counters |= counter != NULL;
        is_there |= !isnan(value_of(sighting, counter));
        was_counting |= counter && samples_seconds(&runs->sums.samples, counter) > 0;
    }
    is_there |= !isnan(value_of(sighting, runs->coverage)) || !isnan(value_of(sighting, runs->end));
    /* Archives can overlap, as a day's merged one does with its parts. */
    if (!has_counters || (run && sighting->time <= run->sampled.end))
        return;
    if (!is_there) {
        if (run && was_counting)
            run->was_missing = true;
        return;
    }
    if (!run || !continues(sighting, run)) {
        settle_earlier_runs(sighting, run);
        run = add_run(sighting);
    }
    update(sighting, run);
    if (!run->name && (run->name = name_of(runs, run->path)))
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

        take_sighting(&(struct sighting){runs, *path, samples_slot(samples, *path),
                                         samples->sampling_time, is_sampled(runs, runs->start),
                                         earlier, earlier.count ? *list_last(&earlier) : ""});
    }
    pool_free(&scratch);
    runs->earlier_by_path = (struct table){0};
    samples->sampling++;
    samples->sampling_time = 0;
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
