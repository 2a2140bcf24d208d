/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/period_sums.h"

#include <sys/param.h>

#include "common/text.h"
#include "event/program.h"

/* The places in a sum's arrays. The counts are in step with the program's inputs. */
enum {
    SECONDS,
    CPU_SECONDS,
    COUNTS
};

struct sum {
    const struct period_part *part; /* whose counts these are; NULL if there are none */
    double *totals;
    double *last; /* the interval that was added last, so that it can be taken out again */
    unsigned last_sampling;            /* at which that ended */
    double weighted, weighted_seconds; /* other values times their seconds, and those seconds */
    enum period_method method;
};

static struct sum *sum_at(struct sums *sums, struct summed_metric *metric, uint32_t slot)
{
    while (metric->sums.count <= slot)
        list_add(sums->pool, &metric->sums, NULL);
    if (!metric->sums.at[slot])
        metric->sums.at[slot] = pool_new(sums->pool, struct sum);
    return metric->sums.at[slot];
}

static double exact_value(const struct sum *sum)
{
    double *registers, value;

    if (!sum->part || sum->totals[SECONDS] <= 0)
        return NAN;
    registers = memory_checked(calloc(sum->part->program.steps.count, sizeof(double)));
    value =
        program_run(&sum->part->program,
                    &(struct program_terms){sum->totals + COUNTS, .seconds = sum->totals[SECONDS],
                                            .cpu_seconds = sum->totals[CPU_SECONDS]},
                    registers);
    free(registers);
    return value * sum->part->scale;
}

static void add_to_mean(struct sum *sum, double value, double seconds, enum period_method method)
{
    if (!isfinite(value) || seconds <= 0)
        return;
    sum->weighted += value * seconds;
    sum->weighted_seconds += seconds;
    sum->method = MAX(sum->method, method);
}

/* Counts cannot be added to another formula's or to samples, but their values can be averaged. */
static void move_to_mean(struct sum *sum)
{
    if (sum->part)
        add_to_mean(sum, exact_value(sum), sum->totals[SECONDS], METHOD_MEAN);
    sum->part = NULL;
}

static bool are_equal(const struct period_part *a, const struct period_part *b)
{
    const struct program *left = &a->program, *right = &b->program;

    if (a->scale != b->scale || left->steps.count != right->steps.count ||
        left->result != right->result || left->inputs.count != right->inputs.count)
        return false;
    for (size_t i = 0; i < left->inputs.count; i++)
        if (strcmp(left->inputs.at[i]->name, right->inputs.at[i]->name) != 0)
            return false;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a step has no padding */
    return memcmp(left->steps.at, right->steps.at, left->steps.count * sizeof(struct step)) == 0;
}

static struct sum *sum_for(struct sums *sums, struct summed_metric *metric,
                           const struct period_part *part, uint32_t slot)
{
    struct sum *sum = sum_at(sums, metric, slot);
    size_t size = COUNTS + part->program.inputs.count;

    if (sum->part != part && !(sum->part && are_equal(sum->part, part))) {
        move_to_mean(sum);
        sum->totals = pool_alloc(sums->pool, 2 * size, sizeof(double));
        sum->last = sum->totals + size;
    }
    sum->part = part;
    return sum;
}

/* NAN if a CPU was counted at only one end of the interval, or none at all. */
static double sum_over_cpus(const struct logged *counter, const slot_list *cpus)
{
    double total = 0;
    bool has_count = false;

    if (cpus->count == 1)
        return counter->sum;
    for (const uint32_t *slot = cpus->at + 1; slot < cpus->at + cpus->count; slot++) {
        if (*slot < counter->values.count &&
            counter->values.at[*slot].sampling >= counter->earlier_sampling) {
            total += logged_number(counter, *slot);
            has_count = true;
        }
    }
    return has_count ? total : NAN;
}

/* How many CPUs the counters of an instance or total cover; NAN if that is not known. */
static double cpus_of(const struct samples *samples, const struct bound_part *part, uint32_t slot)
{
    const struct logged *by_cpu = part->by_cpu[0];

    if (by_cpu && isnan(by_cpu->sum))
        return NAN;
    if (!text_after(samples->names.at[by_cpu ? by_cpu->slots.at[0] : slot], "cpu"))
        return NAN;
    return by_cpu ? (double)by_cpu->slots.count : 1;
}

