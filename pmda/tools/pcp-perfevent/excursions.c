/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Steps pair as brackets do, so that a short incident can lie within a long one. A step that finds
 * no partner lasts until the values have drifted back, or else to the end.
 */
#include "tools/pcp-perfevent/excursions.h"

#include <math.h>
#include <sys/param.h>

enum {
    SETTLED = 5 /* values, whose median says that a level has been reached */
};

/* A step back undoes a step if it is at least this share of it. */
#define UNDOING_SHARE 0.5
/* Once the values have drifted back, a step back must also be no more than this times the step. */
#define SIMILAR_FACTOR 1.6

struct opening {
    struct change_point point;
    size_t faded_at; /* where the values had drifted back; their count if they never do */
};

struct pairing {
    struct pool *pool;
    const struct sequence *sequence;
    int worse;
    double median;
    change_point_list points;
    LIST(struct opening) open;
    excursion_list found;
};

static double step_of(const struct change_point *point)
{
    return point->after - point->before;
}

/* 0 at the level before the step, and 1 at the level after it. */
static double progress_at(const struct pairing *pairing, const struct change_point *point,
                          size_t first)
{
    return (sequence_level(pairing->sequence, first, first + SETTLED) - point->before) /
           step_of(point);
}

static size_t fades_at(const struct pairing *pairing, const struct change_point *point)
{
    size_t count = pairing->sequence->count;

    for (size_t first = point->at; first + SETTLED <= count; first++)
        if (progress_at(pairing, point, first) < 0.25)
            return first + SETTLED / 2;
    return count;
}

/* Where the values last left the level that this step goes to; 0 if they were never at it. */
static size_t left_level_at(const struct pairing *pairing, const struct change_point *point)
{
    for (size_t end = point->at; end >= SETTLED; end--)
        if (progress_at(pairing, point, end - SETTLED) > 0.75)
            return end - SETTLED / 2;
    return 0;
}

static bool are_similar(double step, double step_back)
{
    return -step_back / step > 1 / SIMILAR_FACTOR && -step_back / step < SIMILAR_FACTOR;
}

static void close_without_step(struct pairing *pairing)
{
    const struct opening *opening = &pairing->open.at[--pairing->open.count];
    const struct change_point *point = &opening->point;

    list_add(
        pairing->pool, &pairing->found,
        {point->at, opening->faded_at, true, false, step_of(point), point->score, point->width});
}

static void close_with_step(struct pairing *pairing, const struct change_point *back)
{
    const struct change_point *point = &pairing->open.at[--pairing->open.count].point;

    list_add(pairing->pool, &pairing->found,
             {point->at, back->at, true, true, step_of(point), fmin(point->score, back->score),
              MAX(point->width, back->width)});
}

/* The day's cycle can bring the values back to the old level while the trouble goes on. */
static bool is_over(const struct pairing *pairing, const struct opening *opening,
                    const struct change_point *next)
{
    double step = step_of(&opening->point);

    if (opening->faded_at + SETTLED > next->at)
        return false;
    if (step * pairing->worse < 0)
        return true;
    return next->is_clear && step * step_of(next) < 0 && !are_similar(step, step_of(next));
}

/* Closes the open steps that this one undoes, and returns what is left of it. */
static double undo_steps(struct pairing *pairing, const struct change_point *point)
{
    double rest = step_of(point);

    while (pairing->open.count) {
        const struct opening *last = list_last(&pairing->open);
        double step = step_of(&last->point);
        bool has_faded = last->faded_at + SETTLED <= point->at;

        if (is_over(pairing, last, point)) {
            close_without_step(pairing);
            continue;
        }
        if (rest * step_of(point) <= 0 || -rest / step < UNDOING_SHARE ||
            (has_faded && !point->is_clear))
            break;
        close_with_step(pairing, point);
        rest += step;
    }
    return rest;
}

/*
 * A step for the better may end trouble that crept in, or that began before the first value. It
 * does if it goes back to the median, unless it is itself undone sooner than that trouble lasted.
 */
static bool add_recovery(struct pairing *pairing, const struct change_point *point)
{
    size_t first;

    if (step_of(point) * pairing->worse > 0 ||
        fabs(point->after - pairing->median) > fabs(point->before - pairing->median))
        return false;
    first = left_level_at(pairing, point);
    for (const struct change_point *later = point + 1; later <= list_last(&pairing->points);
         later++)
        if (later->at - point->at < point->at - first &&
            are_similar(step_of(point), step_of(later)))
            return false;
    list_add(pairing->pool, &pairing->found,
             {first, point->at, false, true, -step_of(point), point->score, point->width});
    return true;
}

excursion_list find_excursions(struct pool *pool, const struct sequence *sequence, int worse)
{
    struct pairing pairing = {pool, sequence, worse, sequence_level(sequence, 0, sequence->count),
                              .points = find_change_points(pool, sequence)};

    list_each (point, &pairing.points) {
        double step = step_of(point), rest = undo_steps(&pairing, point);
        /* Trouble can end with a larger step than it began with, as the load has grown since. */
        bool is_spent = rest != step && (step * worse < 0 || rest / step < 1 - UNDOING_SHARE);

        if (point->is_clear && !is_spent && !add_recovery(&pairing, point))
            list_add(pool, &pairing.open, {*point, fades_at(&pairing, point)});
    }
    while (pairing.open.count)
        close_without_step(&pairing);
    return pairing.found;
}
