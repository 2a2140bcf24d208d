/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/change_points.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tools/pcp-perfevent/quantile.h"

enum {
    NARROWEST = 2,
    WIDTH_FACTOR = 4,
    NOISE_REACH_MIN = 60, /* values on each side */
    NOISE_REACH_WIDTHS = 10,
    QUANTILE_SAMPLES = 256,
    LEVEL_SAMPLES_MIN = 8
};

#define CLEAR_SCORE 6.0
/* Below the median, so that the noise is still right where steps are close together. */
#define NOISE_QUANTILE 0.4
#define NOISE_QUANTILE_OF_NORMAL 0.524
/* Where the noise seems much more than elsewhere, it is a run of steps, as when a clock flaps. */
#define NOISE_FACTOR_MAX 3
/* A sequence without noise would give every step the same, infinite score. */
#define NOISE_MIN_OF_LEAST 0.02

struct search {
    const struct sequence *sequence;
    struct pool *pool;
    /* Each has the sum of the values before an index. The filter takes out single spikes. */
    double *raw_sums, *filtered_sums;
    double *gap_sums;
    change_point_list points;
};

double least_change_between(struct least_change least, double a, double b)
{
    return least.amount + least.share * fmin(fabs(a), fabs(b));
}

double sequence_level(const struct sequence *sequence, size_t first, size_t end)
{
    float some[QUANTILE_SAMPLES];
    size_t count = MIN(end - first, COUNT_OF(some));

    for (size_t i = 0; i < count; i++)
        some[i] = sequence->values[first + i * (end - first) / count];
    return quantile(some, count, 0.5);
}

static float median_of_three(float a, float b, float c)
{
    return MAX(MIN(a, b), MIN(MAX(a, b), c));
}

static void add_up(struct pool *scratch, struct search *search)
{
    const float *values = search->sequence->values;
    size_t count = search->sequence->count;

    search->raw_sums = pool_alloc(scratch, count + 1, sizeof(double));
    search->filtered_sums = pool_alloc(scratch, count + 1, sizeof(double));
    search->gap_sums = pool_alloc(scratch, count + 1, sizeof(double));
    for (size_t i = 0; i < count; i++) {
        size_t middle = MIN(MAX(i, 1), count - 2);

        search->raw_sums[i + 1] = search->raw_sums[i] + values[i];
        search->filtered_sums[i + 1] =
            search->filtered_sums[i] +
            median_of_three(values[middle - 1], values[middle], values[middle + 1]);
        search->gap_sums[i + 1] = search->gap_sums[i] + search->sequence->gaps[i];
    }
}

static double mean(const double *sums, size_t first, size_t end)
{
    return (sums[end] - sums[first]) / (double)(end - first);
}

static double moving_sum(const double *sums, size_t at, size_t width)
{
    return mean(sums, at, at + width) - mean(sums, at - width, at);
}

static bool fits(const struct search *search, size_t at, size_t width)
{
    return at >= width && at + width <= search->sequence->count;
}

static bool is_peak(const struct search *search, size_t at, size_t width)
{
    double step = moving_sum(search->filtered_sums, at, width);

    /* Outwards, since most points have a higher neighbour. */
    for (size_t distance = 1; distance <= width; distance++) {
        if (fits(search, at - distance, width) &&
            moving_sum(search->filtered_sums, at - distance, width) / step >= 1)
            return false;
        if (fits(search, at + distance, width) &&
            moving_sum(search->filtered_sums, at + distance, width) / step > 1)
            return false;
    }
    return true;
}

/* The moving sums from `first` up to `end` have a median too, where the level drifts. */
static double noise_between(const struct search *search, size_t first, size_t end, size_t width,
                            double *drift)
{
    float some[QUANTILE_SAMPLES];
    size_t count = MIN(end - first, COUNT_OF(some));

    for (size_t i = 0; i < count; i++)
        some[i] = (float)moving_sum(search->raw_sums, first + i * (end - first) / count, width);
    *drift = quantile(some, count, 0.5);
    for (size_t i = 0; i < count; i++)
        some[i] = fabsf(some[i] - (float)*drift);
    return quantile(some, count, NOISE_QUANTILE) / NOISE_QUANTILE_OF_NORMAL;
}

