/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/repeat.h"

struct number {
    const struct counter *counter;
    char *place; /* in the reply */
    uint64_t offset;
    bool is_duty;
};

void *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size > buffer->size) {
        free(buffer->bytes);
        *buffer = (struct buffer){memory_checked(malloc(size)), size};
    }
    return buffer->bytes;
}

static bool is_plain(const struct metric *metric, const pmValueSet *set)
{
    if (!metric || (metric->feed != FEED_WHOLE && metric->feed != FEED_DUTY) ||
        (size_t)set->numval != metric->series->values.count)
        return false;
    list_each (instance_value, &metric->series->values)
        if (instance_value->term_count != 1)
            return false;
    return true;
}

void repeat_record(struct repeat *repeat, struct occasion occasion,
                   const struct metric *const *metrics, pmValueSet *const *sets)
{
    size_t total = 0, size = (size_t)occasion.count * sizeof(pmID);
    struct number *number;

    repeat->occasion.pmids = NULL;
    for (int i = 0; i < occasion.count; i++) {
        if (!is_plain(metrics[i], sets[i]))
            return;
        total += (size_t)sets[i]->numval;
    }
    if (!total)
        return;
    number = buffer_reserve(&repeat->numbers, total * sizeof(*number));
    for (int i = 0; i < occasion.count; i++) {
        const pmValue *value = sets[i]->vlist;

        list_each (instance_value, &metrics[i]->series->values)
            *number++ = (struct number){
                instance_value->terms->counter, (char *)(value++)->value.pval + PM_VAL_HDR_SIZE,
                instance_value->offset.whole, metrics[i]->feed == FEED_DUTY};
    }
    repeat->number_count = total;
    repeat->occasion = occasion;
    repeat->occasion.pmids = memcpy(buffer_reserve(&repeat->pmids, size), occasion.pmids, size);
}

bool repeat_want(const struct repeat *repeat, struct occasion occasion, struct monitor *monitor)
{
    const struct occasion *last = &repeat->occasion;
    const struct number *numbers = repeat->numbers.bytes;

    if (!last->pmids || last->revision != occasion.revision ||
        last->profile_serial != occasion.profile_serial || last->count != occasion.count ||
        memcmp(last->pmids, occasion.pmids, (size_t)last->count * sizeof(pmID)) != 0)
        return false;
    for (size_t i = 0; i < repeat->number_count; i++)
        monitor_want(monitor, numbers[i].counter->group);
    return true;
}

bool repeat_refresh(const struct repeat *repeat)
{
    const struct number *number = repeat->numbers.bytes, *end = number + repeat->number_count;

    for (; number < end; number++) {
        const struct counter *counter = number->counter;
        pmAtomValue value = {.ull = number->offset + counter->total};

        /* A valid counter's group was read without an error. */
        if (!counter->valid || !counter->group || !counter->enabled_ns)
            return false;
        if (number->is_duty)
            value.d = counter->running_ns < counter->enabled_ns
                          ? (double)counter->running_ns / (double)counter->enabled_ns
                          : 1;
        memcpy(number->place, &value, sizeof(value.ull));
    }
    return true;
}

void repeat_free(struct repeat *repeat)
{
    free(repeat->pmids.bytes);
    free(repeat->numbers.bytes);
}
