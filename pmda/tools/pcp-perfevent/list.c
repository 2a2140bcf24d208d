/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `list`: this machine's bundles, metrics and events, as lines for perfevent.conf. */
#include <err.h>
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "event/event.h"
#include "event/generic.h"
#include "machine/pfm.h"
#include "metrics/paths.h"
#include "tools/pcp-perfevent/countable.h"
#include "tools/pcp-perfevent/json.h"
#include "tools/pcp-perfevent/local_run.h"

struct listed_line {
    const char *section, *line, *description;
};

struct lister {
    struct pool *pool;
    struct machine machine;
    const char *pattern;
    const char *section, *printed_section;
    size_t lines;
    LIST(struct listed_line) found_by_description;
    json_object *json; /* the array to fill instead of printing */
};

static bool is_wanted(const struct lister *lister, const char *text)
{
    return !lister->pattern || strcasestr(text, lister->pattern) ||
           fnmatch(lister->pattern, text, FNM_CASEFOLD) == 0;
}

static bool matches(const struct lister *lister, const char *line, const char *description)
{
    return is_wanted(lister, line) || is_wanted(lister, description);
}

static void print_always(struct lister *lister, const char *line, const char *description)
{
    char summary[160];

    lister->lines++;
    if (lister->json) {
        json_object *object = json_append_object(lister->json);

        json_put_text(object, "section", lister->section);
        json_put_text(object, "line", line);
        json_put_text(object, "description", description);
        return;
    }
    if (lister->section != lister->printed_section)
        printf("%s[%s]\n", lister->printed_section ? "\n" : "", lister->section);
    lister->printed_section = lister->section;
    snprintf(summary, sizeof(summary), "%.*s", (int)strcspn(description, "\n"), description);
    printf("%-44s # %s\n", line, text_sanitize(summary));
}

/* A line that matches only by its description is printed at the end. */
static void print_line(struct lister *lister, const char *line, const char *description)
{
    struct pool *pool = lister->pool;

    if (is_wanted(lister, line))
        print_always(lister, line, description);
    else if (is_wanted(lister, description))
        list_add(pool, &lister->found_by_description,
                 {lister->section, pool_copy(pool, line), pool_copy(pool, description)});
}

static void print_found_by_description(struct lister *lister)
{
    if (lister->found_by_description.count && lister->lines && !lister->json) {
        printf("\n# These match only by their descriptions.\n");
        lister->printed_section = NULL;
    }
    list_each (found, &lister->found_by_description) {
        lister->section = found->section;
        print_always(lister, found->line, found->description);
    }
}

/* Resolves a config that holds nothing but what is given, to learn whether it would be served. */
static bool is_usable(struct lister *lister, const struct config *config)
{
    struct event_set *set = events_resolve(config, &lister->machine, false);
    bool is_served = set->events.count || (set->outputs.count && !set->outputs.at[0]->refusal);

    events_free(set);
    return is_served;
}

static bool is_usable_event(struct lister *lister, const char *line)
{
    struct pool scratch = {0};
    const char *error;
    struct entry *entry = entry_parse(&scratch, (struct origin){"", 0}, line, &error);
    bool is_served = entry && is_usable(lister, &(struct config){.dynamic = {&entry, 1, 0}});

    pool_free(&scratch);
    return is_served;
}

static void list_bundles(struct lister *lister)
{
    text_list directories = paths_of_bundles(lister->pool);
    struct problems problems = {.pool = lister->pool};
    struct bundle_path bundle_path;

    lister->section = "bundles";
    bundle_path_init(&bundle_path, &problems, path_of_config(lister->pool), &directories);
    list_each (name, &bundle_path.names) {
        struct bundle_use use = {.origin = {"", 0}, .bundle = bundle_find(&bundle_path, *name)};

        if (is_usable(lister, &(struct config){.bundles = {&use, 1, 0}}))
            print_line(lister, *name, use.bundle->about);
    }
}

