/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Those that suffer from a neighbour use more CPU time too, for the same instructions. So a cgroup
 * has grown only by the CPU time of its further instructions, or by its further cache misses.
 */
#include "tools/pcp-perfevent/contrast_rows.h"

#include "tools/pcp-perfevent/contrast_pairs.h"
#include "tools/pcp-perfevent/signals.h"

enum {
    LISTED = 5
};

#define GROWTH_MIN 0.2       /* of its own usual work */
#define MISSES_FACTOR 2      /* times its own usual misses */
#define MISSES_SHARE 0.3     /* of all the cgroups' usual misses */
#define SLOWDOWN_MIN 1.1     /* times its own usual CPI */
#define OTHERS_SLOWDOWN 0.15 /* of the one that slowed most, if that is to have slowed alone */
#define LISTED_SHARE 0.15    /* of the first row's score */

static const struct measure_info row_ipc = {"ipc", "IPC", "", MEASURES};
static const struct measure_info row_cpi = {"cpi", "cycles per instruction", "", MEASURES};
static const struct measure_info row_misses = {"llc_misses", "last-level misses", "/s", MEASURES};

struct comparison {
    struct pool *pool;
    pair_list pairs;
    enum row_measure load;
    double deviations;
    bool misses_matter; /* they do if the neighbours slowed */
    double least_load;  /* that is worth naming a row for */
};

double contrast_deviations(const struct selection *usual, const struct selection *period)
{
    /* The user chose two periods, so any difference between them is a fact, and none is a guess. */
    return usual->history == period->history ? 3 : 0;
}

static struct comparison compare(struct pool *pool, struct pool *scratch,
                                 const struct selection *usual, const struct selection *period,
                                 enum history_kind kind)
{
    enum row_measure load = period->history->rows[kind].load;

    return (struct comparison){pool, pair_rows(scratch, usual, period, kind), load,
                               contrast_deviations(usual, period),
                               .least_load = least_change_of(period->history, MEASURE_BUSY).amount /
                                             4 * load_of_a_cpu(load)};
}

/* Its CPI over the usual. */
static double slowdown_of(const struct pair *pair)
{
    return pair->usual_ipc / pair->ipc;
}

/* The cycles that its slowdown applies to. Those of a parent are counted for its children. */
static double weight_of(const struct pair *pair)
{
    if (isnan(slowdown_of(pair)) || pair->row->has_children)
        return 0;
    return fmin(pair->usual[ROW_CYCLES].mean, pair->now[ROW_CYCLES].mean);
}

static double increase(const struct pair *pair, enum row_measure measure)
{
    return pair->now[measure].mean - pair->usual[measure].mean;
}

static bool has_grown(const struct comparison *comparison, const struct pair *pair,
                      enum row_measure measure, double share)
{
    return increase(pair, measure) > fmax(share * pair->usual[measure].mean,
                                          comparison->deviations * pair->usual[measure].deviation);
}

/* In the unit of the load; 0 unless it stands out from the row's own noise. */
static double added_work(const struct comparison *comparison, const struct pair *pair)
{
    enum row_measure work =
        isnan(increase(pair, ROW_INSTRUCTIONS)) ? comparison->load : ROW_INSTRUCTIONS;

    if (!has_grown(comparison, pair, work, GROWTH_MIN))
        return 0;
    return increase(pair, work) / pair->now[work].mean * pair->now[comparison->load].mean;
}

static double added_misses(const struct comparison *comparison, const struct pair *pair,
                           double all_usual)
{
    bool stands_out = has_grown(comparison, pair, ROW_LLC_MISSES, MISSES_FACTOR - 1) &&
                      increase(pair, ROW_LLC_MISSES) >= MISSES_SHARE * all_usual;

    return stands_out ? increase(pair, ROW_LLC_MISSES) : 0;
}

static int by_score(const void *a, const void *b)
{
    const struct row_shift *left = a, *right = b;

    return THREE_WAY(right->score, left->score)
               ?: strcmp(left->row->instance, right->row->instance);
}

static bool is_below(const struct history_row *row, const struct history_row *above)
{
    while (row && row->parent != above)
        row = row->parent;
    return row != NULL;
}

