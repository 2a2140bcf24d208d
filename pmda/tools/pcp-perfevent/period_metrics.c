/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the counters and formulas of the current context, and the counters behind each formula. */
#include <fnmatch.h>
#include <inttypes.h>

#include "collector/program_text.h"
#include "common/text.h"
#include "event/steps.h"
#include "metrics/builtin.h"
#include "metrics/paths.h"
#include "tools/pcp-perfevent/period_sums.h"
#include "tools/pcp-perfevent/period_written.h"

#define FORMULAS ROOT ".?(by.*.|cgroup.|process.|task.)@(ratio|metric).*"
#define ABOUT_VALUES                                                                               \
    ROOT ".@(formula.@(threshold|dutycycle|interval).*|@(hwcounters|formula).*.dutycycle)"
/* What the releases without compiled formulas could serve wrongly. */
#define ONCE_WRONG "@(*.metric.*|*.cgroup.ratio.*.ghz)"
#define VARIANT "Counted as the bundle's variant "

bool period_is_formula(const char *metric)
{
    return fnmatch(FORMULAS, metric, FNM_EXTMATCH) == 0;
}

static struct summed_metric *metric_called(struct sums *sums, const char *name)
{
    struct summed_metric *metric = table_get_text(&sums->by_name, name);

    if (!metric) {
        metric = pool_new(sums->pool, struct summed_metric);
        *metric = (struct summed_metric){pool_copy(sums->pool, name), .unit = "", .text = ""};
        table_put_text(sums->pool, &sums->by_name, metric->name, metric);
        list_add(sums->pool, &sums->metrics, metric);
    }
    return metric;
}

/* So that a year of archives takes no more memory than one. */
static bool replace_text(struct sums *sums, const char **kept, const char *text)
{
    bool differs = strcmp(*kept, text) != 0;

    if (differs)
        *kept = pool_copy(sums->pool, text);
    return differs;
}

/* For a total, the name of the same metric by instance. Any other name stays as it is. */
static const char *without_total(struct pool *pool, const char *name)
{
    const char *word = strstr(name, ".total.");

    return word ? pool_printf(pool, "%.*s%s", (int)(word - name), name, word + strlen(".total"))
                : name;
}

/* What follows perfevent.cgroup., perfevent.process. or perfevent.task.; NULL for another name. */
static const char *below_rows(const char *name)
{
    const char *rest = text_after(name, ROOT ".cgroup.") ?: text_after(name, ROOT ".process.");

    return rest ?: text_after(name, ROOT ".task.");
}

/* False if a counter is missing. */
static bool bind_part(struct sums *sums, struct summed_metric *metric,
                      const struct period_part *source)
{
    struct samples *samples = &sums->samples;
    struct pool *pool = &samples->pool;
    size_t inputs = source->program.inputs.count;
    struct bound_part part = {source, pool_alloc(pool, inputs, sizeof(*part.counters)),
                              pool_alloc(pool, inputs, sizeof(*part.by_cpu)),
                              pool_alloc(pool, source->instances.count, sizeof(*part.cpus)),
                              program_has_step(&source->program, EXPR_CPU_TIME)};

    for (size_t i = 0; i < inputs; i++) {
        const char *name = source->program.inputs.at[i]->name;

        part.counters[i] = samples_watch(samples, name);
        if (!part.counters[i] || part.counters[i]->desc.sem != PM_SEM_COUNTER)
            return false;
        if (!metric->is_counter && strstr(name, ".total."))
            part.by_cpu[i] = samples_watch(samples, without_total(pool, name));
    }
    if (part.needs_cpus && (!text_after(metric->name, ROOT ".ratio.") ||
                            (part.counters[0]->desc.indom == PM_INDOM_NULL && !part.by_cpu[0])))
        return false;
    for (size_t i = 0; i < source->instances.count; i++) {
        list_add(pool, &part.cpus[i], samples_slot(samples, source->instances.at[i].name));
        idset_each (cpu, &source->instances.at[i].cpus)
            list_add(pool, &part.cpus[i],
                     samples_slot(samples, pool_printf(pool, "cpu%" PRIu64, cpu)));
    }
    list_add(pool, &metric->parts, part);
    return true;
}

/* perfevent.status.event has an instance for each output, and none for its sums. */
static const char *output_name(struct pool *pool, const char *metric)
{
    const char *rest = text_after(metric, ROOT ".") ?: metric;
    const char *after_unit = strchr(text_after(rest, "by.") ?: "", '.');
    char *name, *last;

    rest = after_unit ? after_unit + 1 : text_after(rest, "hwcounters.") ?: rest;
    name = pool_copy(pool, rest);
    last = strrchr(name, '.');
    if (last && strcmp(last, ".value") == 0)
        *last = '\0';
    return without_total(pool, name);
}

static void bind_parts(struct sums *sums, struct summed_metric *metric)
{
    metric->event_slot = samples_slot(
        &sums->samples, metric->formula.event ?: output_name(&sums->samples.pool, metric->name));
    list_each (part, &metric->formula.parts) {
        if (!bind_part(sums, metric, part)) {
            metric->parts.count = 0;
            return;
        }
    }
}

