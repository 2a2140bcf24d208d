/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/event_tables.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"
#include "machine/corrections.h"
#include "machine/cpuid.h"

#define SOURCE_CURE "`make tables` takes them from Linux's source, and [agent] tables names others"
#define NEWEST_CURE "`make tables LINUX=sid` takes the newest"

/* In place of a CPU's directory, for the metrics that perf has on every CPU. */
static const char common_directory[] = "common/common";

struct loader {
    struct event_tables *tables;
    const char *directory;
};

void event_tables_begin(struct machine *machine, const char *root, const char *cpuid)
{
    struct event_tables *tables = &machine->tables;
    const char *variable = getenv("PERFEVENT_TABLES");

    tables->depth++;
    /* Another root comes only with a reload, which clears the tables. */
    if (tables->depth > 1 || tables->root)
        return;
    if (!root && variable && *variable)
        root = variable;
    tables->root_was_chosen = root != NULL;
    tables->root = root ? pool_copy(&tables->pool, root)
                        : file_beside_program(&tables->pool, "tables") ?: "tables";
    tables->chosen_cpuid = cpuid ? pool_copy(&tables->pool, cpuid) : NULL;
    tables->reader.problems.pool = &tables->pool;
}

static void forget_answers(struct event_tables *tables)
{
    tables->asked = (struct table){0};
    memset(&tables->metrics, 0, sizeof(tables->metrics));
}

static const struct core_tables *tables_of(const struct event_tables *tables, const struct pmu *pmu)
{
    list_each (core, &tables->cores)
        if (core->pmu == pmu)
            return core;
    return NULL;
}

static void add_core(struct machine *machine, const struct pmu *pmu)
{
    struct event_tables *tables = &machine->tables;
    struct core_tables core = {
        .pmu = pmu, .cpuid = tables->chosen_cpuid ?: cpuid_read(&tables->pool, machine, pmu)};

    if (!core.cpuid) {
        tables->reader.transient_error = errno ?: tables->reader.transient_error;
        return;
    }
    core.directory =
        mapfile_find(&tables->reader, &tables->pool, &tables->architectures, core.cpuid);
    if (tables->reader.transient_error)
        return;
    list_add(&tables->pool, &tables->cores, core);
    /* Its CPUs may just have come online, and it may have events that were asked for before. */
    forget_answers(tables);
}

static void identify(struct machine *machine)
{
    struct event_tables *tables = &machine->tables;

    if (tables->used)
        return;
    tables->used = true;
    if (!tables->architectures.count) {
        struct pool scratch = {0};
        text_list found = mapfile_architectures(&tables->reader, &scratch, tables->root);

        list_each (path, &found)
            list_add(&tables->pool, &tables->architectures, pool_copy(&tables->pool, *path));
        pool_free(&scratch);
    }
    if (!tables->architectures.count && tables->root_was_chosen)
        problem_add(&tables->reader.problems, SEVERITY_WARNING, (struct origin){tables->root, 0},
                    "there are no event tables here; name a directory laid out as Linux's "
                    "tools/perf/pmu-events/arch");
    list_each (pmu, &machine->cores)
        if (tables->architectures.count && !tables_of(tables, *pmu))
            add_core(machine, *pmu);
}

static void add_record(void *state, const struct table_record *record)
{
    const struct loader *loader = state;
    struct event_tables *tables = loader->tables;
    struct pool *pool = &tables->all.pool;
    struct table_event *event;
    struct table_metric *metric;
    table_event_list *named;
    const char *key;

    if (tables->all.events.count + tables->all.metrics.count >= TABLE_EVENTS_MAX) {
        problem_add(&tables->reader.problems, SEVERITY_WARNING, (struct origin){tables->root, 0},
                    "this CPU's tables have more than %d entries, and the rest are ignored; "
                    "remove some",
                    TABLE_EVENTS_MAX);
        return;
    }
    if (!loader->directory && !table_record_field(record, "Compat"))
        return;
    if ((metric = table_metric_make(pool, record))) {
        metric->directory = loader->directory;
        list_add(pool, &tables->all.metrics, metric);
    }
    if (!(event = table_event_make(pool, record)))
        return;
    event->directory = loader->directory;
    key = text_fold(pool, event->alias.name);
    named = table_get_or_add(pool, &tables->all.by_name, key, strlen(key), sizeof(*named));
    list_add(pool, named, event);
    list_add(pool, &tables->all.events, event);
}

static bool some_pmu_has_an_identifier(struct machine *machine)
{
    list_each (pmu, &machine->pmus)
        if ((*pmu)->present && pmu_file(*pmu, "identifier"))
            return true;
    return false;
}

