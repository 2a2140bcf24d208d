/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/libpfm.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/hints.h"
#include "event/terms.h"
#include "event/vendor.h"
#include "machine/pfm.h"

static bool same_code(const struct encoding *a, const struct encoding *b)
{
    return memcmp(a->config, b->config, sizeof(a->config)) == 0;
}

static const char *format_code(struct pool *pool, const struct encoding *encoding)
{
    const char *code = pool_printf(pool, "0x%" PRIx64, encoding->config[0]);

    if (!encoding->config[1])
        return code;
    return pool_printf(pool, "%s with config1=0x%" PRIx64, code, encoding->config[1]);
}

static const char *note_on_code(struct pool *pool, const char *name, const struct encoding *libpfm,
                                const struct encoding *table)
{
    return pool_printf(pool,
                       "libpfm encodes %.80s as %s, but the vendor's table as %s, which is what is "
                       "counted; nothing need be done",
                       name, format_code(pool, libpfm), format_code(pool, table));
}

static const char *note_on_boxes(struct pool *pool, const char *name, const evsel_list *evsels)
{
    return pool_printf(pool,
                       "%.80s is the sum of %zu boxes, where libpfm means only the first; to count "
                       "one, name its PMU",
                       name, evsels->count);
}

/* What the user's modifiers set or change in libpfm's code, they set in the table's. */
static void carry_modifiers(struct evsel *evsel, const text_list *modifiers,
                            const struct encoding *plain, const struct encoding *modified)
{
    list_each (term, pmu_term_names(evsel->pmu)) {
        struct format field;
        uint64_t *word, changed;

        if (!pmu_format(evsel->pmu, *term, &field))
            continue;
        changed = (plain->config[field.word] ^ modified->config[field.word]) & field.bits;
        if (!changed && !pfm_modifiers_set(modifiers, *term))
            continue;
        word = &evsel->encoding.config[field.word];
        *word = (*word & ~field.bits) | (modified->config[field.word] & field.bits);
    }
}

/* The table's event for this PMU, if it has a usable one. */
static bool encode_by_table(const struct lookup *lookup, struct pmu *pmu, const char *name,
                            struct event_template *template)
{
    struct term term = {name, NULL};

    return vendor_alias(lookup, pmu, name) &&
           !terms_encode(lookup, pmu, &(term_list){&term, 1, 0}, template);
}

static void correct_by_tables(const struct lookup *lookup, const char *name,
                              struct event_template *template)
{
    struct pool *pool = lookup->pool;
    text_list modifiers = {0}, words = pfm_event_words(pool, name, &modifiers);
    const char *dotted = text_join(pool, &words, ".", SIZE_MAX), *prefix = strstr(name, "::");
    const char *plain_name = pool_printf(pool, "%.*s%s", prefix ? (int)(prefix + 2 - name) : 0,
                                         name, text_join(pool, &words, ":", SIZE_MAX));

    list_each (evsel, &template->event.evsels) {
        const struct encoding modified = evsel->encoding;
        struct event_template table = {0};
        const struct encoding *code;
        struct pfm_event plain;
        bool unknown;

        if (!encode_by_table(lookup, evsel->pmu, dotted, &table))
            continue;
        /* Some events need a modifier, such as a latency. The table's code is then for another. */
        if (pfm_encode(pool, plain_name, &plain, &unknown))
            return;
        code = &table.event.evsels.at[0].encoding;
        evsel->alias = table.event.evsels.at[0].alias;
        if (evsel == template->event.evsels.at)
            template->event.help = table.event.help;
        if (same_code(&plain.encoding, code))
            continue;
        memcpy(evsel->encoding.config, code->config, sizeof(code->config));
        carry_modifiers(evsel, &modifiers, &plain.encoding, &modified);
        if (!same_code(&modified, &evsel->encoding))
            template->note = note_on_code(pool, name, &modified, &evsel->encoding);
    }
}

/* Without the name of one of its PMUs, libpfm takes the first box that has the event. */
static void add_boxes(const struct lookup *lookup, const char *name, struct evsel first,
                      struct event_template *template)
{
    const char *family =
        pool_slice(lookup->pool, first.pmu->name, pmu_name_family_length(first.pmu->name));
    pmu_list boxes = machine_family(lookup->machine, lookup->pool, family);

    first.encoding.flags &= ~EXCLUDE_ANY;
    if (strstr(name, "::") || boxes.count < 2) {
        list_add(lookup->pool, &template->event.evsels, first);
        return;
    }
    list_each (box, &boxes) {
        first.pmu = *box;
        first.encoding.type = (*box)->type;
        list_add(lookup->pool, &template->event.evsels, first);
    }
    template->note = note_on_boxes(lookup->pool, name, &template->event.evsels);
}

static const char *add_evsels(const struct lookup *lookup, const char *name,
                              struct pfm_event *event, struct event_template *template)
{
    struct machine *machine = lookup->machine;
    struct pmu *pmu;

    /* Without the kernel's RAPL driver, libpfm would encode these as core events. */
    if (event->is_rapl) {
        if (!(pmu = machine_pmu(machine, RAPL_PMU_NAME)))
            return hint_unknown_pmu(lookup, RAPL_PMU_NAME);
        event->encoding.type = pmu->type;
        event->encoding.flags = 0;
        list_add(lookup->pool, &template->event.evsels, {.pmu = pmu, .encoding = event->encoding});
        return NULL;
    }
    /* No PMU has type 4 on Arm, where every core PMU takes it. */
    template->event.evsels = terms_evsels_for(
        lookup, event->encoding,
        event->is_architectural || !machine_pmu_of_type(machine, PERF_TYPE_RAW)->present);
    pmu = template->event.evsels.at[0].pmu;
    if (!pmu_has(pmu, PMU_CORE) && !pmu_has(pmu, PMU_KERNEL_TYPE)) {
        template->event.evsels.count = 0;
        add_boxes(lookup, name, template->event.evsels.at[0], template);
    }
    return NULL;
}

const char *libpfm_lookup(const struct lookup *lookup, const char *name, template_list *templates)
{
    struct event_template template = {.event.name = lookup->request->spec->label ?: name};
    struct pfm_event event;
    bool unknown;
    const char *error = pfm_encode(lookup->pool, name, &event, &unknown);

    if (error)
        return unknown ? NULL : error;
    template.event.help = event.help;
    if ((error = add_evsels(lookup, name, &event, &template)))
        return error;
    if (!event.is_generic && !event.is_rapl)
        correct_by_tables(lookup, name, &template);
    list_add(lookup->pool, templates, template);
    return NULL;
}

void libpfm_compare(const struct lookup *lookup, const char *name, struct event_template *template)
{
    struct pool scratch = {0};
    const evsel_list *evsels = &template->event.evsels;
    struct pfm_event event;
    bool unknown, agrees = false;

    if (!pfm_encode(&scratch, name, &event, &unknown) && !event.is_generic) {
        /* On a hybrid CPU, libpfm means one core type. */
        list_each (evsel, evsels)
            agrees |= same_code(&event.encoding, &evsel->encoding);
        if (!agrees)
            template->note =
                note_on_code(lookup->pool, name, &event.encoding, &evsels->at[0].encoding);
        else if (event_sums_boxes(&template->event))
            template->note = note_on_boxes(lookup->pool, name, evsels);
    }
    pool_free(&scratch);
}
