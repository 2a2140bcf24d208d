/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stock's derived events: weighted sums of hwcounters, matched up by position. */
#include "collector/builder.h"

#include "common/text.h"

static const struct series *series_of(const struct builder *builder,
                                      const struct derived_term *term)
{
    return table_get_text(&builder->series_by_output, term->output->name);
}

static bool some_cpu_is_offline(const struct builder *builder)
{
    const struct topology *topology = &builder->collector->machine.topology;

    return topology->all.cpus.count > idset_size(&topology->online);
}

static const char *why_unusable(struct builder *builder, const struct derived_sum *sum)
{
    if (sum->refusal)
        return sum->refusal;
    list_each (term, &sum->terms) {
        const struct series *series = series_of(builder, term),
                            *first = series_of(builder, sum->terms.at);

        if (series->refusal)
            return pool_printf(builder->pool, "%s is refused at line %d; mend that line",
                               series->name, term->output->origin.line);
        if (series->values.count != first->values.count && !some_cpu_is_offline(builder))
            return pool_printf(builder->pool,
                               "%s counts on %s and %s on %zu; give them the same CPU option",
                               first->name, text_count(builder->pool, first->values.count, "CPU"),
                               series->name, series->values.count);
    }
    return NULL;
}

static void add_value(struct builder *builder, struct series *series, const struct derived_sum *sum,
                      size_t position)
{
    struct instance_value value = {
        .instance = series_of(builder, sum->terms.at)->values.at[position].instance};
    size_t count = 0;

    list_each (term, &sum->terms)
        count += series_of(builder, term)->values.at[position].term_count;
    value.terms = pool_alloc(builder->pool, count, sizeof(*value.terms));
    value.instance_id = value.instance->id;
    list_each (term, &sum->terms) {
        const struct instance_value *part = &series_of(builder, term)->values.at[position];

        value.offset.real += part->offset.real * term->factor;
        for (size_t i = 0; i < part->term_count; i++)
            value.terms[value.term_count++] =
                (struct sum_term){part->terms[i].counter, part->terms[i].factor * term->factor};
    }
    list_add(builder->pool, &series->values, value);
}

static void use(struct builder *builder, struct series *series, const struct derived_sum *sum)
{
    const struct series *first = series_of(builder, sum->terms.at);
    size_t positions = first->values.count;
    text_list terms = {0};

    /* While hotplug puts the positions out of step, the metric stays but has no values. */
    list_each (term, &sum->terms)
        if (series_of(builder, term)->values.count != first->values.count)
            positions = 0;
    for (size_t position = 0; position < positions; position++)
        add_value(builder, series, sum, position);
    list_each (term, &sum->terms)
        list_add(&builder->scratch, &terms,
                 pool_printf(&builder->scratch, "%g x %s", term->factor, term->output->name));
    series->help = pool_printf(builder->pool, "%s\n%s", series->help,
                               text_join(&builder->scratch, &terms, "\n+ ", 64));
    if (!first->output->has_cpu_option)
        series->indom_key = first->indom_key;
}

void derived_build(struct builder *builder, struct series *series)
{
    const struct output *output = series->output;
    const char *first_reason = NULL;

    list_each (sum, &output->sums) {
        const char *reason = why_unusable(builder, sum);

        if (!reason) {
            use(builder, series, sum);
            return;
        }
        first_reason = first_reason ?: reason;
    }
    series->refusal = pool_printf(
        builder->pool, "%s%s",
        output->sums.count > 1 ? "no alternative counts; in the first, " : "", first_reason);
    problem_add(&builder->set->problems, SEVERITY_ERROR, output->origin, "%s: %s", output->name,
                series->refusal);
}
