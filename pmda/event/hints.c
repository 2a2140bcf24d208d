/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/hints.h"

#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"
#include "event/generic.h"
#include "event/modifiers.h"
#include "event/tracepoint.h"
#include "event/vendor.h"
#include "machine/pfm.h"

#define NO_PMU_CURE "there is no hardware PMU, so enable one for this VM or use software events"

/* Each search compares thousands of names, so a config gets only this many. */
enum {
    HINTS_MAX = 100,
    LETTERS_MAX = 4 /* more after a colon are a tracepoint's name, and not modifiers */
};

bool hint_take(unsigned *hints_given)
{
    return (*hints_given)++ < HINTS_MAX;
}

bool hint_allowed(const struct lookup *lookup)
{
    return !lookup->request->in_bundle && !lookup->request->without_hints &&
           hint_take(lookup->hints_given);
}

const char *hint_not_a_number(struct pool *pool, const char *term, const char *value)
{
    return pool_printf(pool,
                       "'%.60s' is not a number; give %s in decimal, or in hexadecimal after 0x",
                       value, term);
}

static void compare_generic(void *spelling, const char *name, uint32_t type,
                            const char *description)
{
    (void)type, (void)description;
    spelling_compare(spelling, name);
}

static void compare_software(void *spelling, const char *name, uint32_t type,
                             const char *description)
{
    if (type == PERF_TYPE_SOFTWARE)
        compare_generic(spelling, name, type, description);
}

static void compare_libpfm(void *spelling, const char *pmu, const char *name,
                           const char *description)
{
    (void)pmu, (void)description;
    spelling_compare(spelling, name);
}

const char *hint_unknown_modifier(struct pool *pool, const char *text, const char *letters)
{
    if (!letters[strspn(letters, MODIFIER_LETTERS "R")])
        return pool_printf(pool,
                           "the R in '%.80s' asks for a latency, which perf samples and no counter "
                           "has; remove it to count the event",
                           text);
    return pool_printf(pool, "unknown modifier in '%.80s'; use the letters %s", text,
                       MODIFIER_LETTERS);
}

/* The tables' events for one PMU, or with NULL for any. */
static void compare_vendor(const struct lookup *lookup, struct pmu *pmu, struct spelling *spelling)
{
    const table_event_list *events = event_tables_all(lookup->machine);

    list_each (event, events)
        if (!pmu || event_tables_count_on(lookup->machine, *event, pmu))
            spelling_compare(spelling, (*event)->alias.name);
}

/* Adds how to get tables, if there are none and the name is not just a typo. */
static const char *with_tables_cure(const struct lookup *lookup, const char *message,
                                    const struct spelling *spelling)
{
    const char *why;

    if (lookup->request->without_tables || spelling_is_typo(spelling))
        return message;
    why = event_tables_why_none(lookup->machine, lookup->pool);
    return why ? pool_printf(lookup->pool, "%s (%s)", message, why) : message;
}

/* NULL unless the tables have the name, though not as an event of the PMU or PMUs asked. */
static const char *explain_vendor_name(const struct lookup *lookup, const char *name)
{
    struct pool *pool = lookup->pool;
    struct machine *machine = lookup->machine;
    const table_event_list *named;
    const struct table_event *event;

    if (lookup->request->without_tables)
        return NULL;
    if (!(named = event_tables_find(machine, name))->count)
        return event_tables_find_metric(machine, name).count
                   ? pool_printf(pool,
                                 "'%.80s' is one of perf's metrics and not an event; move it under "
                                 "[metrics]",
                                 name)
                   : NULL;
    list_each (each, named)
        list_each (pmu, &machine->pmus)
            if (event_tables_count_on(machine, *each, *pmu))
                return pool_printf(pool, "'%.80s' is an event of %s; write the name alone", name,
                                   (*pmu)->name);
    event = named->at[0];
    if (!machine_has_core_pmu(machine))
        return pool_printf(pool, "'%.80s' is a hardware event; " NO_PMU_CURE, name);
    return pool_printf(pool,
                       "'%.80s' is an event of the PMU '%.60s', which this kernel does not list; "
                       "load its driver, or try a newer kernel, unless this is a VM",
                       name, event->unit ?: CORE_PMU_NAME);
}