static void read_all(struct machine *machine)
{
    struct event_tables *tables = &machine->tables;
    table_directory_list system = {0};
    struct table seen = {0};
    const char *common;

    identify(machine);
    if (tables->all.read)
        return;
    tables->all.read = true;
    list_each (core, &tables->cores) {
        const char *path = core->directory.path;

        if (path && table_add_text(&tables->all.pool, &seen, path))
            table_files_visit(&tables->reader, core->directory.architecture, path, add_record,
                              &(struct loader){tables, path});
    }
    /* That directory's other files have the generic and software events, which need no tables. */
    common = pool_printf(&tables->all.pool, "%s/%s/metrics.json", tables->root, common_directory);
    if (sysfs_inode(common) || sysfs_error_is_transient(errno))
        table_files_visit(&tables->reader, tables->root, common, add_record,
                          &(struct loader){tables, common_directory});
    if (some_pmu_has_an_identifier(machine))
        system =
            mapfile_system_directories(&tables->reader, &tables->all.pool, &tables->architectures);
    list_each (directory, &system)
        table_files_visit(&tables->reader, directory->architecture, directory->path, add_record,
                          &(struct loader){tables, NULL});
}

const table_event_list *event_tables_all(struct machine *machine)
{
    read_all(machine);
    return &machine->tables.all.events;
}

const table_event_list *event_tables_find(struct machine *machine, const char *name)
{
    struct event_tables *tables = &machine->tables;
    struct pool *pool = &tables->pool, scratch = {0};
    const char *key = text_fold(&scratch, name);
    table_event_list *kept;

    identify(machine);
    if (!(kept = table_get_text(&tables->asked, key))) {
        const table_event_list *named;

        read_all(machine);
        kept = pool_new(pool, table_event_list);
        if ((named = table_get_text(&tables->all.by_name, key)))
            list_each (event, named)
                list_add(pool, kept, table_event_copy(pool, *event));
        table_put_text(pool, &tables->asked, pool_copy(pool, key), kept);
    }
    pool_free(&scratch);
    return kept;
}

static bool is_for(const struct machine *machine, const char *unit, const char *compat,
                   const char *directory, struct pmu *pmu)
{
    const char *identifier;

    if (unit ? !pmu_name_is_of_unit(pmu->name, unit) : !pmu_has(pmu, PMU_CORE))
        return false;
    if (pmu_has(pmu, PMU_CORE)) {
        const struct core_tables *core = tables_of(&machine->tables, pmu);

        return core && core->directory.path && directory &&
               strcmp(core->directory.path, directory) == 0;
    }
    if (!compat)
        return true;
    identifier = pmu_file(pmu, "identifier");
    return identifier && pattern_match(compat, identifier) == PATTERN_MATCHES;
}

bool event_tables_count_on(const struct machine *machine, const struct table_event *event,
                           struct pmu *pmu)
{
    return pmu->present && is_for(machine, event->unit, event->compat, event->directory, pmu);
}

bool event_tables_metric_is_for(const struct machine *machine, const struct table_metric *metric,
                                struct pmu *pmu)
{
    return metric->directory == common_directory ||
           is_for(machine, metric->unit, metric->compat, metric->directory, pmu);
}

static const char *metric_key(struct pool *pool, const char *name)
{
    return text_fold(pool, table_metric_name(pool, name));
}

/* The "sys" directories hold every vendor's metrics, of which few are for a PMU of this machine. */
static bool is_for_this_machine(struct machine *machine, const struct table_metric *metric)
{
    list_each (pmu, &machine->pmus)
        if ((*pmu)->present && event_tables_metric_is_for(machine, metric, *pmu))
            return true;
    return metric->directory != NULL;
}

static table_metric_list *metrics_called(struct event_tables *tables, const char *name)
{
    const char *key = metric_key(&tables->pool, name);

    return table_get_or_add(&tables->pool, &tables->metrics.by_name, key, strlen(key),
                            sizeof(table_metric_list));
}

/* Between two files the first one wins: they spell one quantity in two ways. */
static bool shares_name_by_mistake(const struct table_metric *a, const struct table_metric *b)
{
    const struct written_expr *first = &a->definition.value, *second = &b->definition.value;

    return strcmp(first->origin.file, second->origin.file) == 0 &&
           strcmp(a->unit ?: "", b->unit ?: "") == 0 &&
           strcmp(a->compat ?: "", b->compat ?: "") == 0 && strcmp(first->text, second->text) != 0;
}

static void index_metric(struct event_tables *tables, struct table_metric *metric, const char *word)
{
    const char *key = text_fold(&tables->pool, word);
    table_metric_list *metrics = table_get_or_add(&tables->pool, &tables->metrics.by_word, key,
                                                  strlen(key), sizeof(table_metric_list));

    if (!metrics->count || *list_last(metrics) != metric)
        list_add(&tables->pool, metrics, metric);
}

