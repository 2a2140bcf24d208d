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
 * A row's event is enabled only while the row runs. One that was on some core type for a moment,
 * while other events had their turn there, is taken to have done there as it did elsewhere.
 */
static double finish_row(struct sums *sums)
{
    if (sums->uncovered_ns > 0)
        sums->count *= sums->enabled_ns / (sums->enabled_ns - sums->uncovered_ns);
    if (!isfinite(sums->count))
        return NAN;
    return sums->running_ns < sums->enabled_ns ? sums->running_ns / sums->enabled_ns : 1;
}

/* What is the same for each value of an input, and the sums over those so far. */
struct pass {
    const struct sample *from, *to; /* of the next term */
    bool time_stops_in_guests, lacks_count;
    double seconds, shortest_ns;
    struct increases increases;
};

static inline __attribute__((always_inline)) void
put_value(struct pass *pass, size_t position, double count, double duty_cycle, double seconds)
{
    struct increases *increases = &pass->increases;

    /* A bundle's difference of two counters may dip. */
    increases->counts[position] = count > 0 ? count : 0;
    increases->count_sum += increases->counts[position];
    increases->seconds_sum += seconds;
    if (duty_cycle < increases->least_duty_cycle)
        increases->least_duty_cycle = duty_cycle;
    pass->lacks_count |= isnan(duty_cycle);
    if (increases->has_times) {
        increases->duty_cycles[position] = duty_cycle;
        increases->seconds[position] = seconds;
    }
}

/* Whether each term has a count, and was enabled for about the whole interval. */
static inline bool covers_interval(const struct pass *pass, const struct sums *sums)
{
    if (sums->lacks_sample || sums->uncovered_ns > 0)
        return false;
    if (pass->time_stops_in_guests)
        return true;
    return sums->least_enabled_ns > 0 && sums->least_enabled_ns >= pass->shortest_ns;
}

static inline __attribute__((always_inline)) void
add_value(struct pass *pass, size_t position, const struct sum_term *terms, size_t term_count)
{
    struct sums sums = {.least_duty_cycle = 1, .least_enabled_ns = INFINITY};
    double duty_cycle, seconds;

    for (size_t n = 0; n < term_count; n++)
        add_term(&sums, terms[n].factor, pass->from++, pass->to++);
    duty_cycle = term_count && covers_interval(pass, &sums) ? sums.least_duty_cycle : NAN;
    if (pass->time_stops_in_guests)
        seconds = pass->seconds;
    else
        seconds = sums.enabled_ns * 1e-9 / (double)term_count;
    put_value(pass, position, sums.count, duty_cycle, seconds);
}

/* The enabled time is then the host's part of the interval, which can be anything down to 0. */
static bool time_stops_in_guests(const struct input *input)
{
    list_each (operand, &input->output.operands)
        if (operand->evsel && operand->evsel->time_stops_in_guests)
            return true;
    return false;
}

/*
 * A row that the first snapshot lacks was at 0 then, if it is known to have begun since. Any other
 * was at work before it was counted, and has no value.
 */
static void add_row(struct pass *pass, const struct input *input, struct snapshot_pair interval,
                    uint32_t slot)
{
    static const struct sample zero = {0};
    const struct row_sum *sum = input->series.row_sum;
    const struct row *row = sum->rows->at[slot];
    bool is_new = !snapshot_has_row(interval.from, input->output.target, row);
    struct sums sums = {.least_duty_cycle = 1, .least_enabled_ns = INFINITY};
    double duty_cycle = NAN;
    bool has_term = false;

    if (snapshot_has_row(interval.to, input->output.target, row) &&
        (!is_new || row->began_at >= interval.from->began)) {
        for (size_t n = 0, at = slot * sum->terms.count; n < sum->terms.count; n++, at++) {
            has_term |= row_term_applies(&sum->terms.at[n], row->sections);
            add_term(&sums, sum->terms.at[n].factor, is_new ? &zero : &pass->from[at],
                     &pass->to[at]);
        }
    }
    if (has_term && !sums.lacks_sample)
        duty_cycle = finish_row(&sums);
    input->cpu_seconds[slot] = sums.enabled_ns * 1e-9;
    put_value(pass, slot, sums.count, duty_cycle, pass->seconds);
}

static void compute(struct input *input, struct snapshot_pair interval, bool with_times)
{
    const struct instance_value *values = input->series.values.at;
    const struct increases *arrays = &input->increases;
    const struct sum_term only_term = {.factor = input->only_factor};
    size_t count = input->series.values.count;
    struct pass pass = {
        .from = snapshot_samples(interval.from, input),
        .to = snapshot_samples(interval.to, input),
        .time_stops_in_guests = time_stops_in_guests(input),
        .seconds = interval_length(interval),
        .shortest_ns =
            SHARE_ENABLED_MIN * since(interval.from->ended, interval.to->began) - CLOCK_SLACK_NS,
        .increases = {interval.from->serial, interval.to->serial, arrays->counts, with_times,
                      arrays->duty_cycles, arrays->seconds, .least_duty_cycle = 1}};

    assert(pass.from && pass.to);
    if (input->series.row_sum)
        for (uint32_t slot = 0; slot < input->series.row_sum->rows->count; slot++)
            add_row(&pass, input, interval, slot);
    else if (only_term.factor != 0)
        for (size_t i = 0; i < count; i++)
            add_value(&pass, i, &only_term, 1);
    else
        for (size_t i = 0; i < count; i++)
            add_value(&pass, i, values[i].terms, values[i].term_count);
    if (pass.lacks_count)
        pass.increases.least_duty_cycle = NAN;
    input->increases = pass.increases;
}

const struct increases *increases_of(struct input *input, struct snapshot_pair interval,
                                     bool with_times)
{
    const struct increases *increases = &input->increases;
    const struct row_sum *sum = input->series.row_sum;

    /* A scrape uses one pair of snapshots for several fetches, and a row may be added between. */
    if (increases->from != interval.from->serial || increases->to != interval.to->serial ||
        (sum && input->last_row != sum->rows->last_serial))
        compute(input, interval, with_times || sum);
    input->last_row = sum ? sum->rows->last_serial : 0;
    if (!increases->has_times && (with_times || isnan(increases->least_duty_cycle)))
        compute(input, interval, true);
    return increases;
}
