/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/history_inputs.h"

#include <fnmatch.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/cpu_time.h"
#include "tools/pcp-perfevent/period_sums.h"
#include "tools/pcp-perfevent/row_interval.h"

#define MACHINE HISTORY_KINDS
#define BUNDLE ROOT ".bundle."
/* As stock's and our static sections name them. */
#define INSTRUCTIONS                                                                               \
    ROOT ".hwcounters.@(INSTRUCTION?(S)_RETIRED|RETIRED_INSTRUCTIONS|PM_RUN_INST_CMPL|"            \
         "?(perf__)instructions).value"
#define CYCLES                                                                                     \
    ROOT ".hwcounters.@(UNHALTED_CORE_CYCLES|CPU_CLK_UNHALTED|PM_RUN_CYC|"                         \
         "?(perf__)?(cpu_)cycles).value"
/* clang-format off */
#define TOPDOWN(measure, name) \
    {MACHINE, measure, 100, {ROOT ".ratio.topdown.total." name}}, \
    {MACHINE, measure, 100, {ROOT ".metric.total.?(tma_)" name}}
#define OF_ROWS(kind, word) \
    {kind, ROW_BUSY, 1e-9, {ROOT "." word ".?(perf__|software.)@(cpu|task)_clock.value"}}, \
    {kind, ROW_CYCLES, 1, {ROOT "." word ".?(ipc.|cpu_)cycles.value"}}, \
    {kind, ROW_INSTRUCTIONS, 1, {ROOT "." word ".?(ipc.|cache.)instructions.value"}}, \
    {kind, ROW_LLC_MISSES, 1, {ROOT "." word ".cache.llc_misses.value"}}
/* clang-format on */

enum {
    ADDENDS = 4,
    NEEDED_ADDENDS = 2 /* the others are added if they were logged */
};

/* Of those for one track, an archive gets the first that it has. */
static const struct input {
    enum history_kind kind;
    int measure;
    double factor;                 /* for a counter's increase a second, or a formula's value */
    const char *patterns[ADDENDS]; /* of the metrics that are added up */
} inputs[] = {
    {MACHINE, MEASURE_BUSY, 1e-3, {BUSY_TIME_METRICS("all")}},
    {MACHINE, INPUT_BUSY_SHARE, 1, {ROOT ".ratio.frequency.total.busy"}},
    {MACHINE, INPUT_STOLEN_CPUS, 1e-3, {STEAL_TIME_METRIC}},
    {MACHINE, MEASURE_INSTRUCTIONS, 1, {BUNDLE "ipc.total.instructions"}},
    {MACHINE, MEASURE_INSTRUCTIONS, 1, {INSTRUCTIONS}},
    {MACHINE, MEASURE_CYCLES, 1, {BUNDLE "ipc.total.cycles"}},
    {MACHINE, MEASURE_CYCLES, 1, {CYCLES}},
    {MACHINE, MEASURE_GHZ, 1, {ROOT ".ratio.frequency.total.ghz"}},
    {MACHINE, MEASURE_LLC_MPKI, 1, {ROOT ".ratio.cache.total.llc_mpki"}},
    TOPDOWN(MEASURE_RETIRING, "retiring"),
    TOPDOWN(MEASURE_BAD_SPECULATION, "bad_speculation"),
    TOPDOWN(MEASURE_FRONTEND_BOUND, "frontend_bound"),
    TOPDOWN(MEASURE_BACKEND_BOUND, "backend_bound"),
    TOPDOWN(MEASURE_MEMORY_BOUND, "memory_bound"),
    {MACHINE, MEASURE_MEMORY, 1e-9, {BUNDLE "memory.total.traffic"}},
    {MACHINE, MEASURE_MEMORY, 1e-9, {BUNDLE "memory.total.read", BUNDLE "memory.total.write"}},
    {MACHINE, MEASURE_POWER, 1, {BUNDLE "power.total.package"}},
    {MACHINE, MEASURE_CONTEXT_SWITCHES, 1, {BUNDLE "os.total.context_switches"}},
    {MACHINE, MEASURE_PAGE_FAULTS, 1, {BUNDLE "os.total.page_faults"}},
    {MACHINE, MEASURE_MAJOR_FAULTS, 1, {BUNDLE "os.total.major_faults"}},

    {HISTORY_CPUS, ROW_BUSY, 1e-3, {BUSY_TIME_METRICS("percpu")}},
    {HISTORY_CPUS, ROW_BUSY, 1, {ROOT ".ratio.frequency.busy"}},
    {HISTORY_CPUS, ROW_INSTRUCTIONS, 1, {BUNDLE "ipc.instructions"}},
    {HISTORY_CPUS, ROW_INSTRUCTIONS, 1, {INSTRUCTIONS}},
    {HISTORY_CPUS, ROW_CYCLES, 1, {BUNDLE "ipc.cycles"}},
    {HISTORY_CPUS, ROW_CYCLES, 1, {CYCLES}},
    {HISTORY_CHIPS, ROW_MEMORY, 1e-9, {BUNDLE "memory.traffic"}},
    {HISTORY_CHIPS, ROW_MEMORY, 1e-9, {BUNDLE "memory.read", BUNDLE "memory.write"}},
    {HISTORY_CHIPS, ROW_POWER, 1, {BUNDLE "power.package"}},
    OF_ROWS(HISTORY_CGROUPS, "cgroup"),
    OF_ROWS(HISTORY_PROCESSES, "process"),
};