/* A cgroup is named for what happened in it only if none below it accounts for most of that. */
static row_shift_list largest(struct pool *pool, row_shift_list *all)
{
    row_shift_list kept = {0};

    list_sort(all, by_score);
    list_each (shift, all) {
        bool is_explained = false;

        if (kept.count == LISTED || shift->score < LISTED_SHARE * all->at[0].score)
            break;
        list_each (other, all)
            is_explained |= is_below(other->row, shift->row) && 2 * other->score > shift->score;
        if (!is_explained)
            list_add(pool, &kept, *shift);
    }
    return kept;
}

static struct shift shift_of(const struct pair *pair, enum row_measure measure,
                             const struct measure_info *info)
{
    return (struct shift){info, pair->usual[measure].mean, pair->now[measure].mean};
}

static const struct measure_info *load_info(const struct comparison *comparison)
{
    return &measures[comparison->load == ROW_BUSY ? MEASURE_BUSY : MEASURE_CYCLES];
}

/* In CPUs. */
static double all_added_work(const struct comparison *comparison)
{
    double work = 0;

    list_each (pair, &comparison->pairs)
        if (!pair->row->parent)
            work += added_work(comparison, pair);
    return work / load_of_a_cpu(comparison->load);
}

static double usual_sum(const struct comparison *comparison, enum row_measure measure)
{
    double sum = 0;

    list_each (pair, &comparison->pairs)
        if (!pair->row->parent && pair->usual[measure].mean > 0)
            sum += pair->usual[measure].mean;
    return sum;
}

/* A score adds the row's shares of the load and of the misses, so that the two weigh the same. */
static row_shift_list find_growth(const struct comparison *comparison)
{
    double usual_load = usual_sum(comparison, comparison->load);
    double usual_misses = usual_sum(comparison, ROW_LLC_MISSES);
    row_shift_list grew = {0};

    list_each (pair, &comparison->pairs) {
        double added = added_work(comparison, pair);
        double misses = added_misses(comparison, pair, usual_misses);
        bool has_more_work = added >= comparison->least_load;
        struct row_shift shift = {pair->row, pair->replaced,
                                  .shift = shift_of(pair, comparison->load, load_info(comparison))};

        if (has_more_work)
            shift.score = added / (usual_load + added);
        if (misses > 0)
            shift.misses = shift_of(pair, ROW_LLC_MISSES, &row_misses);
        if (misses > 0 && (comparison->misses_matter || !has_more_work))
            shift.score += misses / (usual_misses + misses);
        /* At a higher IPC or clock speed, more work need not take more CPU time. */
        if (has_more_work && shift.shift.value < (1 + GROWTH_MIN / 2) * shift.shift.usual)
            shift.shift = shift_of(pair, ROW_INSTRUCTIONS, &measures[MEASURE_INSTRUCTIONS]);
        if (!has_more_work)
            shift.shift = shift.misses;
        if (shift.score > 0)
            list_add(comparison->pool, &grew, shift);
    }
    return largest(comparison->pool, &grew);
}

/* A build's jobs are each too small to be named, and can fill the machine between them. */
static struct small_cgroups find_small_cgroups(const struct comparison *comparison)
{
    struct small_cgroups small = {.sum.measure = load_info(comparison)};
    double most = 0, all = 0;

    list_each (pair, &comparison->pairs) {
        double added = added_work(comparison, pair);

        if (pair->row->has_children ||
            !(added > comparison->least_load / 100 && added < comparison->least_load))
            continue;
        small.count++;
        small.sum.usual += pair->usual[comparison->load].mean;
        small.sum.value += pair->now[comparison->load].mean;
        all += added;
        if (added > most) {
            most = added;
            small.largest = pair->row;
        }
    }
    if (all < 2 * comparison->least_load ||
        all < all_added_work(comparison) * load_of_a_cpu(comparison->load) / 3)
        small.count = 0;
    return small;
}

