/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/contrast.h"

#include "tools/pcp-perfevent/contrast_rows.h"
#include "tools/pcp-perfevent/signals.h"

/* A CPU's turbo speed falls a little whenever more of its cores are busy. */
#define TURBO_RANGE 1.12

static struct moments moments_of(const struct selection *selection, enum history_measure measure)
{
    return history_machine_moments(selection->history, measure, selection->ranges,
                                   selection->count);
}

static bool was_idle(const struct selection *selection)
{
    return is_idle(selection->history, moments_of(selection, MEASURE_BUSY).mean,
                   moments_of(selection, MEASURE_CYCLES).mean);
}

/* Half the change that would make an incident is worth a mention within one. */
static void find_shifts(const struct selection *usual, const struct selection *period,
                        struct contrast *contrast)
{
    bool has_ratios = !was_idle(usual) && !was_idle(period);
    double deviations = contrast_deviations(usual, period) / 2;

    for (enum history_measure measure = 0; measure < MEASURES; measure++) {
        struct moments before = moments_of(usual, measure);
        double value = moments_of(period, measure).mean;
        double least =
            least_change_between(least_change_of(period->history, measure), before.mean, value);
        bool moved = fabs(value - before.mean) > fmax(least / 2, deviations * before.deviation);

        if (measure == MEASURE_RELATIVE_CPI || (measure_is_ratio(measure) && !has_ratios))
            moved = false;
        contrast->machine[measure] =
            (struct shift){moved ? &measures[measure] : NULL, before.mean, value};
    }
    if (!has_ratios)
        contrast->relative_cpi = NAN;
}

static const struct history_row *busiest(const struct selection *period, enum history_kind kind,
                                         enum row_measure measure)
{
    const struct history_row *found = NULL;
    double most = 0;

    list_each (row, &period->history->rows[kind].list) {
        double mean = history_moments(period->history, &(*row)->timelines[measure], NULL,
                                      period->ranges, period->count)
                          .mean;

        if (mean > most) {
            most = mean;
            found = *row;
        }
    }
    return found;
}

/* 1 if it did not move. */
static double factor_of(const struct shift *shift)
{
    return shift->measure ? shift->value / shift->usual : 1;
}

static int direction_of(double factor, double least)
{
    return (factor >= least) - (factor <= 1 / least);
}

/* `added` is the CPUs of work that single cgroups added, which slowed neighbours can cancel out. */
static int load_of(const struct history *history, const struct contrast *contrast, double added)
{
    const struct shift *machine = contrast->machine;
    bool has_busy = !isnan(machine[MEASURE_BUSY].value - machine[MEASURE_BUSY].usual);
    enum history_measure load = has_busy ? MEASURE_BUSY : MEASURE_CYCLES;
    double usual = machine[load].usual, work = machine[load].value;
    double least = least_change_between(least_change_of(history, load), usual, work) / 2;

    if (added * load_of_a_cpu(has_busy ? ROW_BUSY : ROW_CYCLES) >= least ||
        (isnan(least) && added > 0))
        return 1;
    /* What the period's work would have taken at the usual speed. */
    work /= isnan(contrast->relative_cpi) ? 1 / factor_of(&machine[MEASURE_IPC])
                                          : contrast->relative_cpi;
    if (has_busy)
        work *= factor_of(&machine[MEASURE_GHZ]);
    return (work - usual >= least) - (usual - work >= least);
}

static int speed_of(struct contrast *contrast, double cpi_noise)
{
    const struct shift *machine = contrast->machine;
    int clock = direction_of(factor_of(&machine[MEASURE_GHZ]), contrast->load ? TURBO_RANGE : 1.01);
    int cpi = direction_of(contrast->relative_cpi, fmax(SLOWER_CPI, 1 + cpi_noise));

    if (isnan(contrast->relative_cpi)) {
        cpi = -direction_of(factor_of(&machine[MEASURE_IPC]), SLOWER_CPI);
        contrast->mix_is_unknown = cpi > 0 && contrast->load > 0;
        /* Work that comes or goes brings an IPC of its own. */
        if (cpi == contrast->load)
            cpi = 0;
    }
    if (clock < 0 || cpi > 0 || contrast->slowed_alone || factor_of(&machine[MEASURE_STEAL]) > 1)
        return -1;
    return clock > 0 || cpi < 0;
}

struct contrast contrast_of(struct pool *pool, const struct selection *usual,
                            const struct selection *period)
{
    struct contrast contrast = {.busiest_chip = busiest(period, HISTORY_CHIPS, ROW_MEMORY),
                                .busiest_node = busiest(period, HISTORY_NODES, ROW_CYCLES)};
    double added = contrast_rows(pool, usual, period, &contrast);

    find_shifts(usual, period, &contrast);
    contrast.load = load_of(period->history, &contrast, added);
    contrast.speed = speed_of(&contrast, contrast_deviations(usual, period) *
                                             moments_of(usual, MEASURE_RELATIVE_CPI).deviation);
    contrast.has_cgroups = period->history->rows[HISTORY_CGROUPS].list.count > 0;
    /* A slower machine gets less done, which does not make it a quieter one. */
    if (contrast.speed == contrast.load && (contrast.speed < 0 || !contrast.grew.count))
        contrast.load = 0;
    /* Cycles say nothing that CPU time and clock speed do not. */
    if (!isnan(contrast.machine[MEASURE_BUSY].value))
        contrast.machine[MEASURE_CYCLES].measure = NULL;
    return contrast;
}

const char *contrast_kind(const struct contrast *contrast)
{
    if (contrast->speed < 0)
        return contrast->load > 0 ? "busier and slower" : "slower";
    if (contrast->load)
        return contrast->load > 0 ? "busier" : "quieter";
    if (contrast->speed)
        return "faster";
    for (enum history_measure measure = 0; measure < MEASURES; measure++)
        if (contrast->machine[measure].measure)
            return "different";
    return NULL;
}