static double score_of(const struct search *search, size_t at, size_t width, double least)
{
    size_t reach = MAX(NOISE_REACH_MIN, NOISE_REACH_WIDTHS * width);
    size_t last = search->sequence->count - width;
    double step = moving_sum(search->filtered_sums, at, width), drift;
    double overall = noise_between(search, width, last + 1, width, &drift);
    double nearby = noise_between(search, MAX(at, width + reach) - reach, MIN(at + reach, last) + 1,
                                  width, &drift);
    double noise = overall > 0 ? fmin(nearby, NOISE_FACTOR_MAX * overall) : nearby;

    return copysign(1, step) * (step - drift) / fmax(noise, NOISE_MIN_OF_LEAST * least);
}

static bool is_near(const struct change_point *point, size_t at, size_t width)
{
    return point->at + width >= at && point->at <= at + width;
}

/* A wide sum also sees the steps that a narrow one has placed better. */
static void add_point(struct search *search, size_t narrower_count, struct change_point found)
{
    for (size_t i = 0; i < narrower_count; i++) {
        const struct change_point *point = &search->points.at[i];

        if (point->width && is_near(point, found.at, found.width) &&
            (point->is_clear || !found.is_clear))
            return;
    }
    for (size_t i = 0; i < narrower_count; i++)
        if (is_near(&search->points.at[i], found.at, found.width))
            search->points.at[i].width = 0;
    list_add(search->pool, &search->points, found);
}

static void search_width(struct search *search, size_t width)
{
    size_t narrower_count = search->points.count;

    for (size_t at = width; at + width <= search->sequence->count; at++) {
        double before = mean(search->filtered_sums, at - width, at);
        double after = mean(search->filtered_sums, at, at + width);
        double gaps = search->gap_sums[at + width] - search->gap_sums[at - width + 1];
        double least = (1 + gaps) * least_change_between(search->sequence->least, before, after);
        double size = fabs(after - before), score;

        if (size <= least / 2 || !is_peak(search, at, width))
            continue;
        score = score_of(search, at, width, least);
        /* An interval that the step cuts in two makes it look smaller than it is. */
        if (score >= CLEAR_SCORE / 2)
            add_point(search, narrower_count,
                      (struct change_point){at, width, before, after, score,
                                            score >= CLEAR_SCORE && size >= 0.75 * least});
    }
}

static int by_place(const void *a, const void *b)
{
    return THREE_WAY(((const struct change_point *)a)->at, ((const struct change_point *)b)->at);
}

/* The levels are measured again up to the neighbouring points, as a burst that fades has none. */
static change_point_list measure_levels(const struct search *search)
{
    const struct sequence *sequence = search->sequence;
    change_point_list placed = {0}, kept = {0};

    list_each (point, &search->points)
        if (point->width)
            list_add(search->pool, &placed, *point);
    list_sort(&placed, by_place);
    for (size_t i = 0; i < placed.count; i++) {
        struct change_point point = placed.at[i];
        size_t reach = MAX(point.width, LEVEL_SAMPLES_MIN);
        size_t first = MAX(i ? placed.at[i - 1].at : 0, MAX(point.at, reach) - reach);
        size_t end =
            MIN(i + 1 < placed.count ? placed.at[i + 1].at : sequence->count, point.at + reach);
        double direction = copysign(1, point.after - point.before), size, least;

        point.before = sequence_level(sequence, first, point.at);
        point.after = sequence_level(sequence, point.at, end);
        size = direction * (point.after - point.before);
        least = least_change_between(sequence->least, point.before, point.after);
        point.is_clear &= size >= least;
        if (size >= least / 2)
            list_add(search->pool, &kept, point);
    }
    return kept;
}

change_point_list find_change_points(struct pool *pool, const struct sequence *sequence)
{
    struct pool scratch = {0};
    struct search search = {sequence, .pool = pool};

    if (sequence->count < (size_t)2 * NARROWEST)
        return search.points;
    add_up(&scratch, &search);
    for (size_t width = NARROWEST; width <= sequence->widest; width *= WIDTH_FACTOR)
        search_width(&search, width);
    pool_free(&scratch);
    return measure_levels(&search);
}
