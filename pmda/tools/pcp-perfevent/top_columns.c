/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_columns.h"

#include <err.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/client.h"

#define IPC_KEY "ratio.ipc.ipc"

enum {
    DEFAULT_COLUMNS = 5
};

typedef LIST(const struct column *) match_list;

/* Version 1 had three names for IPC, and an archive that spans the upgrade needs two. */
static void add_ipc(struct pool *pool, column_list *all)
{
    static const char *const names[] = {ROOT ".cgroup." IPC_KEY, ROOT ".ratio.cgroup.ipc",
                                        ROOT ".ratio.cgroup.bundle.ipc"};
    struct column column = {.key = IPC_KEY};

    for (size_t i = COUNT_OF(names); i-- > 0;) {
        if (client_describe(names[i], &column.desc)) {
            column.fallback_metric = column.metric;
            column.metric = names[i];
        }
    }
    if (column.metric)
        list_add(pool, all, column);
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct column *)a)->key, ((const struct column *)b)->key);
}

column_list columns_find(struct pool *pool, const char *subtree)
{
    const char *prefix = pool_printf(pool, ROOT ".%s", subtree);
    bool are_cgroups = strcmp(subtree, "cgroup") == 0;
    text_list names = client_names(pool, prefix);
    column_list all = {0};

    list_each (name, &names) {
        char *key = text_sanitize(pool_copy(pool, *name + strlen(prefix) + 1));
        struct column column = {.metric = *name, .key = key};

        if ((are_cgroups && strcmp(key, IPC_KEY) == 0) || !client_describe(*name, &column.desc) ||
            column.desc.indom == PM_INDOM_NULL)
            continue;
        column.is_secondary = text_ends(key, ".dutycycle") && !text_after(key, "metric.");
        if (column.desc.sem == PM_SEM_COUNTER && text_ends(key, ".value"))
            *strrchr(key, '.') = '\0';
        list_add(pool, &all, column);
    }
    if (are_cgroups)
        add_ipc(pool, &all);
    list_sort(&all, by_key);
    return all;
}

/* The name without its first part; NULL if it has only one. */
static const char *tail_of(const char *name)
{
    const char *dot = strchr(name, '.');

    return dot ? dot + 1 : NULL;
}

static bool ends_in(const char *name, const char *parts)
{
    while (name && !text_alike(name, parts))
        name = tail_of(name);
    return name != NULL;
}

/* How well a word names a column, from the worst to the best. */
enum closeness {
    NO_MATCH,
    WEAK_MATCH, /* the end of a duty cycle's name, or a name without its tma_ */
    END_OF_COUNTER,
    END_OF_IPC_COUNTER,
    END_OF_RATIO,
    END_OF_FORMULA,
    WHOLE_KEY, /* so `cycles` is the event, even beside ipc.cycles */
    WHOLE_NAME
};

static enum closeness closeness_of_end(const struct column *column)
{
    if (column->is_secondary)
        return WEAK_MATCH;
    if (text_after(column->key, "metric."))
        return END_OF_FORMULA;
    if (text_after(column->key, "ratio."))
        return END_OF_RATIO;
    return text_after(column->key, "ipc.") ? END_OF_IPC_COUNTER : END_OF_COUNTER;
}

static enum closeness closeness_of(const struct column *column, const char *word)
{
    const char *without_tma = text_after(column->key, "metric.tma_");

    if (strcmp(column->metric, word) == 0)
        return WHOLE_NAME;
    if (text_alike(column->key, word))
        return WHOLE_KEY;
    if (ends_in(column->key, word) || ends_in(column->metric, word))
        return closeness_of_end(column);
    return without_tma && text_alike(without_tma, word) ? WEAK_MATCH : NO_MATCH;
}

static match_list closest(struct pool *pool, const column_list *all, const char *word)
{
    match_list matches = {0};
    enum closeness best = WEAK_MATCH;

    list_each (column, all) {
        enum closeness own = closeness_of(column, word);

        if (own > best) {
            best = own;
            matches.count = 0;
        }
        if (own == best)
            list_add(pool, &matches, column);
    }
    return matches;
}

static const char *shortest_name(struct pool *pool, const column_list *all,
                                 const struct column *column)
{
    const char *name = text_sanitize(pool_copy(pool, column->metric));

    for (const char *tail = column->key; tail; tail = tail_of(tail)) {
        match_list matches = closest(pool, all, tail);

        if (matches.count == 1 && matches.at[0] == column && strcmp(tail, "dutycycle") != 0)
            name = tail;
    }
    return name;
}

bool columns_have(struct pool *pool, const column_list *all, const char *word)
{
    return closest(pool, all, word).count == 1;
}

