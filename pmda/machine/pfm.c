/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/pfm.h"

#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"

#define OS PFM_OS_PERF_EVENT_EXT

static bool pmu_info(int pmu, pfm_pmu_info_t *info)
{
    *info = (pfm_pmu_info_t){.size = sizeof(*info)};
    /* Only the first call of pfm_initialize() does any work. */
    return pfm_initialize() == PFM_SUCCESS && pfm_get_pmu_info((pfm_pmu_t)pmu, info) == PFM_SUCCESS;
}

static bool event_info(int event, pfm_event_info_t *info)
{
    *info = (pfm_event_info_t){.size = sizeof(*info)};
    return pfm_get_event_info(event, OS, info) == PFM_SUCCESS;
}

static bool attribute_info(int event, int attribute, pfm_event_attr_info_t *info)
{
    *info = (pfm_event_attr_info_t){.size = sizeof(*info)};
    return pfm_get_event_attr_info(event, attribute, OS, info) == PFM_SUCCESS;
}

/* A newer library than the header may know more PMUs, and refuses numbers past its own last. */
enum {
    PMUS_MAX = 2 * PFM_PMU_MAX + 1024
};

text_list pfm_active_pmus(struct pool *pool)
{
    text_list names = {0};
    pfm_pmu_info_t info;

    for (int pmu = 0; pmu < PMUS_MAX; pmu++)
        if (pmu_info(pmu, &info) && info.is_present)
            list_add(pool, &names, info.name);
    return names;
}

bool pfm_pmu_is_generic(const char *name)
{
    return text_after(name, "perf") != NULL;
}

bool pfm_knows_pmu(const char *name)
{
    pfm_pmu_info_t info;

    for (int pmu = 0; pmu < PMUS_MAX; pmu++)
        if (pmu_info(pmu, &info) && text_alike(info.name, name))
            return true;
    return false;
}

static struct encoding encoding_of(const struct perf_event_attr *attr)
{
    unsigned flags =
        (attr->exclude_user ? EXCLUDE_USER : 0) | (attr->exclude_kernel ? EXCLUDE_KERNEL : 0) |
        (attr->exclude_hv ? EXCLUDE_HV : 0) | (attr->exclude_idle ? EXCLUDE_IDLE : 0) |
        (attr->exclude_host ? EXCLUDE_HOST : 0) | (attr->exclude_guest ? EXCLUDE_GUEST : 0) |
        (attr->pinned ? ENCODING_PINNED : 0) | (attr->exclusive ? ENCODING_EXCLUSIVE : 0);

    return (struct encoding){.type = attr->type,
                             .flags = (uint16_t)flags,
                             .precision = (uint16_t)attr->precise_ip,
                             .config = {attr->config, attr->config1, attr->config2}};
}

static const char *describe(struct pool *pool, int index, const char *full_name)
{
    const char *padded = pool_printf(pool, "%s:", strstr(full_name, "::") ?: full_name), *help;
    pfm_event_attr_info_t mask;
    pfm_event_info_t event;

    /* Under LIBPFM_FORCE_PMU, other PMUs' events can be encoded but not described. */
    if (!event_info(index, &event) || !(help = event.desc))
        return pool_printf(pool, "libpfm's event %s", full_name);
    for (int i = 0; i < event.nattrs; i++)
        if (attribute_info(index, i, &mask) && mask.type == PFM_ATTR_UMASK && mask.desc &&
            strstr(padded + 2, pool_printf(pool, ":%s:", mask.name)))
            help = pool_printf(pool, "%s\n%s: %s", help, mask.name, mask.desc);
    return help;
}

/* Names the first word after the event that is not one of its masks or modifiers. */
static const char *explain_attributes(struct pool *pool, const char *name, int error)
{
    const char *after_pmu = strstr(name, "::") ? strstr(name, "::") + 2 : name;
    size_t length = strcspn(after_pmu, ":.");
    text_list words = text_split(pool, after_pmu + length, ":."), masks = {0}, all = {0};
    const char *cure = "check its unit masks and modifiers";
    pfm_event_attr_info_t attribute;
    pfm_event_info_t event;

    if (event_info(pfm_find_event(pool_slice(pool, name, (size_t)(after_pmu - name) + length)),
                   &event)) {
        for (int i = 0; i < event.nattrs && attribute_info(event.idx, i, &attribute); i++) {
            list_add(pool, &all, attribute.name);
            if (attribute.type == PFM_ATTR_UMASK)
                list_add(pool, &masks, attribute.name);
        }
    }
    if (masks.count)
        cure = pool_printf(pool, "its unit masks are %s", text_join(pool, &masks, ", ", 8));
    list_each (word, &words) {
        struct spelling spelling = spelling_start(pool_slice(pool, *word, strcspn(*word, "=")));

        spelling_compare_all(&spelling, &all);
        if (error == PFM_ERR_ATTR && strcasecmp(spelling.nearest, spelling.typed) != 0)
            return pool_printf(
                pool, "'%.80s' has no unit mask or modifier '%.60s'; %s", name, spelling.typed,
                strlen(spelling.typed) > 1 ? spelling_advice(pool, &spelling, cure) : cure);
    }
    if (error == PFM_ERR_NOTSUPP)
        cure = "this kernel has no driver for its PMU, so load that or remove the line";
    return pool_printf(pool, "libpfm cannot encode '%.80s' (%s); %s", name, pfm_strerror(error),
                       cure);
}