/* `cpus` is NULL if the counters have the instance themselves. */
static void add_counts(struct sums *sums, struct summed_metric *metric,
                       const struct bound_part *part, uint32_t slot, const slot_list *cpus,
                       double seconds)
{
    struct sum *sum = sum_for(sums, metric, part->source, slot);
    size_t size = COUNTS + part->source->program.inputs.count;

    if (!cpus && part->counters[0]->values.at[slot].is_partial)
        sum->method = MAX(sum->method, METHOD_PARTIAL);
    sum->last_sampling = 0;
    sum->last[SECONDS] = seconds;
    if (part->needs_cpus)
        sum->last[CPU_SECONDS] = seconds * cpus_of(&sums->samples, part, slot);
    for (size_t i = COUNTS; i < size; i++) {
        const struct logged *counter = part->counters[i - COUNTS];

        sum->last[i] = cpus ? sum_over_cpus(counter, cpus) : logged_number(counter, slot);
    }
    for (size_t i = 0; i < size; i++)
        if (isnan(sum->last[i]))
            return;
    for (size_t i = 0; i < size; i++)
        sum->totals[i] += sum->last[i];
    sum->last_sampling = sums->samples.sampling;
    if (sums->duty_cycles && logged_number(sums->duty_cycles, metric->event_slot) < 1)
        sum->method = MAX(sum->method, METHOD_ESTIMATE);
}

/* Archives can overlap, as a day's merged one does with its parts, and no time may count twice. */
static double new_seconds(const struct sums *sums, struct summed_metric *metric,
                          const struct logged *source)
{
    double seconds =
        source->earlier_time < metric->new_from ? 0 : samples_seconds(&sums->samples, source);

    if (seconds > 0)
        metric->summed_until = MAX(metric->summed_until, source->time);
    return seconds;
}

static void add_part(struct sums *sums, struct summed_metric *metric, const struct bound_part *part)
{
    const struct logged *first = part->counters[0];
    double seconds = new_seconds(sums, metric, first);

    if (seconds <= 0)
        return;
    for (size_t i = 1; i < part->source->program.inputs.count; i++) {
        if (part->counters[i]->sampling != first->sampling ||
            part->counters[i]->earlier_sampling != first->earlier_sampling)
            return;
        /* Totals over different CPUs, as where one core type lacks an event, have no ratio. */
        if (part->by_cpu[0] && part->by_cpu[i] &&
            part->by_cpu[i]->slots.count != part->by_cpu[0]->slots.count)
            return;
    }
    if (metric->is_counter) {
        metric->last_seconds = seconds;
        metric->seconds += seconds;
    }
    /* Only the agent knows whether a CPU without a count was offline or was not being counted. */
    for (size_t i = 0; i < part->source->instances.count; i++)
        if (!isnan(logged_number(metric->duty, part->cpus[i].at[0])))
            add_counts(sums, metric, part, part->cpus[i].at[0], &part->cpus[i], seconds);
    if (!part->source->instances.count)
        list_each (slot, &first->slots)
            add_counts(sums, metric, part, *slot, NULL, seconds);
}

/* pmlogger keeps the first help text, which a reload or hotplug may have outdated since. */
static bool program_holds(const struct sums *sums, const struct summed_metric *metric)
{
    const struct period_formula *formula = &metric->formula;
    double checksum = formula->event && sums->checksums
                          ? logged_number(sums->checksums, metric->event_slot)
                          : NAN;

    if (formula->online &&
        !(sums->online && sums->online->text && strcmp(sums->online->text, formula->online) == 0))
        return false;
    return metric->parts.count && (isnan(checksum) || checksum == formula->checksum);
}

static void take_back(struct summed_metric *metric, unsigned sampling)
{
    metric->seconds -= metric->last_seconds;
    metric->last_seconds = 0;
    list_each (each, &metric->sums) {
        struct sum *sum = *each;

        if (!sum || !sum->part || !sampling || sum->last_sampling != sampling)
            continue;
        for (size_t i = 0; i < COUNTS + sum->part->program.inputs.count; i++)
            sum->totals[i] -= sum->last[i];
        sum->last_sampling = 0;
    }
}