static void add_counter(struct sums *sums, const char *name, const pmDesc *desc, const char *help)
{
    struct summed_metric *metric = metric_called(sums, name);

    metric->is_counter = true;
    metric->unit = desc->units.dimSpace          ? "bytes/s"
                   : desc->units.dimTime         ? "ns/s"
                   : strstr(help, "\nIn joules") ? "W"
                                                 : "/s";
    if (!metric->formula.parts.count)
        metric->formula = period_formula_of_counter(sums->pool, metric->name);
    metric->own = samples_watch(&sums->samples, name);
    bind_parts(sums, metric);
}

void sums_add_counter(struct sums *sums, const char *name)
{
    pmDesc desc;

    if (client_describe(name, &desc) && desc.sem == PM_SEM_COUNTER)
        add_counter(sums, name, &desc, "");
}

/*
 * A formula that grows with the interval is per second if it is a table's, and the help does not
 * say whose it is. One by core or socket does not say which CPUs those have.
 */
static bool is_unambiguous(const struct summed_metric *metric)
{
    const struct period_part *part = metric->parts.at[0].source;
    pmInDom of_counters = metric->parts.at[0].counters[0]->desc.indom;
    struct steps steps = {0};
    bool ignores_interval;

    list_each (step, &part->program.steps)
        steps_add(&steps, *step);
    ignores_interval = steps_ignore_interval(&steps, part->program.result);
    pool_free(&steps.pool);
    return ignores_interval &&
           metric->own->desc.indom == (part->instances.count ? PM_INDOM_NULL : of_counters);
}

static void add_formula(struct sums *sums, const char *name, const pmDesc *desc, const char *help)
{
    struct summed_metric *metric = metric_called(sums, name);
    struct samples *samples = &sums->samples;
    const char *lines = text_after(strstr(help, PROGRAM_HEADING) ?: "", PROGRAM_HEADING);
    bool is_as_written = !lines && fnmatch(ONCE_WRONG, name, FNM_EXTMATCH) == 0;

    replace_text(sums, &metric->unit, client_label(&samples->pool, desc->pmid, "units") ?: "");
    metric->own = samples_watch(samples, name);
    metric->method_of_samples = is_as_written ? METHOD_UNCHECKED : METHOD_MEAN;
    if (is_as_written)
        lines = period_lines_of_written(&samples->pool, name);
    if (!lines)
        return;
    if (replace_text(sums, &metric->text, lines))
        metric->formula = period_formula_parse(sums->pool, lines);
    bind_parts(sums, metric);
    if (is_as_written && metric->parts.count && !is_unambiguous(metric))
        metric->parts.count = 0;
    if (!metric->parts.count)
        return;
    if (metric->parts.at[0].source->instances.count)
        metric->duty =
            samples_watch(samples, pool_printf(&samples->pool, ROOT ".formula.dutycycle%s",
                                               name + strlen(ROOT)))
                ?: metric->own;
}

static bool has_all_outputs(struct pool *pool, const struct bundle_counters *counters)
{
    pmDesc desc;

    list_each (output, &counters->variant->definitions)
        if (!client_describe(
                pool_printf(pool, "%s%s%s", counters->prefix, (*output)->name, counters->suffix),
                &desc))
            return false;
    return true;
}

/*
 * False if it cannot be told which formulas the ratios have. Of the variants that share a name, it
 * takes the first whose outputs were all logged, or else the last, which is the most general.
 */
static bool find_variant(struct pool *pool, struct bundle_counters *counters, const char *help)
{
    const char *name = text_after(strstr(help, VARIANT) ?: "", VARIANT) ?: "";
    bool variants_differ = false;

    list_each (variant, &counters->bundle->variants) {
        variants_differ |= (*variant)->ratios.list.count > 0;
        if (!text_after(text_after(name, (*variant)->name) ?: "", " does"))
            continue;
        counters->variant = *variant;
        if (has_all_outputs(pool, counters))
            break;
    }
    return counters->variant || !variants_differ;
}

static bool is_only_of_larger_cores(const struct bundle_definition *output)
{
    list_each (sum, &output->alternatives.sums)
        list_each (term, sum)
            if (!text_after(term->entry->text, "cpu_core/"))
                return false;
    return true;
}

/* The agent serves such a ratio only by CPU and by core type. */
static bool leaves_out_a_core_type(const struct bundle_counters *counters,
                                   const struct period_formula *formula)
{
    if (!counters->variant || !formula->parts.count)
        return false;
    list_each (output, &counters->variant->definitions) {
        list_each (input, &formula->parts.at[0].program.inputs) {
            const char *rest =
                text_after((*input)->name + strlen(counters->prefix), (*output)->name);

            if (rest && strcmp(rest, counters->suffix) == 0 && is_only_of_larger_cores(*output))
                return true;
        }
    }
    return false;
}