static const char *no_pmu_cure(const struct machine *machine, const char *name)
{
    if (text_after(name, CORE_PMU_NAME) && !machine_has_core_pmu(machine))
        return NO_PMU_CURE;
    if (strcmp(name, RAPL_PMU_NAME) == 0)
        return "load the rapl module, if the CPU has RAPL";
    return NULL;
}

const char *hint_unknown_pmu(const struct lookup *lookup, const char *name)
{
    struct pool *pool = lookup->pool;
    struct spelling spelling = spelling_start(name);
    const char *cure = no_pmu_cure(lookup->machine, name);
    text_list names = {0};

    if (!cure && hint_allowed(lookup)) {
        list_each (pmu, &lookup->machine->pmus)
            if ((*pmu)->present)
                list_add(pool, &names, (*pmu)->name);
        spelling_compare_all(&spelling, &names);
        spelling_compare(&spelling, SOFTWARE_PMU_NAME);
        cure = spelling_advice(
            pool, &spelling,
            names.count ? pool_printf(pool, "it has %s", text_join(pool, &names, ", ", 12)) : NULL);
    }
    return pool_printf(pool, "this machine has no PMU '%.60s'; %s", name, cure ?: LIST_CURE);
}

const char *hint_unknown_term(const struct lookup *lookup, struct pmu *pmu, const struct term *term)
{
    struct pool *pool = lookup->pool;
    struct spelling spelling = spelling_start(term->name);
    const text_list *formats = pmu_term_names(pmu);
    bool may_be_vendors = !term->value && vendor_may_describe(pmu);
    const char *cure = LIST_CURE, *message;

    if (may_be_vendors && (message = explain_vendor_name(lookup, term->name)))
        return pool_printf(pool, "%s cannot count it: %s", pmu->name, message);
    if (hint_allowed(lookup)) {
        if (may_be_vendors)
            compare_vendor(lookup, pmu, &spelling);
        if (term->value)
            cure = pool_printf(pool, "its terms are %s%sconfig", text_join(pool, formats, ", ", 16),
                               formats->count ? ", " : "");
        else
            spelling_compare_all(&spelling, pmu_alias_names(pmu));
        if (!term->value && (pmu_has(pmu, PMU_CORE) || pmu_has(pmu, PMU_SOFTWARE_EVENTS)))
            generic_each(pool, pmu_has(pmu, PMU_CORE) ? compare_generic : compare_software,
                         &spelling);
        spelling_compare_all(&spelling, formats);
    }
    message =
        pool_printf(pool, "%s has no %s '%.60s'; %s", pmu->name, term->value ? "term" : "event",
                    term->name, spelling_advice(pool, &spelling, cure));
    return may_be_vendors ? with_tables_cure(lookup, message, &spelling) : message;
}

static const char *nearest_event(const struct lookup *lookup, struct spelling *spelling)
{
    struct pool *pool = lookup->pool;

    if (!hint_allowed(lookup))
        return LIST_CURE;
    generic_each(pool, compare_generic, spelling);
    list_each (pmu, &lookup->machine->pmus)
        if ((*pmu)->present)
            spelling_compare_all(spelling, pmu_alias_names(*pmu));
    compare_vendor(lookup, NULL, spelling);
    pfm_each_event(false, compare_libpfm, spelling);
    if (text_alike(spelling->nearest, spelling->typed))
        return "check what stands before and after the name";
    return spelling_advice(pool, spelling, LIST_CURE);
}