void sums_add_sampling(struct sums *sums)
{
    struct samples *samples = &sums->samples;
    bool began_earlier = samples_find_pause(samples);

    samples_settle_rows(samples);
    list_each (each, &sums->metrics) {
        struct summed_metric *metric = *each;
        const struct logged *own = metric->own;

        if (began_earlier && metric->parts.count)
            take_back(metric, metric->parts.at[0].counters[0]->earlier_sampling);
        if (samples_have(samples, own))
            metric->last_seconds = 0;
        if (program_holds(sums, metric))
            list_each (part, &metric->parts)
                add_part(sums, metric, part);
        else if (samples_have(samples, own))
            list_each (slot, &own->slots)
                add_to_mean(sum_at(sums, metric, *slot), logged_number(own, *slot),
                            new_seconds(sums, metric, own), metric->method_of_samples);
        metric->is_listed |= own || metric->parts.count;
    }
    if (sums->observer)
        sums->observer->end_sampling(sums, began_earlier);
    samples_end_sampling(samples);
}

static struct period_value value_of(const struct summed_metric *metric, struct sum *sum,
                                    const char *instance)
{
    struct period_value value = {metric->name, instance,
                                 metric->unit, exact_value(sum),
                                 NAN,          .seconds = sum->part ? sum->totals[SECONDS] : 0};

    if (metric->is_counter && sum->part && value.seconds > 0 && sum->method != METHOD_PARTIAL)
        value.count = sum->totals[COUNTS];
    /* A short job may have done all of its work before its first sample. */
    if (sum->method == METHOD_PARTIAL && value.value == 0)
        value.value = NAN;
    if (sum->weighted_seconds > 0) {
        move_to_mean(sum);
        value.value = sum->weighted / sum->weighted_seconds;
        value.seconds = sum->weighted_seconds;
    }
    value.method = sum->method;
    value.id = (int)PM_IN_NULL;
    value.metric_seconds = metric->seconds;
    return value;
}

struct period_value sums_take(struct sums *sums, struct summed_metric *metric)
{
    struct sum *sum = sum_at(sums, metric, samples_slot(&sums->samples, ""));
    struct period_value value = value_of(metric, sum, "");

    if (sum->part)
        memset(sum->totals, 0, (COUNTS + sum->part->program.inputs.count) * sizeof(double));
    *sum = (struct sum){sum->part, sum->totals, .last = sum->last};
    return value;
}

/* False if the member has a mean, or another formula, since neither can be added to. */
static bool add_member(struct sums *sums, struct sum *whole, const struct sum *member)
{
    if (!member->part || member->weighted_seconds > 0 ||
        (whole->part && !are_equal(whole->part, member->part)))
        return false;
    if (!whole->part)
        whole->totals =
            pool_alloc(sums->pool, COUNTS + member->part->program.inputs.count, sizeof(double));
    whole->part = member->part;
    whole->method = MAX(whole->method, member->method);
    for (size_t i = 0; i < COUNTS + member->part->program.inputs.count; i++)
        whole->totals[i] += member->totals[i];
    return true;
}

static bool was_measured(const struct sum *sum)
{
    return sum && (sum->weighted_seconds > 0 || (sum->part && sum->totals[SECONDS] > 0));
}

/* It is the formula over the average member's counts, since its constants are those of one. */
static struct period_value value_of_group(struct sums *sums, const struct summed_metric *metric,
                                          const struct period_group *group)
{
    struct sum whole = {0};
    struct period_value value;
    size_t members = 0;
    bool adds_up = true;

    for (size_t slot = 0; slot < metric->sums.count; slot++) {
        if (!was_measured(metric->sums.at[slot]) ||
            !table_get_text(&group->members, sums->samples.names.at[slot]))
            continue;
        members++;
        adds_up &= add_member(sums, &whole, metric->sums.at[slot]);
    }
    if (!adds_up)
        whole = (struct sum){.method = METHOD_MEAN};
    for (size_t i = 0; whole.part && i < COUNTS + whole.part->program.inputs.count; i++)
        whole.totals[i] /= (double)members;
    value = value_of(metric, &whole, group->name);
    value.members = members;
    return value;
}

void sums_finish(struct sums *sums, struct period *period)
{
    list_each (each, &sums->metrics) {
        struct summed_metric *metric = *each;

        /* These come first, since value_of() changes a sum. */
        list_each (group, &sums->groups)
            list_add(sums->pool, &period->values, value_of_group(sums, metric, group));
        for (size_t slot = 0; slot < metric->sums.count; slot++) {
            if (!metric->sums.at[slot])
                continue;
            list_add(sums->pool, &period->values,
                     value_of(metric, metric->sums.at[slot], sums->samples.names.at[slot]));
            list_last(&period->values)->id = sums->samples.ids.at[slot];
        }
        if (metric->is_listed && !metric->sums.count)
            list_add(sums->pool, &period->values, value_of(metric, &(struct sum){0}, ""));
    }
    samples_free(&sums->samples);
}
