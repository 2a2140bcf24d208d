/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stock's derived events: weighted sums of hwcounters, matched up by position. */
#include "collector/builder.h"

#include "common/text.h"

static const struct series *series_of(const struct builder *builder,
                                      const struct derived_term *term)
{
    return table_get_text(&builder->series_by_output, term->output->name);
}

static bool some_cpu_has_left(const struct builder *builder)
{
    const struct topology *topology = &builder->sources->machine->topology;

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
        if (series->cells.count != first->cells.count && !some_cpu_has_left(builder))
            return pool_printf(builder->pool,
                               "%s counts on %zu CPUs and %s on %zu; give them the same CPU option",
                               first->name, first->cells.count, series->name, series->cells.count);
    }
    return NULL;
}

static void add_cell(struct builder *builder, struct series *series, const struct derived_sum *sum,
                     size_t position)
{
    struct cell cell = {.instance = series_of(builder, sum->terms.at)->cells.at[position].instance,
                        .addends =
                            pool_alloc(builder->pool, sum->terms.count, sizeof(*cell.addends))};

    list_each (term, &sum->terms) {
        const struct cell *part = &series_of(builder, term)->cells.at[position];

        cell.offset.real += part->offset.real * term->factor;
        if (part->addend_count)
            cell.addends[cell.addend_count++] =
                (struct addend){part->addends->counter, part->addends->factor * term->factor};
    }
    list_add(builder->pool, &series->cells, cell);
}

static void use(struct builder *builder, struct series *series, const struct derived_sum *sum)
{
    const struct series *first = series_of(builder, sum->terms.at);
    size_t positions = first->cells.count;
    text_list terms = {0};

    /* While hotplug puts the positions out of step, the metric stays but has no values. */
    list_each (term, &sum->terms)
        if (series_of(builder, term)->cells.count != first->cells.count)
            positions = 0;
    for (size_t position = 0; position < positions; position++)
        add_cell(builder, series, sum, position);
    list_each (term, &sum->terms)
        list_add(&builder->scratch, &terms,
                 pool_printf(&builder->scratch, "%g x %s", term->factor, term->output->name));
    series->help = pool_printf(builder->pool, "%s\n%s", series->help,
                               text_join(&builder->scratch, &terms, "\n+ ", 64));
    if (!first->output->by_hand)
        series->domain = first->domain;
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