static const char *unknown_for_libpfm(const struct lookup *lookup, const char *name, char *event)
{
    struct pool *pool = lookup->pool;
    const char *pmu = pool_slice(pool, name, (size_t)(strstr(name, "::") - name));
    text_list active = pfm_active_pmus(pool);
    struct spelling spelling = spelling_start(pmu);

    spelling_compare_all(&spelling, &active);
    if (strcasecmp(spelling.nearest, pmu) == 0) {
        spelling = spelling_start(strsep(&event, ":"));
        return pool_printf(pool, "unknown event '%.80s'; %s", name,
                           nearest_event(lookup, &spelling));
    }
    return pool_printf(
        pool, "libpfm finds no PMU '%.60s' here for '%.80s'; %s", pmu, name,
        spelling_advice(pool, &spelling,
                        pool_printf(pool, "it finds %s", text_join(pool, &active, ", ", 12))));
}

/* The tables' nearest name, which has dots where libpfm's has colons. NULL if none is near. */
static const char *nearest_vendor_name(const struct lookup *lookup, const char *name)
{
    char *dotted = pool_copy(lookup->pool, name), *colon = strrchr(dotted, ':');
    struct spelling spelling = spelling_start(dotted);

    if (colon && modifiers_valid(colon + 1))
        *colon = '\0';
    if (!strchr(dotted, '.') && (colon = strchr(dotted, ':')))
        *colon = '.';
    if (!strchr(dotted, '.') || !hint_allowed(lookup))
        return NULL;
    compare_vendor(lookup, NULL, &spelling);
    if (!*spelling.nearest)
        return NULL;
    return pool_printf(lookup->pool, "unknown event '%.80s'; %s", name,
                       spelling_advice(lookup->pool, &spelling, NULL));
}

/* What perf stat takes as an event, though the kernel has no counter for it. */
static const char *not_a_counter(struct pool *pool, const char *name, const char *first)
{
    static const char *const tools[][2] = {{"duration_time", "count cpu-clock"},
                                           {"user_time", "use PCP's kernel.all.cpu.user"},
                                           {"system_time", "use PCP's kernel.all.cpu.sys"}};

    if (spec_is_breakpoint(name))
        return "breakpoints are not counted; remove the line";
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (text_alike(first, tools[i][0]))
            return pool_printf(pool, "%s is a time that perf measures itself, and no counter; %s",
                               first, tools[i][1]);
    return NULL;
}

static const char *unknown_before_dot(const struct lookup *lookup, const char *name)
{
    return pool_printf(
        lookup->pool, "%.80s is not an event that is known here, and %s", name,
        hint_unknown_pmu(lookup, pool_slice(lookup->pool, name, strcspn(name, "."))));
}

static const char *unknown_tracepoint(const struct lookup *lookup, const char *system,
                                      const char *name)
{
    struct pool *pool = lookup->pool, scratch = {0};
    struct tracefs *tracefs = &lookup->machine->tracefs;
    const char *text = pool_printf(pool, "%s:%s", system, name), *cure = LIST_CURE;
    struct spelling spelling = spelling_start(text);
    bool is_pattern = strpbrk(text, TRACEPOINT_WILDCARDS) != NULL;
    text_list names = {0};
    bool is_denied;

    errno = 0;
    if (is_pattern || hint_allowed(lookup))
        names = tracefs_names(tracefs, &scratch);
    is_denied = is_pattern ? errno == EACCES : tracefs_id(tracefs, system, name) == -EACCES;
    if (is_denied) {
        cure = TRACEPOINT_ROOT_CURE;
    } else if (!names.count && !sysfs_inode(tracefs_events_directory(tracefs, pool))) {
        if (errno != EACCES)
            cure = "mount tracefs on /sys/kernel/tracing, and restart pmcd";
    } else if (!is_pattern) {
        spelling_compare_all(&spelling, &names);
    }
    pool_free(&scratch);
    return pool_printf(pool, "%s '%.120s'; %s",
                       is_pattern ? "no tracepoint matches" : "cannot find the tracepoint", text,
                       spelling_advice(pool, &spelling, cure));
}

