/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/increases.h"

#include <assert.h>
#include <math.h>

#include "common/clock.h"

/* A group that is opened anew misses a moment, and the kernel's clock may be a coarse one. */
#define SHARE_ENABLED_MIN 0.98
#define CLOCK_SLACK_NS (10 * MILLISECOND)

/* Of the terms of one value. */
struct sums {
    double count, enabled_ns, running_ns;
    double uncovered_ns; /* the enabled time of the terms that have no count */
    double least_duty_cycle, least_enabled_ns;
    bool lacks_sample;
};

/* A signed number converts in one instruction. */
static inline double since(uint64_t from, uint64_t to)
{
    return (double)(int64_t)(to - from);
}

/*
 * The two totals may stop short of their snapshots by a turn of the rotation, and by different
 * times for different groups. So the increase is stretched to the interval itself.
 */
static inline void add_term(struct sums *sums, double factor, const struct sample *from,
                            const struct sample *to)
{
    double count = since(from->total, to->total), enabled = since(from->enabled_ns, to->enabled_ns);
    double running = since(from->running_ns, to->running_ns);
    double covered = since(from->covered_ns, to->covered_ns);

    sums->lacks_sample |= from->enabled_ns == NO_SAMPLE || to->enabled_ns == NO_SAMPLE;
    sums->enabled_ns += enabled;
    sums->running_ns += running;
    if (enabled < sums->least_enabled_ns)
        sums->least_enabled_ns = enabled;
    if (running < enabled * sums->least_duty_cycle)
        sums->least_duty_cycle = running / enabled;
    if (covered <= 0 || running <= 0)
        sums->uncovered_ns += enabled;
    else
        sums->count += factor * (covered == enabled ? count : count * (enabled / covered));
}

/*
 * A cgroup's event is enabled only while the cgroup runs. One that was on some CPU for a moment,
 * while other events had their turn there, is taken to have done there as it did elsewhere.
 */
static double finish_intermittent(struct sums *sums)
{
    if (sums->uncovered_ns > 0)
        sums->count *= sums->enabled_ns / (sums->enabled_ns - sums->uncovered_ns);
    if (!isfinite(sums->count))
        return NAN;
    return sums->running_ns < sums->enabled_ns ? sums->running_ns / sums->enabled_ns : 1;
}

/* What is the same for each value of an input. */
struct pass {
    struct increases *increases;
    const struct sample *from, *to; /* of the next term */
    bool intermittent;
    double seconds, shortest_ns;
};

static inline __attribute__((always_inline)) void
add_value(struct pass *pass, size_t position, const struct sum_term *terms, size_t term_count)
{
    struct increases *increases = pass->increases;
    struct sums sums = {.least_duty_cycle = 1, .least_enabled_ns = INFINITY};
    double duty_cycle;

    for (size_t n = 0; n < term_count; n++)
        add_term(&sums, terms[n].factor, pass->from++, pass->to++);
    if (pass->intermittent)
        duty_cycle = finish_intermittent(&sums);
    else if (sums.uncovered_ns > 0 || sums.least_enabled_ns <= 0 ||
             sums.least_enabled_ns < pass->shortest_ns)
        duty_cycle = NAN;
    else
        duty_cycle = sums.least_duty_cycle;
    /* A bundle's difference of two counters may dip. */
    increases->counts[position] = sums.count > 0 ? sums.count : 0;
    increases->duty_cycles[position] = term_count && !sums.lacks_sample ? duty_cycle : NAN;
    increases->seconds[position] =
        pass->intermittent ? pass->seconds : sums.enabled_ns * 1e-9 / (double)term_count;
}

static void add_up(struct increases *increases, size_t count)
{
    double count_sum = 0, seconds_sum = 0, least = 1;
    bool lacks_count = false;

    for (size_t i = 0; i < count; i++) {
        count_sum += increases->counts[i];
        seconds_sum += increases->seconds[i];
        least = increases->duty_cycles[i] < least ? increases->duty_cycles[i] : least;
        lacks_count |= isnan(increases->duty_cycles[i]);
    }
    increases->count_sum = count_sum;
    increases->seconds_sum = seconds_sum;
    increases->least_duty_cycle = lacks_count ? NAN : least;
}

static void compute(struct input *input, struct snapshot_pair interval)
{
    const struct instance_value *values = input->series.values.at;
    size_t count = input->series.values.count;
    struct pass pass = {.increases = &input->increases,
                        .from = snapshot_samples(interval.from, input),
                        .to = snapshot_samples(interval.to, input),
                        .intermittent = target_rules(input->output.target)->intermittent,
                        .seconds = interval_seconds(interval),
                        .shortest_ns =
                            SHARE_ENABLED_MIN * since(interval.from->ended, interval.to->began) -
                            CLOCK_SLACK_NS};

    assert(pass.from && pass.to);
    /* The terms of a series lie in one array. */
    if (input->has_one_term_each)
        for (size_t i = 0; i < count; i++)
            add_value(&pass, i, &values->terms[i], 1);
    else
        for (size_t i = 0; i < count; i++)
            add_value(&pass, i, values[i].terms, values[i].term_count);
    add_up(&input->increases, count);
}

const struct increases *increases_of(struct input *input, struct snapshot_pair interval)
{
    struct increases *increases = &input->increases;

    if (increases->from != interval.from->serial || increases->to != interval.to->serial) {
        increases->from = interval.from->serial;
        increases->to = interval.to->serial;
        compute(input, interval);
    }
    return increases;
}
