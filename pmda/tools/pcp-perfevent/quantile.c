/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/quantile.h"

#include <math.h>

static void swap(float *a, float *b)
{
    float kept = *a;

    *a = *b;
    *b = kept;
}

/* Hoare's quickselect: no value before that rank is then larger, and none after it smaller. */
static void select_rank(float *values, ptrdiff_t count, ptrdiff_t rank)
{
    for (ptrdiff_t low = 0, high = count - 1; low < high;) {
        float pivot = values[rank];
        ptrdiff_t left = low, right = high;

        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right)
                swap(&values[left++], &values[right--]);
        }
        if (right < rank)
            low = left;
        if (rank < left)
            high = right;
    }
}

double quantile(float *values, size_t count, double share)
{
    size_t numbers = 0, rank;
    double place, next = INFINITY;

    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            swap(&values[numbers++], &values[i]);
    if (!numbers)
        return NAN;
    place = share * (double)(numbers - 1);
    rank = (size_t)place;
    select_rank(values, (ptrdiff_t)numbers, (ptrdiff_t)rank);
    if (place == (double)rank)
        return values[rank];
    for (size_t i = rank + 1; i < numbers; i++)
        if (values[i] < next)
            next = values[i];
    return values[rank] + (place - (double)rank) * (next - values[rank]);
}
