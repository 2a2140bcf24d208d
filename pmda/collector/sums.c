/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sorts an output's counters into cells, one for each instance. */
#include "collector/builder.h"

#include <stdlib.h>
#include <string.h>

#include "collector/refusal.h"
#include "event/instances.h"

/* One operand in one place. Without a counter it is a constant, or else was refused. */
struct item {
    const struct instance *instance;
    size_t order;
    struct addend addend;
    const struct constant *constant;
};

struct sheet {
    struct builder *builder;
    struct series *series;
    struct pool pool;
    LIST(struct item) items;
    const struct operand *refused; /* the first that was */
    struct verdict verdict;
};

static const struct instance *cpu_instance(struct builder *builder, int cpu)
{
    struct instance *instance = &builder->cpus[cpu];

    if (!instance->name)
        *instance =
            (struct instance){cpu, pool_printf(builder->pool, "cpu%d", cpu), cpu, (size_t)cpu};
    return instance;
}

static const struct instance *unit_instance(struct sheet *sheet, const struct operand *operand,
                                            struct place place)
{
    struct builder *builder = sheet->builder;
    const struct output *output = sheet->series->output;
    int wish;
    const char *name = instance_name(&sheet->pool, builder->sources->machine, output->variant,
                                     operand, place, &wish)
                           ?: "unknown";
    const char *key = pool_printf(&sheet->pool, "%s %s", output->bundle->name, name);
    struct instance *instance = table_get_text(&builder->units, key);
    struct table *taken = table_get_text(&builder->unit_ids, output->bundle->name);

    if (!taken) {
        taken = pool_new(&builder->scratch, struct table);
        table_put_text(&builder->scratch, &builder->unit_ids, output->bundle->name, taken);
    }
    if (!instance) {
        int id = instance_id(&builder->scratch, taken, (uint64_t)wish);

        instance = pool_new(builder->pool, struct instance);
        *instance = (struct instance){id, pool_copy(builder->pool, name), NO_CPU, (size_t)id};
        table_put_text(&builder->scratch, &builder->units, pool_copy(&builder->scratch, key),
                       instance);
    }
    return instance;
}

static void note_refusal(struct sheet *sheet, const struct operand *operand, struct verdict verdict)
{
    if (verdict.ruling != RULING_PLACED && !sheet->refused) {
        sheet->refused = operand;
        sheet->verdict = verdict;
    }
}

static void add_operand(struct sheet *sheet, const struct operand *operand, size_t cgroup_index)
{
    struct builder *builder = sheet->builder;
    const struct series_sources *sources = builder->sources;
    bool per_cgroup = sheet->series->output->kind == OUTPUT_CGROUP;

    list_each (place, operand->source->places) {
        struct item item = {.order = sheet->items.count, .addend.factor = operand->factor};

        note_refusal(sheet, operand,
                     refusal_at(sources, operand->source, place->home,
                                per_cgroup ? &sources->cgroups->list.at[cgroup_index] : NULL,
                                &item.addend.counter));
        item.instance = per_cgroup              ? &builder->cgroups[cgroup_index]
                        : sheet->series->by_cpu ? cpu_instance(builder, place->home)
                                                : unit_instance(sheet, operand, *place);
        list_add(&sheet->pool, &sheet->items, item);
    }
}

static void fill_sheet(struct sheet *sheet)
{
    const struct output *output = sheet->series->output;
    const struct plan *plan = sheet->builder->sources->plan;
    size_t rounds = output->kind == OUTPUT_CGROUP ? plan->cgroup_count : 1;

    list_each (operand, &output->operands) {
        /* An event that is listed twice must not be added to itself. */
        if (output->kind == OUTPUT_CGROUP && !output->bundle &&
            operand->event != output->operands.at[0].event)
            continue;
        list_each (constant, &operand->event->constants)
            list_add(&sheet->pool, &sheet->items,
                     {cpu_instance(sheet->builder, constant->cpu),
                      sheet->items.count,
                      {NULL, 0},
                      constant});
        if (!operand->source)
            continue;
        note_refusal(sheet, operand, plan->verdicts[operand->source->index]);
        if (output->kind == OUTPUT_HWCOUNTER && !plan->verdicts[operand->source->index].member)
            continue;
        for (size_t i = 0; i < rounds; i++)
            add_operand(sheet, operand, i);
    }
}

static int by_instance(const void *a, const void *b)
{
    const struct item *left = a, *right = b;

    return THREE_WAY(left->instance->order, right->instance->order)
               ?: THREE_WAY(left->order, right->order);
}

/* Takes the items of one instance. Returns how many addends it used. */
static size_t add_cell(struct sheet *sheet, const struct item *items, size_t count,
                       struct addend *addends)
{
    struct builder *builder = sheet->builder;
    bool single = sheet->series->output->kind == OUTPUT_HWCOUNTER;
    struct cell cell = {.instance = items->instance, .addends = addends};

    for (size_t i = 0; i < count && !(single && cell.addend_count); i++) {
        if (items[i].addend.counter)
            addends[cell.addend_count++] = items[i].addend;
        else if (!single)
            return 0;
    }
    if (items->constant)
        cell.offset =
            (struct amount){(uint64_t)items->constant->value, (double)items->constant->value};
    else if (!cell.addend_count)
        return 0;
    list_add(builder->pool, &sheet->series->cells, cell);
    builder->set->constants += items->constant != NULL;
    builder->set->shared += single && cell.addend_count &&
                            !table_add(&builder->scratch, &builder->counted, &addends->counter,
                                       sizeof(addends->counter));
    return cell.addend_count;
}

/* With no addends it has a name and no value, as when some instance is missing from it. */
static void add_total(struct sheet *sheet, struct addend *addends, size_t count)
{
    struct pool *pool = sheet->builder->pool;
    struct series *series = sheet->series, *total = pool_new(pool, struct series);
    const char *bundle = series->output->bundle->name;

    *total = (struct series){.output = series->output, .measure = MEASURE_REAL};
    total->name = pool_printf(pool, "bundle.%s.total%s", bundle, strrchr(series->name, '.'));
    total->help = pool_printf(pool, "%s, for the whole machine", series->help);
    if (count)
        list_add(pool, &total->cells, {.addends = addends, .addend_count = count});
    series->total = total;
}

void sums_build(struct builder *builder, struct series *series)
{
    struct sheet sheet = {.builder = builder, .series = series};
    struct addend *addends;
    size_t used = 0;

    fill_sheet(&sheet);
    list_sort(&sheet.items, by_instance);
    addends = pool_alloc(builder->pool, sheet.items.count, sizeof(*addends));
    for (size_t i = 0, count; i < sheet.items.count; i += count) {
        const struct item *first = &sheet.items.at[i];

        for (count = 1; i + count < sheet.items.count && first[count].instance == first->instance;)
            count++;
        used += add_cell(&sheet, first, count, addends + used);
    }
    if (sheet.refused && !series->cells.count)
        series->refusal =
            refusal_text(builder->pool, builder->sources, sheet.refused->source, sheet.verdict);
    else if (series->output->kind == OUTPUT_BUNDLE)
        add_total(&sheet, addends, sheet.refused ? 0 : used);
    pool_free(&sheet.pool);
}