/* An input that the current archive has. */
struct binding {
    const struct input *input;
    struct track *track;
    struct summed_metric *formula;
    const struct logged *addends[ADDENDS];
    size_t addend_count;
};

struct reader {
    struct recording *recording;
    struct binding bindings[COUNT_OF(inputs)];
    size_t binding_count;
    const struct logged *ncpu, *nodes, *named; /* may be NULL */
    int64_t earlier_sampling;
};

/* The machine's formulas are worked out from their counters where those were logged. */
static bool is_formula(const struct input *input)
{
    return input->kind == MACHINE && (text_after(input->patterns[0], ROOT ".ratio.") ||
                                      text_after(input->patterns[0], ROOT ".metric."));
}

static bool is_wanted(void *state, const char *metric)
{
    (void)state;
    for (const struct input *input = inputs; input < inputs + COUNT_OF(inputs); input++)
        if (is_formula(input) && fnmatch(input->patterns[0], metric, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static bool bind_formula(const struct sums *sums, struct binding *binding)
{
    list_each (metric, &sums->metrics)
        if (((*metric)->own || (*metric)->parts.count) &&
            fnmatch(binding->input->patterns[0], (*metric)->name, FNM_EXTMATCH) == 0)
            binding->formula = *metric;
    return binding->formula != NULL;
}

static bool bind_addends(struct samples *samples, const text_list *names, struct binding *binding)
{
    for (size_t i = 0; i < ADDENDS && binding->input->patterns[i]; i++) {
        const char *pattern = binding->input->patterns[i];
        const struct logged *addend = strchr(pattern, '(')
                                          ? samples_watch_first(samples, names, pattern)
                                          : samples_watch(samples, pattern);

        if (addend)
            binding->addends[binding->addend_count++] = addend;
        else if (i < NEEDED_ADDENDS)
            return false;
    }
    return true;
}

static const struct binding *binding_of(const struct reader *reader, const struct track *track)
{
    for (size_t i = 0; i < reader->binding_count; i++)
        if (reader->bindings[i].track == track)
            return &reader->bindings[i];
    return NULL;
}

static void begin_source(struct sums *sums)
{
    struct reader *reader = sums->state;
    struct recording *recording = reader->recording;
    text_list names = client_names(&sums->samples.pool, ROOT);

    recording->has_agent |= names.count > 0;
    reader->binding_count = 0;
    for (const struct input *input = inputs; input < inputs + COUNT_OF(inputs); input++) {
        struct binding binding = {
            input, .track = input->kind == MACHINE ? &recording->machine[input->measure]
                                                   : &recording->rows[input->kind][input->measure]};

        if (binding_of(reader, binding.track))
            continue;
        binding.track->absent_is_zero =
            input->kind == HISTORY_CGROUPS || input->kind == HISTORY_PROCESSES;
        if (is_formula(input) ? bind_formula(sums, &binding)
                              : bind_addends(&sums->samples, &names, &binding))
            reader->bindings[reader->binding_count++] = binding;
    }
    reader->ncpu = samples_watch(&sums->samples, "hinv.ncpu");
    reader->nodes = samples_watch(&sums->samples, "hinv.map.cpu_node");
    reader->named = samples_watch(&sums->samples, STATUS "cgroup.named");
}

static void record_formula(struct sums *sums, const struct binding *binding)
{
    struct period_value taken = sums_take(sums, binding->formula);
    int64_t end = sums->samples.sampling_time;
    /* A table's share is in percent already, and a bundle's is not. */
    double factor = strcmp(taken.unit, "%") == 0 ? 1 : binding->input->factor;

    if (taken.seconds <= 0 || taken.method == METHOD_UNCHECKED)
        return;
    if (track_begin_interval(sums->pool, binding->track,
                             (struct time_span){end - (int64_t)(taken.seconds * SECOND), end}))
        track_put(sums->pool, binding->track, 0, factor * taken.value);
}

static double sum_at_slot(const struct binding *binding, uint32_t slot)
{
    double sum = 0;

    /* CPU time goes on while hardware events are paused or shed, so it is still of use then. */
    if (binding->addends[0]->values.at[slot].is_partial && binding->input->measure != ROW_BUSY)
        return NAN;
    for (size_t i = 0; i < binding->addend_count; i++)
        sum += logged_number(binding->addends[i], slot);
    return sum;
}

/* A cgroup that first appears with an earlier start, or with none, had run uncounted. */
static bool ran_uncounted(const struct samples *samples, const struct track *track,
                          const struct logged *counter, uint32_t slot)
{
    const struct logged *start = counter->start_time;

    if ((slot < track->rows.count && track->rows.at[slot].was_seen) || track->intervals.count < 2 ||
        !counter->is_of_cgroups || !samples_have(samples, start))
        return false;
    return !row_began_since(logged_number(start, slot), list_last(&track->intervals)[-1].start);
}

static void record_rows(struct sums *sums, const struct binding *binding, double factor)
{
    list_each (slot, &binding->addends[0]->slots) {
        if (ran_uncounted(&sums->samples, binding->track, binding->addends[0], *slot))
            track_put_unknown(sums->pool, binding->track, *slot, 0);
        track_put(sums->pool, binding->track, *slot, factor * sum_at_slot(binding, *slot));
    }
}

static void record_addends(struct sums *sums, const struct binding *binding)
{
    const struct logged *first = binding->addends[0];
    double seconds = samples_seconds(&sums->samples, first), factor = binding->input->factor;
    double sum = 0;

    if (samples_have(&sums->samples, first))
        list_each (slot, &first->dropped)
            track_put_unknown(sums->pool, binding->track, *slot, binding->track->intervals.count);
    if (seconds <= 0 || !first->slots.count)
        return;
    for (size_t i = 0; i < binding->addend_count; i++) {
        if (binding->addends[i]->sampling != first->sampling ||
            binding->addends[i]->earlier_sampling != first->earlier_sampling)
            return;
        sum += binding->addends[i]->sum;
    }
    if (!track_begin_interval(sums->pool, binding->track,
                              (struct time_span){first->earlier_time, first->time}))
        return;
    if (first->desc.sem == PM_SEM_COUNTER)
        factor /= seconds;
    if (binding->input->kind == MACHINE)
        track_put(sums->pool, binding->track, 0, factor * sum);
    else
        record_rows(sums, binding, factor);
}

static bool has_values(const struct samples *samples, const struct logged *metric)
{
    return samples_have(samples, metric) && metric->slots.count;
}

/* An instance of perfevent.status.cgroup.named is its cgroup's id, a space, and the name. */
static void record_names(struct sums *sums, const struct reader *reader)
{
    pmDesc of_cgroups = {.indom = PM_INDOM_NULL};

    list_each (slot, &reader->named->slots) {
        const char *instance = sums->samples.names.at[*slot], *name;
        char *path;

        if (!reader->named->values.at[*slot].is_new || !(name = text_after_space(instance)))
            continue;
        if (of_cgroups.indom == PM_INDOM_NULL &&
            !client_describe(STATUS "cgroup.coverage", &of_cgroups))
            return;
        if (pmNameInDom(of_cgroups.indom, (int)strtol(instance, NULL, 10), &path) < 0)
            continue;
        table_put_copy(sums->pool, &reader->recording->known_names, path, strlen(path),
                       (void *)name);
        free(path);
    }
}

static bool is_multiplexed(double duty_cycle)
{
    return duty_cycle > 0 && duty_cycle < 1;
}

static void record_online_cpus(struct sums *sums, struct recording *recording)
{
    const struct logged *online = sums->online;
    struct track *track = &recording->machine[MEASURE_CPUS];
    struct pool scratch = {0};
    struct idset cpus;

    if (samples_have(&sums->samples, online) && idset_parse(&scratch, online->text, &cpus) &&
        cpus.ranges.count) {
        recording->cpus = fmax(recording->cpus, (double)idset_size(&cpus));
        if (samples_seconds(&sums->samples, online) > 0 &&
            track_begin_interval(sums->pool, track,
                                 (struct time_span){online->earlier_time, online->time}))
            track_put(sums->pool, track, 0, (double)idset_size(&cpus));
    }
    pool_free(&scratch);
}

static void record_facts(struct sums *sums, const struct reader *reader)
{
    const struct samples *samples = &sums->samples;
    struct recording *recording = reader->recording;
    const struct binding *cycles = binding_of(reader, &recording->machine[MEASURE_CYCLES]);
    const struct binding *instructions =
        binding_of(reader, &recording->machine[MEASURE_INSTRUCTIONS]);

    if (has_values(samples, reader->ncpu))
        recording->cpus =
            fmax(recording->cpus, reader->ncpu->values.at[reader->ncpu->slots.at[0]].number);
    if (has_values(samples, reader->nodes))
        list_each (slot, &reader->nodes->slots)
            table_put_text(
                sums->pool, &recording->nodes, samples->names.at[*slot],
                pool_printf(sums->pool, "node%.0f", logged_number(reader->nodes, *slot)));
    if (has_values(samples, reader->named))
        record_names(sums, reader);
    if (has_values(samples, samples->active) &&
        logged_number(samples->active, samples->active->slots.at[0]) == 0)
        list_add(sums->pool, &recording->pauses, samples->sampling_time);
    if (has_values(samples, sums->duty_cycles))
        list_each (slot, &sums->duty_cycles->slots)
            recording->was_multiplexed |= is_multiplexed(logged_number(sums->duty_cycles, *slot));
    if (cycles && instructions && has_values(samples, cycles->addends[0]) &&
        has_values(samples, instructions->addends[0]))
        recording->ipc_is_unsound |=
            cycles->addends[0]->slots.count != instructions->addends[0]->slots.count;
}

static void end_sampling(struct sums *sums, bool was_paused)
{
    struct reader *reader = sums->state;

    if (was_paused)
        list_add(sums->pool, &reader->recording->pauses, sums->samples.sampling_time);
    for (size_t i = 0; i < reader->binding_count; i++) {
        const struct binding *binding = &reader->bindings[i];

        if (was_paused)
            track_void_since(binding->track, reader->earlier_sampling);
        if (binding->formula)
            record_formula(sums, binding);
        else
            record_addends(sums, binding);
    }
    record_online_cpus(sums, reader->recording);
    record_facts(sums, reader);
    if (has_values(&sums->samples, sums->samples.never_still))
        reader->earlier_sampling = sums->samples.sampling_time;
    reader->recording->instances = sums->samples.names;
}

void recording_read(struct invocation *invocation, int64_t margin, struct recording *recording)
{
    const struct period_observer observer = {margin, begin_source, end_sampling};
    struct period period =
        period_observe(invocation, is_wanted, &observer, &(struct reader){.recording = recording});

    recording->host = period.host;
    recording->span = period.span;
    recording->asked = period.asked;
}