/* The same index as MEASURE_RELATIVE_CPI, without one cgroup if that is not NULL. */
static double relative_cpi(const struct comparison *comparison, const struct history_row *without,
                           double *cycles)
{
    double cost = 0;

    *cycles = 0;
    list_each (pair, &comparison->pairs) {
        if (weight_of(pair) > 0 && pair->row != without) {
            cost += weight_of(pair) * slowdown_of(pair);
            *cycles += weight_of(pair);
        }
    }
    return *cycles > 0 ? cost / *cycles : NAN;
}

static row_shift_list find_suffering(const struct comparison *comparison, double cycles)
{
    row_shift_list suffered = {0};

    list_each (pair, &comparison->pairs) {
        double lost = weight_of(pair) * (slowdown_of(pair) - 1);
        /* It runs other code now, so its IPC says nothing of how its usual work fared. */
        bool is_transformed =
            pair->now[ROW_INSTRUCTIONS].mean > 3 * pair->usual[ROW_INSTRUCTIONS].mean;

        if (slowdown_of(pair) >= SLOWDOWN_MIN && lost >= 0.005 * cycles && !is_transformed)
            list_add(
                comparison->pool, &suffered,
                {pair->row, pair->replaced, {&row_ipc, pair->usual_ipc, pair->ipc}, .score = lost});
    }
    return largest(comparison->pool, &suffered);
}

/* A cgroup that slowed while its neighbours did not has changed itself, as by a new version. */
static void blame_lone_sufferer(const struct comparison *comparison, struct contrast *contrast,
                                double work_in_cycles)
{
    const struct row_shift *first = contrast->suffered.at;
    row_shift_list grew = {0};
    double cycles, others;

    if (!contrast->suffered.count)
        return;
    others = relative_cpi(comparison, first->row, &cycles);
    if (!(others - 1 < OTHERS_SLOWDOWN * (first->shift.usual / first->shift.value - 1)) ||
        work_in_cycles > first->score)
        return;
    contrast->slowed_alone = first->row;
    list_add(comparison->pool, &grew,
             {first->row,
              first->replaced,
              {&row_cpi, 1 / first->shift.usual, 1 / first->shift.value},
              .score = first->score});
    list_each (other, &contrast->grew) {
        if (other->row == first->row)
            grew.at[0].misses = other->misses;
        else
            list_add(comparison->pool, &grew, *other);
    }
    contrast->grew = grew;
}

static void swap_sides(struct shift *shift)
{
    *shift = (struct shift){shift->measure, shift->value, shift->usual};
}

double contrast_rows(struct pool *pool, const struct selection *usual,
                     const struct selection *period, struct contrast *contrast)
{
    struct pool scratch = {0};
    struct comparison cgroups = compare(pool, &scratch, usual, period, HISTORY_CGROUPS);
    struct comparison reverse = compare(pool, &scratch, period, usual, HISTORY_CGROUPS);
    struct comparison processes = compare(pool, &scratch, usual, period, HISTORY_PROCESSES);
    double all_cycles = fmin(selection_moments(usual, MEASURE_CYCLES).mean,
                             selection_moments(period, MEASURE_CYCLES).mean);
    double work = all_added_work(&cgroups), work_gone = all_added_work(&reverse), cycles;

    contrast->relative_cpi = relative_cpi(&cgroups, NULL, &cycles);
    cgroups.misses_matter = processes.misses_matter = contrast->relative_cpi >= SLOWER_CPI;
    contrast->grew = find_growth(&cgroups);
    contrast->small = find_small_cgroups(&cgroups);
    contrast->processes = find_growth(&processes);
    contrast->shrank = find_growth(&reverse);
    list_each (shift, &contrast->shrank) {
        swap_sides(&shift->shift);
        swap_sides(&shift->misses);
    }
    /* Cgroups with a minor part of the machine's work say little of the machine. */
    if (cycles < all_cycles / 2)
        contrast->relative_cpi = NAN;
    if (!is_idle(usual->history, selection_moments(usual, MEASURE_BUSY).mean, cycles)) {
        contrast->suffered = find_suffering(&cgroups, cycles);
        blame_lone_sufferer(&cgroups, contrast, work * load_of_a_cpu(ROW_CYCLES));
    }
    pool_free(&scratch);
    return work - work_gone;
}
