/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/contrast.h"

#include "tools/pcp-perfevent/contrast_rows.h"
#include "tools/pcp-perfevent/signals.h"

#define SATURATED 0.92
/* A CPU's turbo speed falls a little whenever more of its cores are busy. */
#define TURBO_RANGE 1.12

static bool was_idle(const struct selection *selection)
{
    return is_idle(selection->history, selection_moments(selection, MEASURE_BUSY).mean,
                   selection_moments(selection, MEASURE_CYCLES).mean);
}

static bool have_as_many(const struct history *a, const struct history *b, enum history_kind kind)
{
    return a->rows[kind].list.count == b->rows[kind].list.count;
}

static void drop_misleading_shifts(const struct history *usual, const struct history *period,
                                   struct shift *machine)
{
    /* The busiest of four chips has less than the busier of two. */
    if (!have_as_many(usual, period, HISTORY_CHIPS))
        machine[MEASURE_IMBALANCE].measure = NULL;
    if (!have_as_many(usual, period, HISTORY_NODES))
        machine[MEASURE_CPU_IMBALANCE].measure = NULL;
    /* The report's opening says if a baseline has another number of CPUs. */
    if (usual != period)
        machine[MEASURE_CPUS].measure = NULL;
    /* Cycles say nothing that CPU time and clock speed do not. */
    if (!isnan(machine[MEASURE_BUSY].value))
        machine[MEASURE_CYCLES].measure = NULL;
}

/* Half the change that would make an incident is worth a mention within one. */
static void find_shifts(const struct selection *usual, const struct selection *period,
                        struct contrast *contrast)
{
    bool has_ratios = !was_idle(usual) && !was_idle(period);
    double deviations = contrast_deviations(usual, period) / 2;

    for (enum history_measure measure = 0; measure < MEASURES; measure++) {
        struct moments before = selection_moments(usual, measure);
        double value = selection_moments(period, measure).mean;
        double least =
            least_change_between(least_change_of(period->history, measure), before.mean, value);
        bool moved = fabs(value - before.mean) > fmax(least / 2, deviations * before.deviation);

        if (measure == MEASURE_RELATIVE_CPI || (measure_is_ratio(measure) && !has_ratios))
            moved = false;
        contrast->machine[measure] =
            (struct shift){moved ? &measures[measure] : NULL, before.mean, value};
    }
    drop_misleading_shifts(usual->history, period->history, contrast->machine);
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
    if (factor >= least)
        return 1;
    return factor <= 1 / least ? -1 : 0;
}

bool contrast_has_gone(const struct contrast *contrast)
{
    const struct shift *first = contrast->shrank.count ? &contrast->shrank.at[0].shift : NULL;
    enum history_measure load =
        first && first->measure == &measures[MEASURE_BUSY] ? MEASURE_BUSY : MEASURE_CYCLES;

    return first && first->value < first->usual / 10 &&
           first->usual > contrast->machine[load].usual / 5;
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
    /* On a full machine the others lose what one cgroup gains, unless it has replaced one. */
    if (contrast->is_saturated && contrast->grew.count && !contrast_has_gone(contrast))
        return 1;
    /* What the period's work would have taken at the usual speed. */
    work /= isnan(contrast->relative_cpi) ? 1 / factor_of(&machine[MEASURE_IPC])
                                          : contrast->relative_cpi;
    if (has_busy)
        work *= factor_of(&machine[MEASURE_GHZ]);
    return fabs(work - usual) >= least ? THREE_WAY(work, usual) : 0;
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
    if (contrast->is_saturated && factor_of(&machine[MEASURE_CPUS]) < 1)
        return -1;
    if (clock < 0 || cpi > 0 || contrast->slowed_alone || factor_of(&machine[MEASURE_STEAL]) > 1)
        return -1;
    return clock > 0 || cpi < 0 ? 1 : 0;
}

/* Cgroups that were logged seldom have a short incident spread over the time around it. */
static bool has_cgroups(const struct selection *usual, const struct selection *period)
{
    const struct history_rows *cgroups = &period->history->rows[HISTORY_CGROUPS];
    struct time_span span = history_span(period->history, period->ranges[0]);

    return cgroups->list.count && usual->history->rows[HISTORY_CGROUPS].list.count &&
           3 * cgroups->interval <= 2 * (span.end - span.start);
}

/* A faster machine gets more done and a slower one less, with no change in what is asked of it. */
static bool speed_explains_load(const struct contrast *contrast)
{
    bool is_full_and_does_less =
        contrast->is_saturated && factor_of(&contrast->machine[MEASURE_INSTRUCTIONS]) < 1;

    if (contrast->speed < 0)
        return contrast->load < 0 || is_full_and_does_less;
    return contrast->speed > 0 && contrast->load > 0 && !contrast->grew.count;
}

/* The machine was slower though it had room, no more work, and its usual CPI. */
static bool was_slowed_from_outside(const struct contrast *contrast)
{
    return contrast->speed < 0 && contrast->load == 0 && contrast->relative_cpi < SLOWER_CPI &&
           !contrast->slowed_alone && !contrast->is_saturated;
}

/* Gives it its load and speed. `added` is as for load_of(). */
static void judge(const struct selection *usual, const struct selection *period, double added,
                  struct contrast *contrast)
{
    double cpi_noise = contrast_deviations(usual, period) *
                       selection_moments(usual, MEASURE_RELATIVE_CPI).deviation;

    /* Where other cgroups took over the work, only the machine's own IPC says how that fared. */
    if (contrast->grew.count && contrast_has_gone(contrast)) {
        contrast->relative_cpi = NAN;
        added = 0;
    }
    contrast->load = load_of(period->history, contrast, added);
    contrast->speed = speed_of(contrast, cpi_noise);
    if (speed_explains_load(contrast))
        contrast->load = 0;
    /* A small job that happened to run is not to blame for the clock or the hypervisor. */
    if (was_slowed_from_outside(contrast))
        contrast->grew.count = contrast->processes.count = 0;
}

struct contrast contrast_of(struct pool *pool, const struct selection *usual,
                            const struct selection *period)
{
    struct contrast contrast = {.has_cgroups = has_cgroups(usual, period),
                                .is_between_hosts =
                                    strcmp(usual->history->host, period->history->host) != 0,
                                .busiest_chip = busiest(period, HISTORY_CHIPS, ROW_MEMORY),
                                .busiest_node = busiest(period, HISTORY_NODES, ROW_CYCLES)};
    double added = contrast_rows(pool, usual, period, &contrast);

    find_shifts(usual, period, &contrast);
    contrast.cpus = isnan(contrast.machine[MEASURE_CPUS].value)
                        ? period->history->cpus
                        : contrast.machine[MEASURE_CPUS].value;
    contrast.is_saturated =
        contrast.cpus > 0 && contrast.machine[MEASURE_BUSY].value >= SATURATED * contrast.cpus;
    judge(usual, period, added, &contrast);
    return contrast;
}

const char *contrast_kind(const struct contrast *contrast)
{
    static const char *const by_load_and_speed[3][3] = {
        {"slower", "quieter", "quieter and faster"},
        {"slower", NULL, "faster"},
        {"busier and slower", "busier", "busier and faster"}};

    if (contrast->load || contrast->speed)
        return by_load_and_speed[contrast->load + 1][contrast->speed + 1];
    /* Counts that move with the load are no finding where the load has not. */
    for (enum history_measure measure = MEASURE_IPC; measure <= MEASURE_CPU_IMBALANCE; measure++)
        if (contrast->machine[measure].measure)
            return "different";
    if (contrast->machine[MEASURE_CPUS].measure)
        return "different";
    return NULL;
}