/* A group's name as the pattern finds its metrics too. */
static void list_metrics(struct lister *lister)
{
    struct pool *pool = lister->pool;
    struct countable countable = countable_find(pool, &lister->machine);

    lister->section = "metrics";
    list_each (group, &countable.groups)
        if (is_wanted(lister, (*group)->name))
            print_line(
                lister, (*group)->name,
                pool_printf(pool, "Group of %s", text_count(pool, (*group)->metrics, "metric")));
    list_each (metric, &countable.metrics) {
        bool is_member = false;

        list_each (group, &metric->groups)
            is_member |= lister->pattern && text_alike(*group, lister->pattern);
        if (is_member)
            print_always(lister, metric->name, metric->description);
        else
            print_line(lister, metric->name, metric->description);
    }
}

static void list_generic(void *state, const char *name, uint32_t type, const char *description)
{
    struct lister *lister = state;

    if (type == PERF_TYPE_SOFTWARE || machine_has_core_pmu(&lister->machine))
        print_line(lister, name, description);
}

/* The lowest value that the PMU accepts for a parameter. */
static int example_value(const struct term *parameter, const char *alias_text)
{
    enum {
        DOMAIN_PHYSICAL_CORE = 2,
        DOMAIN_VIRTUAL_CPU = 3
    };

    if (strcmp(parameter->name, "domain") != 0)
        return 0;
    return strstr(alias_text, "core=?") ? DOMAIN_PHYSICAL_CORE : DOMAIN_VIRTUAL_CPU;
}

/* Adds examples of the parameters that have no default. NULL if the line is unusable even so. */
static const char *with_parameters(struct lister *lister, const char *line, const char *alias_text)
{
    term_list terms = {0};

    if (is_usable_event(lister, line))
        return line;
    spec_parse_terms(lister->pool, alias_text, &terms);
    list_each (term, &terms) {
        if (!term->value || strcmp(term->value, "?") != 0)
            continue;
        line = pool_printf(lister->pool, "%s %s:%d", line, term->name,
                           example_value(term, alias_text));
        if (is_usable_event(lister, line))
            return line;
    }
    return NULL;
}

static const char *describe_alias(struct lister *lister, struct pmu *pmu, const char *name)
{
    const struct alias *alias = pmu_alias(pmu, name);
    const struct alias *vendors = event_tables_alias(&lister->machine, pmu, name);

    if (alias->summary)
        return alias->summary;
    if (vendors && vendors->summary)
        return vendors->summary;
    return alias->terms ?: "";
}

/* The boxes of an uncore PMU are listed once, under their family's name. */
static void list_aliases(struct lister *lister, struct pmu *pmu)
{
    struct pool *pool = lister->pool;
    const char *family = pmu->name;
    pmu_list boxes = {0};

    if (!pmu_has(pmu, PMU_CORE))
        family = pool_slice(pool, pmu->name, pmu_name_family_length(pmu->name));
    if (!machine_pmu(&lister->machine, family))
        boxes = machine_family(&lister->machine, pool, family);
    if (boxes.count && boxes.at[0] != pmu)
        return;
    list_each (name, pmu_alias_names(pmu)) {
        const char *line = pool_printf(pool, "%s/%s/", boxes.count ? family : pmu->name, *name);
        const char *description = describe_alias(lister, pmu, *name);

        if (boxes.count > 1)
            description = pool_printf(pool, "%s (%zu boxes)", description, boxes.count);
        if (!matches(lister, line, description))
            continue;
        line = with_parameters(lister, line, pmu_alias(pmu, *name)->terms ?: "");
        if (line)
            print_line(lister, line, description);
    }
}

/* How many PMUs count it; 0 if one has the name in sysfs, as it has been listed then. */
static size_t pmus_for(struct lister *lister, const struct table_event *event)
{
    size_t count = 0;

    list_each (pmu, &lister->machine.pmus) {
        if (!event_tables_count_on(&lister->machine, event, *pmu))
            continue;
        if (pmu_has_alias(*pmu, event->alias.name))
            return 0;
        count++;
    }
    return count;
}

static void list_vendor_event(struct lister *lister, const struct table_event *event,
                              struct table *listed)
{
    struct pool scratch = {0};
    const struct alias *alias = &event->alias;
    size_t pmus = pmus_for(lister, event);
    const char *description =
        pool_printf(&scratch, "%s%s%s%s%s", event->deprecated ? "(deprecated) " : "",
                    alias->summary ?: alias->terms,
                    pmus > 1 && event->unit ? pool_printf(&scratch, " (%zu boxes)", pmus) : "",
                    alias->description ? "\n" : "", alias->description ?: "");

