/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each metric owns a pmValueSet with room for all its instances, and a reply points at those.
 * pmdaFetch() would allocate for every metric and every 64-bit value, which costs more than reading
 * the counters.
 */
#pragma once

#include "metrics/catalog.h"

/* A pmValueBlock that holds 8 bytes, padded as libpcp would align it. */
enum {
    NUMBER_BLOCK_SIZE = 16
};

/* Value i of each set points at block i for good, unless the metric is a string or 32 bits wide. */
void value_sets_make(struct catalog *catalog);

/* The set of a metric over rows, with room for those that are served now. */
pmValueSet *value_set_for_rows(struct catalog *catalog, const struct metric *metric);

/* Roughly what the metric takes in a reply. */
static inline size_t value_set_size(const struct metric_values *values)
{
    return sizeof(pmValueSet) + values->count * (sizeof(pmValue) + NUMBER_BLOCK_SIZE) +
           (values->kind == VALUE_BUILTIN ? values->text_size : 0);
}

/* pmValueSet declares an array of one, which the compiler must not take at its word. */
static inline pmValue *value_set_values(pmValueSet *set)
{
    return (pmValue *)((char *)set + offsetof(pmValueSet, vlist));
}

static inline void value_put_number(pmValue *value, int instance, const void *number)
{
    value->inst = instance;
    memcpy((char *)value->value.pval + PM_VAL_HDR_SIZE, number, sizeof(uint64_t));
}
