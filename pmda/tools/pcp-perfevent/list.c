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

struct listing {
    struct pool *pool;
    struct machine machine;
    const char *pattern;
    const char *section, *printed_section;
    size_t lines;
    LIST(struct listed_line) found_by_description;
    json_object *json; /* the array to fill instead of printing */
};

static bool is_wanted(const struct listing *listing, const char *text)
{
    return !listing->pattern || strcasestr(text, listing->pattern) ||
           fnmatch(listing->pattern, text, FNM_CASEFOLD) == 0;
}

static void print_always(struct listing *listing, const char *line, const char *description)
{
    char summary[160];

    listing->lines++;
    if (listing->json) {
        json_object *object = json_append_object(listing->json);

        json_put_text(object, "section", listing->section);
        json_put_text(object, "line", line);
        json_put_text(object, "description", description);
        return;
    }
    if (listing->section != listing->printed_section)
        printf("%s[%s]\n", listing->printed_section ? "\n" : "", listing->section);
    listing->printed_section = listing->section;
    snprintf(summary, sizeof(summary), "%.*s", (int)strcspn(description, "\n"), description);
    printf("%-44s # %s\n", line, text_sanitize(summary));
}

/* All of the description is searched, and what only that matches waits until the end. */
static void print_line(struct listing *listing, const char *line, const char *description)
{
    struct pool *pool = listing->pool;

    if (is_wanted(listing, line))
        print_always(listing, line, description);
    else if (is_wanted(listing, description))
        list_add(pool, &listing->found_by_description,
                 {listing->section, pool_copy(pool, line), pool_copy(pool, description)});
}

static void print_found_by_description(struct listing *listing)
{
    if (listing->found_by_description.count && listing->lines && !listing->json) {
        printf("\n# These match only by their descriptions.\n");
        listing->printed_section = NULL;
    }
    list_each (found, &listing->found_by_description) {
        listing->section = found->section;
        print_always(listing, found->line, found->description);
    }
}

/* Resolves a config that holds nothing but what is given, to learn whether it would be served. */
static const char *why_unusable(struct listing *listing, const struct config *config)
{
    struct event_set *set = events_resolve(config, &listing->machine, false);
    const char *reason = set->events.count    ? NULL
                         : set->outputs.count ? set->outputs.at[0]->refusal
                                              : "it is empty";

    reason = reason ? pool_copy(listing->pool, reason) : NULL;
    events_free(set);
    return reason;
}

static void list_bundles(struct listing *listing)
{
    text_list directories = paths_of_bundles(listing->pool);
    struct problems problems = {.pool = listing->pool};
    struct bundle_path bundle_path;

    listing->section = "bundles";
    bundle_path_init(&bundle_path, &problems, path_of_config(listing->pool), &directories);
    list_each (name, &bundle_path.names) {
        struct bundle_use use = {.origin = {"", 0}, .bundle = bundle_find(&bundle_path, *name)};

        if (!why_unusable(listing, &(struct config){.bundles = {&use, 1, 0}}))
            print_line(listing, *name, use.bundle->about);
    }
}

/* A group's name as the pattern finds its metrics too. */
static void list_metrics(struct listing *listing)
{
    struct pool *pool = listing->pool;
    struct countable countable = countable_find(pool, &listing->machine);

    listing->section = "metrics";
    list_each (group, &countable.groups)
        if (is_wanted(listing, (*group)->name))
            print_line(
                listing, (*group)->name,
                pool_printf(pool, "Group of %s", text_count(pool, (*group)->metrics, "metric")));
    list_each (metric, &countable.metrics) {
        bool is_member = false;

        list_each (group, &metric->groups)
            is_member |= listing->pattern && text_alike(*group, listing->pattern);
        if (is_member)
            print_always(listing, metric->name, metric->description);
        else
            print_line(listing, metric->name, metric->description);
    }
}

static void list_generic(void *state, const char *name, uint32_t type, const char *description)
{
    struct listing *listing = state;

    if (type == PERF_TYPE_SOFTWARE || machine_has_core_pmu(&listing->machine))
        print_line(listing, name, description);
}

/* A parameter that has no default gets the lowest value that its PMU accepts, as an example. */
static const char *with_parameters(struct listing *listing, const char *line,
                                   const char *alias_text)
{
    struct pool *pool = listing->pool;
    const char *error;
    term_list terms = {0};

    spec_parse_terms(pool, alias_text, &terms);
    for (size_t i = 0;; i++) {
        struct entry *entry = entry_parse(pool, (struct origin){"", 0}, line, &error);

        if (entry && !why_unusable(listing, &(struct config){.dynamic = {&entry, 1, 0}}))
            return line;
        while (i < terms.count && (!terms.at[i].value || strcmp(terms.at[i].value, "?") != 0))
            i++;
        if (i >= terms.count)
            return NULL;
        /* Domain 2 is a physical core, and 3 a virtual CPU. */
        line = pool_printf(pool, "%s %s:%d", line, terms.at[i].name,
                           strcmp(terms.at[i].name, "domain") != 0 ? 0
                           : strstr(alias_text, "core=?")          ? 2
                                                                   : 3);
    }
}

