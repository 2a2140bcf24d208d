/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Those that suffer from a neighbour use more CPU time too, for the same instructions. So a cgroup
 * has grown only by the CPU time of its further instructions, or by its further cache misses.
 */
#include "tools/pcp-perfevent/contrast_rows.h"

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

/* One row in both selections. */
struct pair {
    const struct history_row *row;
    struct moments usual[ROW_MEASURES], now[ROW_MEASURES];
    double usual_ipc, ipc;
    double slowdown, weight; /* its CPI over the usual, and the cycles that this applies to */
};

struct comparison {
    struct pool *pool;
    LIST(struct pair) pairs;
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

/* NULL if there is none. On another host, a pod of the same name has another path. */
static const struct history_row *counterpart(const struct history_rows *rows,
                                             const struct history_row *row)
{
    return table_get_text(&rows->by_instance, row->instance)
               ?: table_get_text(&rows->by_name, row->name);
}

static void measure_row(const struct selection *selection, enum history_kind kind,
                        const struct history_row *row, struct moments *moments)
{
    const struct history_rows *rows = &selection->history->rows[kind];

    for (enum row_measure measure = 0; measure <= ROW_LLC_MISSES; measure++) {
        const struct timeline absent = {.outside = rows->outside[measure]};

        moments[measure] =
            history_moments(selection->history, row ? &row->timelines[measure] : &absent, NULL,
                            selection->ranges, selection->count);
    }
}

/* Both are taken over the same intervals, as one of the two may have been shed in some. */
static double ipc_of(const struct selection *selection, const struct history_row *row)
{
    double instructions = 0, cycles = 0;

    for (size_t range = 0; row && range < selection->count; range++) {
        for (size_t i = selection->ranges[range].first; i < selection->ranges[range].end; i++) {
            struct time_span interval = selection->history->intervals.at[i];
            double time = (double)(interval.end - interval.start);
            double dividend = timeline_at(&row->timelines[ROW_INSTRUCTIONS], i);
            double divisor = timeline_at(&row->timelines[ROW_CYCLES], i);

            if (dividend > 0 && divisor > 0) {
                instructions += time * dividend;
                cycles += time * divisor;
            }
        }
    }
    return cycles > 0 ? instructions / cycles : NAN;
}

static bool lives_in(const struct timeline *load, const struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        if (load->first < selection->ranges[i].end &&
            load->first + load->values.count > selection->ranges[i].first)
            return true;
    return false;
}

/* It has the rows that ran in `period`. */
static struct comparison compare(struct pool *pool, const struct selection *usual,
                                 const struct selection *period, enum history_kind kind)
{
    const struct history_rows *rows = &period->history->rows[kind];
    struct comparison comparison = {pool, .load = load_measure(rows),
                                    .deviations = contrast_deviations(usual, period)};

    comparison.least_load =
        least_change_of(period->history, MEASURE_BUSY).amount / 4 * load_of_a_cpu(comparison.load);
    list_each (row, &rows->list) {
        const struct history_row *usual_row = counterpart(&usual->history->rows[kind], *row);
        struct pair pair = {.row = *row};

        if (!lives_in(&(*row)->timelines[comparison.load], period))
            continue;
        measure_row(usual, kind, usual_row, pair.usual);
        measure_row(period, kind, *row, pair.now);
        pair.usual_ipc = ipc_of(usual, usual_row);
        pair.ipc = ipc_of(period, *row);
        pair.slowdown = pair.usual_ipc / pair.ipc;
        if (!isnan(pair.slowdown) && !(*row)->has_children)
            pair.weight = fmin(pair.usual[ROW_CYCLES].mean, pair.now[ROW_CYCLES].mean);
        list_add(pool, &comparison.pairs, pair);
    }
    return comparison;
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

/* In the unit of the load; 0 unless it stands out. */
static double added_work(const struct comparison *comparison, const struct pair *pair)
{
    enum row_measure work =
        isnan(increase(pair, ROW_INSTRUCTIONS)) ? comparison->load : ROW_INSTRUCTIONS;
    double added = increase(pair, work) / pair->now[work].mean * pair->now[comparison->load].mean;

    return has_grown(comparison, pair, work, GROWTH_MIN) && added >= comparison->least_load ? added
                                                                                            : 0;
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

/* `work` gets what they added between them. */
static row_shift_list find_growth(const struct comparison *comparison, double *work)
{
    const struct measure_info *load =
        &measures[comparison->load == ROW_BUSY ? MEASURE_BUSY : MEASURE_CYCLES];
    double usual_load = 0, usual_misses = 0;
    row_shift_list grew = {0};

    *work = 0;
    list_each (pair, &comparison->pairs) {
        if (pair->row->parent)
            continue;
        usual_load += fmax(pair->usual[comparison->load].mean, 0);
        usual_misses += fmax(pair->usual[ROW_LLC_MISSES].mean, 0);
        *work += added_work(comparison, pair);
    }
    list_each (pair, &comparison->pairs) {
        double added = added_work(comparison, pair),
               misses = added_misses(comparison, pair, usual_misses);
        /* Each is its part of the rise, so that neither counts for more when the machine was idle.
         */
        struct row_shift shift = {pair->row, shift_of(pair, comparison->load, load),
                                  .score = added > 0 ? added / (usual_load + added) : 0};

        if (misses > 0) {
            shift.misses = shift_of(pair, ROW_LLC_MISSES, &row_misses);
            if (comparison->misses_matter || added == 0)
                shift.score += misses / (usual_misses + misses);
        }
        if (added == 0 && misses > 0)
            shift.shift = shift.misses;
        if (shift.score > 0)
            list_add(comparison->pool, &grew, shift);
    }
    return largest(comparison->pool, &grew);
}

/* The same index as MEASURE_RELATIVE_CPI, without one cgroup if that is not NULL. */
static double relative_cpi(const struct comparison *comparison, const struct history_row *without,
                           double *cycles)
{
    double cost = 0;

    *cycles = 0;
    list_each (pair, &comparison->pairs) {
        if (pair->weight > 0 && pair->row != without) {
            cost += pair->weight * pair->slowdown;
            *cycles += pair->weight;
        }
    }
    return *cycles > 0 ? cost / *cycles : NAN;
}

static row_shift_list find_suffering(const struct comparison *comparison, double cycles)
{
    row_shift_list suffered = {0};

    list_each (pair, &comparison->pairs) {
        double lost = pair->weight * (pair->slowdown - 1);
        /* It runs other code now, so its IPC says nothing of how its usual work fared. */
        bool is_transformed =
            pair->now[ROW_INSTRUCTIONS].mean > 3 * pair->usual[ROW_INSTRUCTIONS].mean;

        if (pair->slowdown >= SLOWDOWN_MIN && lost >= 0.005 * cycles && !is_transformed)
            list_add(comparison->pool, &suffered,
                     {pair->row, {&row_ipc, pair->usual_ipc, pair->ipc}, .score = lost});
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
    struct comparison cgroups = compare(&scratch, usual, period, HISTORY_CGROUPS);
    struct comparison reverse = compare(&scratch, period, usual, HISTORY_CGROUPS);
    struct comparison processes = compare(&scratch, usual, period, HISTORY_PROCESSES);
    double all_cycles = fmin(selection_moments(usual, MEASURE_CYCLES).mean,
                             selection_moments(period, MEASURE_CYCLES).mean);
    double work, work_gone, unused, cycles;

    cgroups.pool = reverse.pool = processes.pool = pool;
    contrast->relative_cpi = relative_cpi(&cgroups, NULL, &cycles);
    cgroups.misses_matter = processes.misses_matter = contrast->relative_cpi >= SLOWER_CPI;
    contrast->grew = find_growth(&cgroups, &work);
    contrast->processes = find_growth(&processes, &unused);
    contrast->shrank = find_growth(&reverse, &work_gone);
    list_each (shift, &contrast->shrank) {
        swap_sides(&shift->shift);
        swap_sides(&shift->misses);
    }
    /* Cgroups with a minor part of the machine's work say little of the machine. */
    if (cycles < all_cycles / 2)
        contrast->relative_cpi = NAN;
    if (!is_idle(usual->history, selection_moments(usual, MEASURE_BUSY).mean, cycles)) {
        contrast->suffered = find_suffering(&cgroups, cycles);
        blame_lone_sufferer(&cgroups, contrast,
                            work / load_of_a_cpu(cgroups.load) * load_of_a_cpu(ROW_CYCLES));
    }
    pool_free(&scratch);
    return (work - work_gone) / load_of_a_cpu(cgroups.load);
}