    /* A name can be in the tables once for each PMU. */
    if (pmus && matches(lister, alias->name, description) &&
        table_add_text(lister->pool, listed, alias->name) && is_usable_event(lister, alias->name))
        print_line(lister, alias->name, description);
    pool_free(&scratch);
}

/* As in `perf list`, deprecated names are left out of the whole list. */
static void list_vendor_events(struct lister *lister)
{
    const table_event_list *events = event_tables_all(&lister->machine);
    struct table listed = {0};

    list_each (event, events)
        if (!(*event)->deprecated || lister->pattern)
            list_vendor_event(lister, *event, &listed);
}

static void report_tables(struct lister *lister)
{
    struct problems problems = {.pool = lister->pool};
    const char *why = event_tables_why_none(&lister->machine, lister->pool);

    event_tables_end(&lister->machine, &problems);
    list_each (problem, &problems.list)
        warnx("%s", problem->text);
    if (why && machine_has_core_pmu(&lister->machine))
        warnx("%s", text_sanitize(pool_copy(lister->pool, why)));
}

/* libpfm finds a core PMU even in a VM without one. */
static bool libpfm_can_count(struct lister *lister, struct pool *pool, const char *line)
{
    struct pfm_event event;
    bool unknown;

    if (pfm_encode(pool, line, &event, &unknown))
        return false;
    return event.encoding.type != PERF_TYPE_RAW ||
           (machine_has_core_pmu(&lister->machine) && !event.is_rapl);
}

static void list_libpfm(void *state, const char *pmu, const char *name, const char *description)
{
    struct lister *lister = state;
    struct pool scratch = {0};
    const char *line = pool_printf(&scratch, "%s::%s", pmu, name);

    if (!pfm_pmu_is_generic(pmu) && matches(lister, line, description) &&
        libpfm_can_count(lister, &scratch, line))
        print_line(lister, line, description);
    pool_free(&scratch);
}

static void list_tracepoints(struct lister *lister)
{
    struct pool *pool = lister->pool;
    const char *root = tracefs_events_directory(&lister->machine.tracefs, pool);
    sysfs_listing systems = sysfs_list(pool, "%s", root);

    list_each (system, &systems) {
        sysfs_listing names = sysfs_list(pool, "%s/%s", root, system->name);

        list_each (name, &names)
            if (name->is_directory && strcmp(system->name, "ftrace") != 0)
                print_line(lister, pool_printf(pool, "%s:%s", system->name, name->name),
                           "Tracepoint");
    }
}

int command_list(struct invocation *invocation)
{
    struct lister lister = {.pool = &invocation->pool,
                            .pattern = invocation->operand_count ? invocation->operands[0] : NULL,
                            .json = invocation->json ? json_object_new_array() : NULL};
    struct config *config = config_load(local_run_usual_config(invocation), &(text_list){0});

    machine_init(&lister.machine);
    event_tables_begin(&lister.machine, config->tables, config->cpuid);
    config_free(config);
    list_bundles(&lister);
    list_metrics(&lister);
    lister.section = "dynamic";
    generic_each(lister.pool, list_generic, &lister);
    list_each (pmu, &lister.machine.pmus)
        if ((*pmu)->present)
            list_aliases(&lister, *pmu);
    list_vendor_events(&lister);
    pfm_each_event(true, list_libpfm, &lister);
    list_tracepoints(&lister);
    print_found_by_description(&lister);
    report_tables(&lister);
    if (lister.json)
        json_print(lister.json);
    if (!lister.lines)
        warnx("nothing on this machine matches '%s'%s%s", lister.pattern,
              machine_has_core_pmu(&lister.machine) ? "" : "; it has no hardware PMU",
              sysfs_inode(tracefs_events_directory(&lister.machine.tracefs, lister.pool))
                  ? ""
                  : "; tracepoints need root and a mounted tracefs");
    machine_free(&lister.machine);
    return lister.lines ? EXIT_SUCCESS : EXIT_FAILURE;
}