static void list_aliases(struct listing *listing, struct pmu *pmu)
{
    struct pool *pool = listing->pool;
    const char *family = pmu_has(pmu, PMU_CORE)
                             ? pmu->name
                             : pool_slice(pool, pmu->name, pmu_name_family_length(pmu->name));
    pmu_list boxes = machine_pmu(&listing->machine, family)
                         ? (pmu_list){0}
                         : machine_family(&listing->machine, pool, family);

    if (boxes.count && boxes.at[0] != pmu)
        return;
    list_each (name, pmu_alias_names(pmu)) {
        const struct alias *alias = pmu_alias(pmu, *name);
        const char *text = alias->terms ?: "";
        const char *line = pool_printf(pool, "%s/%s/", boxes.count ? family : pmu->name, *name);
        const struct alias *vendors = event_tables_alias(&listing->machine, pmu, *name);
        const char *description = alias->summary
                                      ?: vendors && vendors->summary ? vendors->summary
                                                                     : text;

        if (boxes.count > 1)
            description = pool_printf(pool, "%s (%zu boxes)", description, boxes.count);
        if ((is_wanted(listing, line) || is_wanted(listing, description)) &&
            (line = with_parameters(listing, line, text)))
            print_line(listing, line, description);
    }
}

/* How many PMUs count it; 0 if one has the name in sysfs, as it has been listed then. */
static size_t pmus_for(struct listing *listing, const struct table_event *event)
{
    size_t count = 0;

    list_each (pmu, &listing->machine.pmus) {
        if (!event_tables_count_on(&listing->machine, event, *pmu))
            continue;
        if (pmu_has_alias(*pmu, event->alias.name))
            return 0;
        count++;
    }
    return count;
}

static void list_vendor_event(struct listing *listing, const struct table_event *event,
                              struct table *listed)
{
    struct pool scratch = {0};
    const struct alias *alias = &event->alias;
    size_t pmus = pmus_for(listing, event);
    const char *description =
        pool_printf(&scratch, "%s%s%s%s%s", event->deprecated ? "(deprecated) " : "",
                    alias->summary ?: alias->terms,
                    pmus > 1 && event->unit ? pool_printf(&scratch, " (%zu boxes)", pmus) : "",
                    alias->description ? "\n" : "", alias->description ?: "");
    const char *error;
    struct entry *entry = entry_parse(&scratch, (struct origin){"", 0}, alias->name, &error);

    if (pmus && entry && (is_wanted(listing, alias->name) || is_wanted(listing, description)) &&
        table_add_text(listing->pool, listed, alias->name) &&
        !why_unusable(listing, &(struct config){.dynamic = {&entry, 1, 0}}))
        print_line(listing, alias->name, description);
    pool_free(&scratch);
}

/* As in `perf list`, deprecated names are left out of the whole list. */
static void list_vendor_events(struct listing *listing)
{
    const table_event_list *events = event_tables_all(&listing->machine);
    struct table listed = {0};

    list_each (event, events)
        if (!(*event)->deprecated || listing->pattern)
            list_vendor_event(listing, *event, &listed);
}

static void report_tables(struct listing *listing)
{
    struct problems problems = {.pool = listing->pool};
    const char *why = event_tables_why_none(&listing->machine, listing->pool);

    event_tables_end(&listing->machine, &problems);
    list_each (problem, &problems.list)
        warnx("%s", problem->text);
    if (why && machine_has_core_pmu(&listing->machine))
        warnx("%s", text_sanitize(pool_copy(listing->pool, why)));
}

static void list_libpfm(void *state, const char *pmu, const char *name, const char *description)
{
    struct listing *listing = state;
    struct pool scratch = {0};
    const char *line = pool_printf(&scratch, "%s::%s", pmu, name);
    struct pfm_event event;
    bool unknown;

    /* libpfm finds a core PMU even in a VM without one. */
    if (!pfm_pmu_is_generic(pmu) && (is_wanted(listing, line) || is_wanted(listing, description)) &&
        !pfm_encode(&scratch, line, &event, &unknown) &&
        (event.encoding.type != PERF_TYPE_RAW ||
         (machine_has_core_pmu(&listing->machine) && !event.is_rapl)))
        print_line(listing, line, description);
    pool_free(&scratch);
}

static void list_tracepoints(struct listing *listing)
{
    struct pool *pool = listing->pool;
    const char *root = tracefs_events_directory(&listing->machine.tracefs, pool);
    sysfs_listing systems = sysfs_list(pool, "%s", root);

    list_each (system, &systems) {
        sysfs_listing names = sysfs_list(pool, "%s/%s", root, system->name);

        list_each (name, &names)
            if (name->is_directory && strcmp(system->name, "ftrace") != 0)
                print_line(listing, pool_printf(pool, "%s:%s", system->name, name->name),
                           "Tracepoint");
    }
}

int command_list(struct invocation *invocation)
{
    struct listing listing = {.pool = &invocation->pool,
                              .pattern = invocation->operand_count ? invocation->operands[0] : NULL,
                              .json = invocation->json ? json_object_new_array() : NULL};
    struct config *config = config_load(local_run_usual_config(invocation), &(text_list){0});

    machine_init(&listing.machine);
    event_tables_begin(&listing.machine, config->tables, config->cpuid);
    config_free(config);
    list_bundles(&listing);
    list_metrics(&listing);
    listing.section = "dynamic";
    generic_each(listing.pool, list_generic, &listing);
    list_each (pmu, &listing.machine.pmus)
        if ((*pmu)->present)
            list_aliases(&listing, *pmu);
    list_vendor_events(&listing);
    pfm_each_event(true, list_libpfm, &listing);
    list_tracepoints(&listing);
    print_found_by_description(&listing);
    report_tables(&listing);
    if (listing.json)
        json_print(listing.json);
    if (!listing.lines)
        fprintf(stderr, "pcp-perfevent: nothing on this machine matches '%s'%s%s\n",
                listing.pattern,
                machine_has_core_pmu(&listing.machine) ? "" : "; it has no hardware PMU",
                sysfs_inode(tracefs_events_directory(&listing.machine.tracefs, listing.pool))
                    ? ""
                    : "; tracepoints need root and a mounted tracefs");
    machine_free(&listing.machine);
    return listing.lines ? EXIT_SUCCESS : EXIT_FAILURE;
}