static void keep_metric(struct event_tables *tables, const struct table_metric *metric)
{
    struct pool *pool = &tables->pool;
    struct table_metric *copy = table_metric_copy(pool, metric);
    table_metric_list *named = metrics_called(tables, copy->definition.name);

    if (named->count && metric->directory == common_directory)
        return;
    list_each (earlier, named)
        if (shares_name_by_mistake(*earlier, copy))
            copy->definition.name = pool_printf(pool, "%s_2", metric->definition.name);
    named = metrics_called(tables, copy->definition.name);
    list_add(pool, named, copy);
    if (copy->definition.is_mean_latency)
        return;
    list_add(pool, &tables->metrics.list, copy);
    index_metric(tables, copy, copy->definition.name);
    index_metric(tables, copy, copy->perf_name);
    list_each (group, &copy->definition.groups)
        index_metric(tables, copy, *group);
}

const table_metric_list *event_tables_metrics(struct machine *machine)
{
    struct event_tables *tables = &machine->tables;

    identify(machine);
    if (tables->metrics.kept)
        return &tables->metrics.list;
    read_all(machine);
    tables->metrics.kept = true;
    list_each (metric, &tables->all.metrics)
        if (is_for_this_machine(machine, *metric))
            keep_metric(tables, *metric);
    corrections_apply(&tables->pool, &tables->metrics.list);
    return &tables->metrics.list;
}

table_metric_list event_tables_metrics_under(struct machine *machine, const char *word)
{
    struct pool scratch = {0};
    const table_metric_list *metrics;

    event_tables_metrics(machine);
    metrics = table_get_text(&machine->tables.metrics.by_word, text_fold(&scratch, word));
    pool_free(&scratch);
    return metrics ? *metrics : (table_metric_list){0};
}

table_metric_list event_tables_find_metric(struct machine *machine, const char *name)
{
    struct pool scratch = {0};
    const table_metric_list *named;

    event_tables_metrics(machine);
    named = table_get_text(&machine->tables.metrics.by_name, metric_key(&scratch, name));
    pool_free(&scratch);
    return named ? *named : (table_metric_list){0};
}

const struct alias *event_tables_alias(struct machine *machine, struct pmu *pmu, const char *name)
{
    const table_event_list *named = event_tables_find(machine, name);

    list_each (event, named)
        if (event_tables_count_on(machine, *event, pmu))
            return &(*event)->alias;
    return NULL;
}

int event_tables_id_matches(struct machine *machine, const struct pmu *core, const char *pattern)
{
    const struct core_tables *own;

    identify(machine);
    if (!(own = tables_of(&machine->tables, core)) || !own->directory.path)
        return -1;
    return mapfile_id_matches(own->directory.architecture, pattern, own->cpuid);
}

const char *event_tables_why_none(struct machine *machine, struct pool *pool)
{
    const struct event_tables *tables = &machine->tables;

    identify(machine);
    list_each (core, &tables->cores)
        if (core->directory.path)
            return NULL;
    if (!machine_has_core_pmu(machine))
        return "vendors' names need a hardware PMU, and this machine has none";
    if (!tables->architectures.count)
        return pool_printf(
            pool, "vendors' names need the event tables, and %.200s has none: " SOURCE_CURE,
            tables->root);
    if (!tables->cores.count)
        return "vendors' names need the event tables, and this CPU's id is unknown; give it as "
               "[agent] cpuid";
    return pool_printf(pool,
                       "the event tables in %.200s lack this CPU, %.60s: " NEWEST_CURE
                       ", and [agent] cpuid names a CPU in their mapfile.csv that has the same "
                       "events",
                       tables->root, tables->cores.at[0].cpuid);
}

const char *event_tables_why_no_metrics(struct machine *machine, struct pool *pool)
{
    const table_metric_list *metrics = event_tables_metrics(machine);
    const char *why = event_tables_why_none(machine, pool);

    list_each (metric, metrics)
        if ((*metric)->directory && (*metric)->directory != common_directory)
            return NULL;
    return why
               ?: pool_printf(pool,
                              "the tables in %.200s have this CPU's events but none of its "
                              "metrics: " NEWEST_CURE,
                              machine->tables.root);
}

void event_tables_end(struct machine *machine, struct problems *problems)
{
    struct event_tables *tables = &machine->tables;
    bool was_read = tables->all.read;

    if (tables->used)
        problems_merge(problems, &tables->reader.problems);
    tables->depth--;
    if (tables->depth)
        return;
    /* The machine is then refreshed, and the events resolved again. */
    if (tables->reader.transient_error) {
        machine->cache.error = tables->reader.transient_error;
        tables->reader = (struct table_reader){.problems.pool = &tables->pool};
        forget_answers(tables);
    }
    tables->used = false;
    pool_free(&tables->all.pool);
    memset(&tables->all, 0, sizeof(tables->all));
    /* The records took megabytes, which malloc would keep. */
    if (was_read)
        malloc_trim(0);
}

void event_tables_clear(struct event_tables *tables)
{
    pool_free(&tables->all.pool);
    pool_free(&tables->pool);
    *tables = (struct event_tables){0};
}