static const struct column *column_named(struct pool *pool, const column_list *all,
                                         const char *word, const char *noun)
{
    match_list matches = closest(pool, all, word);
    bool is_ambiguous = matches.count > 1;
    text_list choices = {0};

    if (matches.count == 1)
        return matches.at[0];
    list_each (column, all)
        if (!is_ambiguous && !column->is_secondary)
            list_add(pool, &matches, column);
    list_each (match, &matches)
        list_add(pool, &choices, shortest_name(pool, all, *match));
    errx(EXIT_USAGE, "%s by %s %s called '%s'; give one of %s%s",
         is_ambiguous ? "several metrics" : "no metric", noun, is_ambiguous ? "are" : "is",
         text_sanitize(pool_copy(pool, word)), text_join(pool, &choices, ", ", SIZE_MAX),
         is_ambiguous ? "" : ", or see why not with `pcp perfevent status`");
}

static const char *last_part(const struct column *column)
{
    const char *dot = strrchr(column->key, '.');

    return dot ? dot + 1 : column->key;
}

/* Whether what follows an event's name is only its modifiers, as in cycles_u. It may be NULL. */
static bool is_modifiers(const char *rest)
{
    return rest && (!*rest || (*rest == '_' && !rest[strspn(rest, "_ukhIGHDe")]));
}

bool column_is_clock(const struct column *column)
{
    const char *name = last_part(column);
    const char *clock = strcasestr(name, "cpu_clock") ?: strcasestr(name, "task_clock");

    return clock && is_modifiers(text_after(strchr(clock, '_'), "_clock"));
}

/* Two bundles can have the same output, and one of them is enough. */
static void add_if_new(struct pool *pool, match_list *chosen, const struct column *column)
{
    if (!column || column->is_secondary || chosen->count == DEFAULT_COLUMNS)
        return;
    list_each (other, chosen)
        if (text_alike(last_part(*other), last_part(column)) ||
            (column_is_clock(*other) && column_is_clock(column)))
            return;
    list_add(pool, chosen, column);
}

static const struct column *first_served(struct pool *pool, const column_list *all,
                                         const char *names)
{
    text_list words = text_split(pool, names, " ");

    list_each (word, &words) {
        match_list matches = closest(pool, all, *word);

        if (matches.count)
            return matches.at[0];
        list_each (column, all)
            if (is_modifiers(text_after(last_part(column), *word)))
                return column;
    }
    return NULL;
}

static match_list useful_columns(struct pool *pool, const column_list *all)
{
    /* Of each line, the first that is served. */
    static const char *const extras[] = {
        "task_clock cpu_clock", "ipc instructions",
        "llc_mpki l2_mpki l1d_mpki llc_misses cache_misses l2_misses l1d_misses"};
    match_list chosen = {0};

    add_if_new(
        pool, &chosen,
        first_served(pool, all,
                     "cycles cpu_cycles task_clock cpu_clock slots instructions page_faults"));
    /* A ratio would put a cgroup that has hardly run at the top. */
    list_each (column, all)
        if (!chosen.count && column->desc.sem == PM_SEM_COUNTER)
            add_if_new(pool, &chosen, column);
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        add_if_new(pool, &chosen, first_served(pool, all, extras[i]));
    /* The user's own formulas, then other ratios, and then anything. */
    list_each (column, all)
        if (column->desc.sem != PM_SEM_COUNTER)
            add_if_new(pool, &chosen, column);
    list_each (column, all)
        add_if_new(pool, &chosen, column);
    return chosen;
}

static void find_unit(struct pool *pool, struct column *column)
{
    const pmUnits *units = &column->desc.units;
    char text[64];

    column->factor = 1;
    if (column->desc.sem != PM_SEM_COUNTER) {
        column->unit = client_label(pool, column->desc.pmid, "units")
                           ?: pool_copy(pool, pmUnitsStr_r(units, text, sizeof(text)));
    } else if (units->dimTime || column_is_clock(column)) {
        column->unit = "%CPU";
        column->factor = 100.0 / SECOND;
    } else {
        column->unit = units->dimSpace ? "bytes/s" : "/s";
    }
}

column_list columns_choose(struct pool *pool, const column_list *all, const text_list *words,
                           const char *noun)
{
    match_list matches = words->count ? (match_list){0} : useful_columns(pool, all);
    column_list chosen = {0};

    list_each (word, words)
        list_add(pool, &matches, column_named(pool, all, *word, noun));
    list_each (match, &matches) {
        struct column column = **match;

        column.heading = shortest_name(pool, all, *match);
        find_unit(pool, &column);
        list_add(pool, &chosen, column);
    }
    return chosen;
}