/* For the ratios that came without a program: those of an earlier release, or not logged at all. */
static void add_ratios(struct sums *sums, struct bundle_counters counters, const char *help,
                       const char *subtree)
{
    struct pool *scratch = &sums->samples.pool;
    bool covers_all_core_types = strstr(subtree, ".total.") || below_rows(subtree);

    if (!find_variant(scratch, &counters, help))
        return;
    list_each (ratio, &counters.bundle->ratios.list) {
        const char *name = pool_printf(scratch, "%s%s", subtree, (*ratio)->name);
        struct summed_metric *metric =
            sums->wants(sums->state, name) ? metric_called(sums, name) : NULL;

        if (!metric || metric->parts.count ||
            (metric->own && strstr(client_help(scratch, metric->own->desc.pmid), PROGRAM_HEADING)))
            continue;
        if (replace_text(sums, &metric->text,
                         pool_printf(scratch, "%s %s", counters.prefix,
                                     counters.variant ? counters.variant->name : "")))
            metric->formula = period_formula_of_ratio(sums->pool, &counters, (*ratio)->name);
        if (covers_all_core_types && leaves_out_a_core_type(&counters, &metric->formula))
            metric->own = NULL;
        else
            bind_parts(sums, metric);
        if (metric->parts.count)
            metric->unit = metric->formula.unit ?: "";
    }
}

/*
 * Takes [by.UNIT.]bundle.BUNDLE.[total.]OUTPUT, cgroup.cycles.value, and BUNDLE.OUTPUT.value by
 * cgroup or process.
 */
static void add_bundle_of(struct sums *sums, const char *counter, pmID pmid, struct table *done)
{
    struct pool *scratch = &sums->samples.pool;
    const char *of_rows = below_rows(counter);
    const char *word = strstr(counter, ".bundle.");
    const char *rest = of_rows ?: word ? word + strlen(".bundle.") : "";
    char *prefix = pool_copy(scratch, counter);
    const char *bundle = pool_slice(scratch, rest, strcspn(rest, ".")), *subtree;

    if (of_rows)
        *strrchr(prefix, '.') = '\0';
    strrchr(prefix, '.')[1] = '\0';
    if (strcmp(counter, ROOT ".cgroup.cycles.value") == 0)
        bundle = "ipc";
    else if (!strchr(rest, '.') || (of_rows && !prefix[of_rows - counter]))
        return;
    if (!bundle_exists(&sums->bundles, bundle) || !table_add_text(scratch, done, prefix))
        return;
    subtree = of_rows
                  ? pool_printf(scratch, "%.*sratio.%s.", (int)(of_rows - counter), counter, bundle)
                  : pool_printf(scratch, "%.*s.ratio.%s", (int)(word - counter), counter,
                                prefix + (rest - counter));
    add_ratios(sums,
               (struct bundle_counters){bundle_find(&sums->bundles, bundle), NULL, prefix,
                                        of_rows ? ".value" : ""},
               client_help(scratch, pmid), subtree);
}

static void forget_context(struct summed_metric *metric)
{
    *metric = (struct summed_metric){.name = metric->name,
                                     .unit = metric->unit,
                                     .text = metric->text,
                                     .formula = metric->formula,
                                     .is_counter = metric->is_counter,
                                     .is_listed = metric->is_listed,
                                     .sums = metric->sums,
                                     .summed_until = metric->summed_until,
                                     .seconds = metric->seconds,
                                     .new_from = metric->summed_until};
}

struct named_counter {
    const char *name;
    pmID pmid;
};

void sums_begin_source(struct sums *sums)
{
    struct pool scratch = {0};
    text_list names = client_names(&scratch, ROOT);
    struct table bundles_done = {0};
    LIST(struct named_counter) counters = {0};
    pmDesc desc;

    if (!sums->problems.pool) {
        text_list directories = paths_of_bundles(sums->pool);

        sums->problems.pool = sums->pool;
        bundle_path_init(&sums->bundles, &sums->problems, path_of_config(sums->pool), &directories);
    }
    list_each (metric, &sums->metrics)
        forget_context(*metric);
    samples_begin_source(&sums->samples, &names);
    sums->checksums = samples_watch(&sums->samples, STATUS "event.checksum");
    sums->duty_cycles = samples_watch(&sums->samples, STATUS "event.expected_dutycycle");
    sums->online = samples_watch(&sums->samples, STATUS "online_cpus");
    list_each (name, &names) {
        /* Live, each question goes to pmcd, and these are most of the names. */
        if (fnmatch(ABOUT_VALUES, *name, FNM_EXTMATCH) == 0 || !client_describe(*name, &desc))
            continue;
        if (desc.sem == PM_SEM_COUNTER)
            list_add(&scratch, &counters, {*name, desc.pmid});
        if (desc.sem == PM_SEM_COUNTER && sums->wants(sums->state, *name))
            add_counter(sums, *name, &desc, client_help(&scratch, desc.pmid));
        else if (desc.sem != PM_SEM_COUNTER && desc.type == PM_TYPE_DOUBLE &&
                 period_is_formula(*name) && sums->wants(sums->state, *name))
            add_formula(sums, *name, &desc, client_help(&scratch, desc.pmid));
    }
    list_each (counter, &counters)
        add_bundle_of(sums, counter->name, counter->pmid, &bundles_done);
    pool_free(&scratch);
    if (sums->observer)
        sums->observer->begin_source(sums);
}
