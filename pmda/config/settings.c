/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/settings.h"

#include <libgen.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"

enum {
    ROTATION_MAX_MS = 1000,
    DAY_S = 24 * 60 * 60
};

static const char *const aggregations[AGGREGATIONS] = {
    [PER_CORE] = "core", [PER_DIE] = "die", [PER_SOCKET] = "socket",
    [PER_NODE] = "node", [PER_L3] = "l3",   [PER_CORE_TYPE] = "core_type"};

const char *aggregation_name(enum aggregation aggregation)
{
    return aggregations[aggregation];
}

void settings_seconds(struct problems *problems, struct origin origin, const char *value,
                      uint64_t least, uint64_t *seconds)
{
    static const struct {
        const char *name;
        unsigned seconds;
    } units[] = {{"seconds", 1}, {"secs", 1}, {"minutes", 60}, {"mins", 60}, {"hours", 60 * 60}};
    uint64_t number;
    const char *unit = text_scan_number(value, &number);

    /* As in PCP, any beginning of a unit will do. */
    for (size_t i = 0; unit && number <= DAY_S && i < COUNT_OF(units); i++) {
        uint64_t total = number * units[i].seconds;

        if (text_after(units[i].name, unit + strspn(unit, BLANKS)) && total >= least &&
            total <= DAY_S) {
            *seconds = total;
            return;
        }
    }
    problem_add(problems, SEVERITY_ERROR, origin,
                "'%.60s' is not a usable time; write one such as 90s or 5min, of at most 24h",
                value);
}

void settings_report_unknown(struct problems *problems, struct origin origin, const char *key,
                             const char *known)
{
    struct pool *pool = problems->pool;
    text_list keys = text_split(pool, known, ", ");
    struct spelling spelling = spelling_start(key);

    spelling_compare_all(&spelling, &keys);
    problem_add(problems, SEVERITY_ERROR, origin, "unknown setting '%.60s'; %s", key,
                spelling_advice(pool, &spelling, pool_printf(pool, "this section has %s", known)));
}

static void set_tables(struct config *config, struct origin origin, const char *path)
{
    struct pool *pool = &config->pool;

    if (!*path)
        problem_add(&config->problems, SEVERITY_ERROR, origin,
                    "no directory is named, so the line is ignored; write tables = /some/dir");
    else if (*path == '/')
        config->tables = pool_copy(pool, path);
    else
        config->tables = pool_printf(pool, "%s/%s", dirname(pool_copy(pool, config->path)), path);
}

static void add_aggregation(struct config *config, struct origin origin, const char *word)
{
    struct spelling spelling = spelling_start(word);

    config->per_origin = origin;
    for (int i = 0; i < AGGREGATIONS; i++) {
        if (text_alike(word, aggregations[i])) {
            config->per[i] = true;
            return;
        }
        spelling_compare(&spelling, aggregations[i]);
    }
    problem_add(&config->problems, SEVERITY_ERROR, origin,
                "'%.60s' is no way to divide the machine; %s", word,
                spelling_advice(&config->pool, &spelling,
                                "choose from core, die, socket, node, l3 and core_type"));
}

/* The position of the value among the choices, or else `otherwise`. */
static int choose(struct problems *problems, struct origin origin, const char *value,
                  const char *choices, int otherwise)
{
    text_list words = text_split(problems->pool, choices, ", ");

    list_each (word, &words)
        if (text_alike(*word, value))
            return (int)(word - words.at);
    problem_add(problems, SEVERITY_ERROR, origin,
                "'%.60s' is not understood, so the line is ignored; write one of %s", value,
                choices);
    return otherwise;
}

bool settings_yes_or_no(struct problems *problems, struct origin origin, const char *value,
                        bool *answer)
{
    int choice = choose(problems, origin, value, "no, yes, false, true, off, on, 0, 1", -1);

    if (choice >= 0)
        *answer = choice % 2 == 1;
    return choice >= 0;
}

static void set_guests(struct config *config, struct origin origin, const char *value)
{
    bool answer;

    if (settings_yes_or_no(&config->problems, origin, value, &answer))
        config->guests = answer ? GUESTS_YES : GUESTS_NO;
}

/* The percent sign is required, since 0.01 could mean either. */
static void set_max_overhead(struct config *config, struct origin origin, const char *value)
{
    char *number = pool_slice(&config->pool, value, strcspn(value, "%"));
    double percent;

    if (strcmp(value + strlen(number), "%") == 0 && text_to_real(text_trim(number), &percent) &&
        percent >= 0.001 && percent <= 100)
        config->max_overhead = percent / 100;
    else
        problem_add(&config->problems, SEVERITY_ERROR, origin,
                    "'%.60s' is not a usable share, so the line is ignored; write one such as "
                    "0.5%%, from 0.001%% to 100%%",
                    value);
}

static void set_rotation(struct config *config, struct origin origin, const char *value)
{
    uint64_t number;
    const char *unit = text_scan_number(value, &number);

    if (unit)
        unit += strspn(unit, BLANKS);
    if (unit && (text_alike(unit, "ms") || text_alike(unit, "msec")) && number >= 1 &&
        number <= ROTATION_MAX_MS) {
        config->rotation_ms = (unsigned)number;
        config->rotation_origin = origin;
        return;
    }
    problem_add(&config->problems, SEVERITY_ERROR, origin,
                "'%.60s' is not a usable interval, so the line is ignored; write one such as "
                "100ms, from 1ms to %dms",
                value, ROTATION_MAX_MS);
}

static void set_cpus(struct config *config, struct origin origin, const char *value,
                     const text_list *words)
{
    struct pool *pool = &config->pool;
    struct idset cpus;

    if (words->count && idset_parse(pool, text_join(pool, words, ",", SIZE_MAX), &cpus))
        config->cpus = cpus;
    else
        problem_add(&config->problems, SEVERITY_ERROR, origin,
                    "'%.60s' is not a CPU list, so the line is ignored; write cpus = 0-3,8", value);
}

void settings_agent(struct config *config, struct origin origin, const char *key, char *value)
{
    struct pool *pool = &config->pool;
    const char *unquoted = text_unquote(value);
    text_list words = text_split(pool, unquoted, "," BLANKS);

    if (text_alike(key, "tables"))
        set_tables(config, origin, unquoted);
    else if (text_alike(key, "cpuid"))
        config->cpuid = *unquoted ? text_sanitize(pool_copy(pool, unquoted)) : NULL;
    else if (text_alike(key, "window"))
        settings_seconds(&config->problems, origin, unquoted, 1, &config->window_s);
    else if (text_alike(key, "per"))
        list_each (word, &words)
            add_aggregation(config, origin, *word);
    else if (text_alike(key, "guests"))
        set_guests(config, origin, unquoted);
    else if (text_alike(key, "cgroup_method"))
        config->cgroup_method = (enum cgroup_method)choose(
            &config->problems, origin, unquoted, "auto, bpf, events", (int)config->cgroup_method);
    else if (text_alike(key, "max_overhead"))
        set_max_overhead(config, origin, unquoted);
    else if (text_alike(key, "rotation"))
        set_rotation(config, origin, unquoted);
    else if (text_alike(key, "cpus"))
        set_cpus(config, origin, unquoted, &words);
    else
        settings_report_unknown(&config->problems, origin, key,
                                "cpus, per, window, tables, cpuid, guests, cgroup_method, "
                                "max_overhead, rotation");
}