static bool is_perf_event(const struct lookup *lookup, const char *name, bool in_tables)
{
    struct encoding unused;

    list_each (pmu, &lookup->machine->pmus)
        if ((*pmu)->present && pmu_has_alias(*pmu, name))
            return true;
    return generic_find(lookup->pool, name, &unused) ||
           (in_tables && vendor_pmus(lookup, name).count);
}

/* NULL unless it is an event that needs the slots counter, on a machine without one. */
static const char *explain_slots(const struct lookup *lookup, const char *name)
{
    if (!text_alike(name, "slots") && !text_after(name, "topdown-"))
        return NULL;
    if (machine_lacks_slots(lookup->machine))
        return pool_printf(lookup->pool, "'%.80s' cannot be counted: " NO_SLOTS_CURE, name);
    if (!machine_has_core_pmu(lookup->machine))
        return pool_printf(lookup->pool, "'%.80s' is a hardware event; " NO_PMU_CURE, name);
    return NULL;
}

/* `first` is the name up to its first colon. */
static const char *not_an_event(const struct lookup *lookup, const char *name, const char *first)
{
    list_each (bundle, lookup->bundle_names)
        if (text_alike(*bundle, name))
            return pool_printf(lookup->pool,
                               "'%s' is a bundle and not an event; move the line under [bundles]",
                               name);
    return not_a_counter(lookup->pool, name, first);
}

/* PMUs and tracepoints are named in lower case, and libpfm's events in upper case. */
const char *hint_unknown_event(const struct lookup *lookup, const char *name,
                               const char *libpfm_error)
{
    struct pool *pool = lookup->pool;
    char *rest = pool_copy(pool, name), *first = strsep(&rest, ":");
    bool lower = islower((unsigned char)*first) || strpbrk(first, TRACEPOINT_WILDCARDS);
    bool dotted = strchr(first, '.') != NULL;
    struct spelling spelling = {0};
    const char *message;

    if ((message = not_an_event(lookup, name, first)))
        return message;
    if (!rest && (message = explain_slots(lookup, name)))
        return message;
    if (rest && *rest == ':')
        return libpfm_error ?: unknown_for_libpfm(lookup, name, rest + 1);
    if (rest && (!libpfm_error || strcmp(rest, "R") == 0) &&
        is_perf_event(lookup, first, dotted || strlen(rest) <= LETTERS_MAX))
        return hint_unknown_modifier(pool, name, rest);
    if (libpfm_error && (!dotted || is_perf_event(lookup, first, true)))
        return libpfm_error;
    if (lower && !dotted && rest && !modifiers_valid(rest))
        return unknown_tracepoint(lookup, first, strsep(&rest, ":"));
    if (dotted && !vendor_may_have(lookup, first))
        return libpfm_error ?: unknown_before_dot(lookup, name);
    if ((message = explain_vendor_name(lookup, first) ?: nearest_vendor_name(lookup, name)))
        return message;
    if (libpfm_error) {
        message = libpfm_error;
    } else if (lower && dotted) {
        message = unknown_before_dot(lookup, name);
    } else {
        spelling = spelling_start(strsep(&first, "."));
        message =
            pool_printf(pool, "unknown event '%.80s'; %s", name, nearest_event(lookup, &spelling));
    }
    return with_tables_cure(lookup, message, &spelling);
}

const char *hint_unknown_head(const struct lookup *lookup, const char *name)
{
    struct spelling spelling = spelling_start(name);
    const char *message;

    if (quirks_know_pmu(name) || lookup->request->without_tables)
        return hint_unknown_pmu(lookup, name);
    if ((message = explain_vendor_name(lookup, name)))
        return message;
    if (hint_allowed(lookup))
        compare_vendor(lookup, NULL, &spelling);
    if (*spelling.nearest || strchr(name, '.'))
        return hint_unknown_event(lookup, name, NULL);
    return with_tables_cure(lookup, hint_unknown_pmu(lookup, name), &spelling);
}
