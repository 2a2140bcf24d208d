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
#include "machine/pfm.h"

#define LIST_CURE "see `pcp perfevent list`"

/* Each search compares thousands of names, so a config gets only this many. */
enum {
    HINTS_MAX = 100
};

bool hint_take(unsigned *hints_given)
{
    return (*hints_given)++ < HINTS_MAX;
}

static bool hint_allowed(const struct lookup *lookup)
{
    return !lookup->request->in_bundle && hint_take(lookup->hints_given);
}

const char *hint_not_a_number(struct pool *pool, const char *term, const char *value)
{
    return pool_printf(pool,
                       "'%.60s' is not a number; give %s in decimal, or in hexadecimal after 0x",
                       value, term);
}

static void offer_generic(void *spelling, const char *name, uint32_t type, const char *description)
{
    (void)type, (void)description;
    spelling_offer(spelling, name);
}

static void offer_software(void *spelling, const char *name, uint32_t type, const char *description)
{
    if (type == PERF_TYPE_SOFTWARE)
        offer_generic(spelling, name, type, description);
}

static void offer_libpfm(void *spelling, const char *pmu, const char *name, const char *description)
{
    (void)pmu, (void)description;
    spelling_offer(spelling, name);
}

static const char *no_pmu_cure(const struct machine *machine, const char *name)
{
    if (text_after(name, CORE_PMU_NAME) && !machine_has_core_pmu(machine))
        return "there is no hardware PMU, so enable one for this VM or use software events";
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
        spelling_offer_all(&spelling, &names);
        spelling_offer(&spelling, SOFTWARE_PMU_NAME);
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
    const char *cure = LIST_CURE;

    if (hint_allowed(lookup)) {
        if (term->value)
            cure = pool_printf(pool, "its terms are %s%sconfig", text_join(pool, formats, ", ", 16),
                               formats->count ? ", " : "");
        else
            spelling_offer_all(&spelling, pmu_alias_names(pmu));
        if (!term->value && (pmu_has(pmu, PMU_CORE) || pmu_has(pmu, PMU_SOFTWARE_EVENTS)))
            generic_each(pool, pmu_has(pmu, PMU_CORE) ? offer_generic : offer_software, &spelling);
        spelling_offer_all(&spelling, formats);
    }

    return pool_printf(pool, "%s has no %s '%.60s'; %s", pmu->name, term->value ? "term" : "event",
                       term->name, spelling_advice(pool, &spelling, cure));
}

static const char *unknown_tracepoint(const struct lookup *lookup, const char *system,
                                      const char *name)
{
    struct pool *pool = lookup->pool;
    const char *root = tracefs_events_directory(&lookup->machine->tracefs, pool), *cure = LIST_CURE;
    sysfs_listing files = {0};
    struct spelling spelling = spelling_start(name);

    if (strpbrk(system, "*?") || strpbrk(name, "*?")) {
        cure = "wildcards are not expanded, so name each one";
    } else if (tracefs_id(&lookup->machine->tracefs, system, name) == -EACCES) {
        cure = "only root can look tracepoints up, so restart pmcd after adding one";
    } else if (!sysfs_inode(root)) {
        cure = "mount tracefs on /sys/kernel/tracing";
    } else if (hint_allowed(lookup) && !(files = sysfs_list(pool, "%s/%s", root, system)).count) {
        files = sysfs_list(pool, "%s", root);
        spelling = spelling_start(system);
    }
    list_each (file, &files)
        spelling_offer(&spelling, file->name);
    if (*spelling.nearest)
        cure = pool_printf(pool, "did you mean '%.96s:%.96s'?",
                           spelling.typed == name ? system : spelling.nearest,
                           spelling.typed == name ? spelling.nearest : name);
    return pool_printf(pool, "cannot find the tracepoint '%.60s:%.60s'; %s", system, name, cure);
}

static const char *nearest_event(const struct lookup *lookup, const char *name)
{
    struct pool *pool = lookup->pool;
    struct spelling spelling = spelling_start(name);

    if (!hint_allowed(lookup))
        return LIST_CURE;
    generic_each(pool, offer_generic, &spelling);
    list_each (pmu, &lookup->machine->pmus)
        if ((*pmu)->present)
            spelling_offer_all(&spelling, pmu_alias_names(*pmu));
    pfm_each_event(false, offer_libpfm, &spelling);
    if (text_alike(spelling.nearest, name))
        return "check what stands before and after the name";
    return spelling_advice(pool, &spelling, LIST_CURE);
}

static const char *unknown_for_libpfm(const struct lookup *lookup, const char *name, char *event)
{
    struct pool *pool = lookup->pool;
    const char *pmu = pool_slice(pool, name, (size_t)(strstr(name, "::") - name));
    text_list active = pfm_active_pmus(pool);
    struct spelling spelling = spelling_start(pmu);

    spelling_offer_all(&spelling, &active);
    if (strcasecmp(spelling.nearest, pmu) == 0)
        return pool_printf(pool, "unknown event '%.80s'; %s", name,
                           nearest_event(lookup, strsep(&event, ":")));
    return pool_printf(
        pool, "libpfm finds no PMU '%.60s' here for '%.80s'; %s", pmu, name,
        spelling_advice(pool, &spelling,
                        pool_printf(pool, "it finds %s", text_join(pool, &active, ", ", 12))));
}

/* PMUs and tracepoints are named in lower case, and libpfm's events in upper case. */
const char *hint_unknown_event(const struct lookup *lookup, const char *name)
{
    struct pool *pool = lookup->pool;
    char *rest = pool_copy(pool, name), *first = strsep(&rest, ":");
    bool lower = islower((unsigned char)*first);
    struct encoding unused;

    list_each (bundle, lookup->bundle_names)
        if (text_alike(*bundle, name))
            return pool_printf(
                pool, "'%s' is a bundle and not an event; move the line under [bundles]", name);
    if (rest && *rest == ':')
        return unknown_for_libpfm(lookup, name, rest + 1);
    if (rest && generic_find(pool, first, &unused))
        return pool_printf(pool, "unknown modifier in '%.80s'; use the letters %s", name,
                           MODIFIER_LETTERS);
    if (lower && strchr(first, '.'))
        return pool_printf(pool, "%.80s is not an event that libpfm knows here, and %s", name,
                           hint_unknown_pmu(lookup, strsep(&first, ".")));
    if (text_after(name, "mem:0"))
        return "breakpoints are not counted; remove the line";
    if (lower && rest && !modifiers_valid(rest))
        return unknown_tracepoint(lookup, first, strsep(&rest, ":"));
    return pool_printf(pool, "unknown event '%.80s'; %s", name,
                       nearest_event(lookup, strsep(&first, ".")));
}