const char *pfm_encode(struct pool *pool, const char *name, struct pfm_event *event, bool *unknown)
{
    struct perf_event_attr attr = {.size = sizeof(attr)};
    char *full_name = NULL;
    pfm_perf_encode_arg_t argument = {.attr = &attr, .fstr = &full_name, .size = sizeof(argument)};
    int error = pfm_initialize();

    *unknown = error != PFM_SUCCESS;
    if (!*unknown)
        error = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, OS, &argument);
    if (error == PFM_SUCCESS && full_name) {
        const char *pmu = pool_slice(pool, full_name, strcspn(full_name, ":"));

        *event = (struct pfm_event){.encoding = encoding_of(&attr),
                                    .is_rapl = strstr(pmu, "rapl") != NULL,
                                    .is_architectural = strcmp(pmu, "ix86arch") == 0 ||
                                                        strcmp(pmu, "perf_raw") == 0,
                                    .is_generic = pfm_pmu_is_generic(pmu),
                                    .help = describe(pool, argument.idx, full_name)};
        free(full_name);
        return NULL;
    }
    free(full_name);
    *unknown |= error == PFM_ERR_NOTFOUND;
    return *unknown ? pfm_strerror(error) : explain_attributes(pool, name, error);
}

static bool is_modifier(const pfm_event_info_t *event, const char *word)
{
    pfm_event_attr_info_t attribute;
    /* Without a description of the event, u and k are still known to be modifiers. */
    bool modifier = strchr(word, '=') || (!event->nattrs && !word[1] && strchr("ukUK", *word));

    for (int i = 0; i < event->nattrs && attribute_info(event->idx, i, &attribute); i++) {
        if (strcasecmp(attribute.name, word) != 0)
            continue;
        if (attribute.type == PFM_ATTR_UMASK)
            return false;
        modifier = true;
    }
    return modifier;
}

text_list pfm_event_words(struct pool *pool, const char *name, text_list *modifiers)
{
    const char *after_pmu = strstr(name, "::") ? strstr(name, "::") + 2 : name;
    text_list words = text_split(pool, after_pmu, ":."), kept = {0};
    pfm_event_info_t event;

    /* Under LIBPFM_FORCE_PMU, the events of other PMUs cannot be described. */
    if (!event_info(pfm_find_event(name), &event))
        event.nattrs = 0;
    list_each (word, &words)
        if (word == words.at || !is_modifier(&event, *word))
            list_add(pool, &kept, *word);
        else
            list_add(pool, modifiers, *word);
    return kept;
}

bool pfm_modifiers_set(const text_list *modifiers, const char *term)
{
    /* t is the core's any-thread bit, and an uncore box's threshold. */
    static const char *const letters[][2] = {
        {"cmask", "c"}, {"inv", "i"}, {"edge", "e"}, {"any", "t"}, {"thresh", "t"}};
    const char *name = term, *rest;

    for (size_t i = 0; i < COUNT_OF(letters); i++)
        if (strcmp(letters[i][0], term) == 0)
            name = letters[i][1];
    list_each (modifier, modifiers)
        if ((rest = text_after(*modifier, name)) && (!*rest || *rest == '='))
            return true;
    return false;
}

static void visit_event(const pfm_pmu_info_t *pmu, const pfm_event_info_t *event, bool masks,
                        pfm_visitor *visit, void *state)
{
    pfm_event_attr_info_t mask;
    bool visited = false;
    char name[512];

    for (int i = 0; masks && i < event->nattrs; i++) {
        if (attribute_info(event->idx, i, &mask) && mask.type == PFM_ATTR_UMASK) {
            snprintf(name, sizeof(name), "%s:%s", event->name, mask.name);
            visit(state, pmu->name, name, mask.desc ?: "");
            visited = true;
        }
    }
    if (!visited)
        visit(state, pmu->name, event->name, event->desc ?: "");
}

void pfm_each_event(bool masks, pfm_visitor *visit, void *state)
{
    pfm_event_info_t event;
    pfm_pmu_info_t pmu;

    for (int number = 0; number < PMUS_MAX; number++) {
        if (!pmu_info(number, &pmu) || !pmu.is_present)
            continue;
        for (int i = pmu.first_event; i != -1; i = pfm_get_event_next(i))
            if (event_info(i, &event) && event.pmu == pmu.pmu)
                visit_event(&pmu, &event, masks, visit, state);
    }
}
