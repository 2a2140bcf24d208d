/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the series of a formula is computed from. Private to this stage. */
#pragma once

#include "collector/series.h"
#include "event/formula.h"

/* A counter at one moment. Its total lags while it waits for its turn, and covers less time. */
struct sample {
    uint64_t total, enabled_ns, running_ns, covered_ns;
};

/* What happened to an input in an interval, for each of its values. */
struct increases {
    uint64_t from, to; /* the serials of the two snapshots */
    double *counts;
    bool has_times;      /* the next two have been worked out */
    double *duty_cycles; /* NAN where there is no count */
    double *seconds;
    /* Over all the values, for a total. The duty cycle is the least, or NAN if any is. */
    double count_sum, seconds_sum, least_duty_cycle;
};

/* The sums that a name stands for. Formulas that name the same counters share one. */
struct input {
    struct series series; /* a value without terms stands for a count that the kernel refused */
    struct output output; /* that the series was built from */
    uint64_t key;         /* equal in the next set of series, if it has the same events */
    uint64_t events_key;  /* the same, whichever of the planner's copies count them */
    size_t index;         /* among the set's inputs */
    /* A fetch finds the cache cold, so it reads as little as it can of the series. */
    const struct counter **counters; /* of each term of each value */
    size_t term_count;  /* over rows there are no such counters, and this is for each row */
    size_t room;        /* for values, in the arrays below */
    double only_factor; /* if each value is one term, and they all have this factor; else 0 */
    uint64_t wanted_in; /* the serial of the last snapshot that was to have it */
    struct increases increases;
    uint32_t last_row;       /* the serial of the newest row that those are for */
    double *counters_summed; /* in each value, as aggr_nr() gives it */
    double *cpu_seconds;     /* of each row, in the interval of the increases */
};

struct part_input {
    struct input *input;
    const unsigned *positions; /* of each instance among the input's values; NULL if the same */
};

/* A formula_part with its counters. It has values where all of its inputs have. */
struct part {
    const struct formula_part *source;
    struct part_input *inputs; /* in step with the program's */
    LIST(const struct instance *) instances;
    /* For each instance, and then for all of them together. NULL if the program has no literal. */
    double (*literals)[LITERAL_COUNTS];
};

struct computation {
    LIST(struct part) parts;
    bool has_no_value;
    bool is_total;  /* each part then gives one value */
    bool is_scaled; /* by its definition's factor, as a threshold is not */
    /* For each of the parts' instances in turn, its position among the series' values. */
    unsigned *positions;
};

/* Rows can come to need more. */
void input_make_room(struct input *input, struct pool *pool, size_t values);
