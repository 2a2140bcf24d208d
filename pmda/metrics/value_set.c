/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/value_set.h"

#include "collector/row_sum.h"
#include "metrics/hold.h"

static bool has_rows(const struct metric *metric)
{
    return metric->indom && metric->indom->rows;
}

/* A metric over rows gets its room when it is fetched. */
static size_t metric_most_values(const struct metric *metric)
{
    if (has_rows(metric))
        return 0;
    if (metric->series && metric->kind != VALUE_INTERVAL)
        return metric->series->values.count;
    return metric->indom ? metric->indom->instances.count : 1;
}

static bool has_number_blocks(const struct metric *metric)
{
    int type = metric->desc.type;

    return type == PM_TYPE_64 || type == PM_TYPE_U64 || type == PM_TYPE_DOUBLE;
}

static size_t size_without_blocks(size_t count)
{
    return offsetof(pmValueSet, vlist) + (count ?: 1) * sizeof(pmValue);
}

static size_t size_of(const struct metric *metric, size_t count)
{
    return size_without_blocks(count) + (has_number_blocks(metric) ? count * NUMBER_BLOCK_SIZE : 0);
}

static struct metric_values lay_out(const struct metric *metric, size_t count, char *memory)
{
    struct metric_values values = {.set = (pmValueSet *)memory,
                                   .count = (unsigned)count,
                                   .kind = (uint8_t)metric->kind,
                                   .has_rows = has_rows(metric),
                                   .is_guarded = metric_is_guarded(metric)};
    char *blocks = memory + size_without_blocks(count);

    values.set->pmid = metric->desc.pmid;
    if (metric->series) {
        values.at = metric->series->values.at;
        values.reads = metric->series->reads;
    }
    for (size_t i = 0; has_number_blocks(metric) && i < count; i++) {
        pmValueBlock *block = (pmValueBlock *)(blocks + i * NUMBER_BLOCK_SIZE);

        block->vtype = (unsigned)metric->desc.type & 0xff;
        block->vlen = PM_VAL_HDR_SIZE + sizeof(uint64_t);
        value_set_values(values.set)[i].value.pval = block;
    }
    return values;
}

pmValueSet *value_set_for_rows(struct catalog *catalog, const struct metric *metric)
{
    struct metric_values *values = &catalog->values[metric - catalog->metrics.at];
    size_t needed = metric->indom->rows->served, room = needed + needed / 4;

    if (needed <= values->count)
        return values->set;
    if (values->count)
        pool_return(&catalog->pool, values->set, size_of(metric, values->count));
    *values = lay_out(metric, room, pool_alloc(&catalog->pool, size_of(metric, room), 1));
    return values->set;
}

static const int *instance_ids_of(struct pool *pool, const struct metric *metric)
{
    int *ids = pool_alloc(pool, metric_most_values(metric), sizeof(*ids));

    for (size_t i = 0; i < metric_most_values(metric); i++)
        ids[i] = metric->indom ? metric->series->values.at[i].instance_id : NO_INSTANCE;
    return ids;
}

/* In one block, in the order in which a fetch fills them. */
void value_sets_make(struct catalog *catalog)
{
    size_t size = 0;
    char *memory;

    list_each (metric, &catalog->metrics)
        size += size_of(metric, metric_most_values(metric));
    memory = pool_alloc(&catalog->pool, size, 1);
    catalog->values = pool_alloc(&catalog->pool, catalog->metrics.count, sizeof(*catalog->values));
    list_each (metric, &catalog->metrics) {
        struct metric_values *values = &catalog->values[metric - catalog->metrics.at];

        *values = lay_out(metric, metric_most_values(metric), memory);
        if (value_kind_has_interval(metric->kind))
            values->instance_ids = instance_ids_of(&catalog->pool, metric);
        catalog->has_private_metrics |= metric_is_private(metric);
        memory += size_of(metric, values->count);
    }
}
