/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/parameters.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/spelling.h"
#include "common/text.h"
#include "event/hints.h"
#include "event/names.h"

/* What firmware and stock say about some parameters. Any other works without an entry here. */
static const struct known_parameter {
    const char *name;
    const char *factors[3]; /* files in the PMU's interface/ whose product is how many there are */
    uint64_t least, most;   /* on a hypervisor's PMU, if most is not 0 */
    uint64_t from_domain, to_domain; /* if not 0, the entry applies to these hv_24x7 domains only */
    bool overrides;                  /* may replace a value that the alias fixes */
} known_parameters[] = {
    {.name = "chip", .factors = {"sockets", "chipspersocket"}},
    {.name = "core",
     .factors = {"sockets", "chipspersocket", "coresperchip"},
     .from_domain = 2,
     .to_domain = 2},
    {.name = "domain", .least = 1, .most = 6},
    {.name = "lpar", .from_domain = 3, .to_domain = UINT64_MAX, .overrides = true},
    {.name = "phys_processor_idx"},
    {.name = "partition_id"},
    {.name = "hw_chip_id"},
    {.name = "sibling_part_id"},
};

struct dimension {
    const char *name;
    const struct known_parameter *known;
    const struct idset *values; /* NULL if none were given */
    bool overriding;
};

struct expansion {
    struct problems *problems;
    const struct request *request;
    const struct event_template *template;
    LIST(struct dimension) dimensions;
    event_list *events;
    const char *error;
    bool fatal;
};

static const struct known_parameter *find_known(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known_parameters); i++)
        if (text_alike(known_parameters[i].name, name))
            return &known_parameters[i];
    return NULL;
}

static bool known_applies(const struct known_parameter *known, const struct event *event)
{
    list_each (argument, &event->arguments)
        if (known && known->from_domain && strcmp(argument->name, "domain") == 0)
            return argument->value >= known->from_domain && argument->value <= known->to_domain;
    return known && !known->overrides;
}

/* 0 if unknown. */
static uint64_t count_of_units(const struct known_parameter *known, struct pmu *pmu)
{
    uint64_t product = known->factors[0] != NULL;

    for (size_t i = 0; i < COUNT_OF(known->factors) && known->factors[i]; i++) {
        const char *text = pmu_file(pmu, "interface/%s", known->factors[i]);
        uint64_t factor;

        if (!text || !text_to_number(text, &factor) || factor > UINT16_MAX)
            return 0;
        product *= factor;
    }
    return product;
}

/* When firmware does not answer the driver says 1 of everything, and no POWER chip has one core. */
static bool firmware_answered(struct pmu *pmu)
{
    return count_of_units(find_known("core"), pmu) != 1;
}

static void set_error(struct expansion *expansion, bool fatal, const char *error)
{
    if (!expansion->error || fatal)
        expansion->error = error;
    expansion->fatal |= fatal;
}

static struct event with_argument(struct pool *pool, const struct event *event,
                                  const struct dimension *dimension, uint64_t value)
{
    const char *name = dimension->name;
    struct event filled = *event;

    filled.evsels = (evsel_list){0};
    filled.arguments = (__typeof__(filled.arguments)){0};
    list_each (evsel, &event->evsels) {
        struct evsel copy = *evsel;
        struct format format;

        if (pmu_format(copy.pmu, name, &format)) {
            copy.encoding.config[format.word] &= ~format.bits;
            format_fill(&format, value, &copy.encoding);
        }
        list_add(pool, &filled.evsels, copy);
    }
    list_each (argument, &event->arguments)
        list_add(pool, &filled.arguments, *argument);
    list_add(pool, &filled.arguments, {name, value, !dimension->values});
    return filled;
}

/* As perf would have it: name= and a single value for each parameter, all between the slashes. */
static bool is_named_exactly(const struct expansion *expansion)
{
    const struct request *request = expansion->request;

    list_each (dimension, &expansion->dimensions)
        if (!dimension->values || idset_size(dimension->values) != 1)
            return false;
    return request->spec->label && expansion->dimensions.count && !request->entry->parameters.count;
}

static void emit(struct expansion *expansion, const struct event *filled)
{
    struct pool *pool = expansion->problems->pool;
    struct event *event = pool_new(pool, struct event);

    *event = *filled;
    if (is_named_exactly(expansion))
        event->short_name = event->name;
    list_each (argument, &event->arguments)
        event->name = pool_printf(pool, "%s_%s_%" PRIu64, event->name,
                                  name_normalise(pool, argument->name, false), argument->value);
    if (*expansion->template->modifier_suffix)
        event->name = pool_printf(pool, "%s%s", event->name, expansion->template->modifier_suffix);
    list_add(pool, expansion->events, event);
    if (expansion->events->count > EXPANSION_MAX)
        set_error(expansion, true,
                  pool_printf(pool,
                              "the line expands to more than %d events; "
                              "narrow its lists",
                              EXPANSION_MAX));
}

static struct id_range valid_range(const struct dimension *dimension, const struct event *event,
                                   bool *all_known)
{
    struct pmu *pmu = event->evsels.at[0].pmu;
    struct id_range range = {0, UINT64_MAX};
    struct format format;
    uint64_t count;

    list_each (evsel, &event->evsels)
        if (pmu_format(evsel->pmu, dimension->name, &format))
            range.last = MIN(range.last, format_highest(&format));
    *all_known = false;
    if (!known_applies(dimension->known, event))
        return range;
    if (dimension->known->most && pmu_has(pmu, PMU_HYPERVISOR))
        range = (struct id_range){dimension->known->least, MIN(range.last, dimension->known->most)};
    if ((count = count_of_units(dimension->known, pmu)) && firmware_answered(pmu)) {
        range.last = MIN(range.last, count - 1);
        *all_known = true;
    }
    return range;
}

/* In a formula, perf takes core=? of a virtual CPU's domain for as many as a chip has cores. */
static bool limit_as_perf_does(const struct dimension *dimension, struct pmu *pmu,
                               struct id_range *range)
{
    static const struct known_parameter one_chip = {.factors = {"coresperchip"}};
    uint64_t count = count_of_units(&one_chip, pmu);

    if (dimension->known != find_known("core") || !count || !firmware_answered(pmu))
        return false;
    range->last = MIN(range->last, count - 1);
    return true;
}

static void expand(struct expansion *expansion, size_t depth, const struct event *event)
{
    struct pool *pool = expansion->problems->pool;
    const struct dimension *dimension =
        depth < expansion->dimensions.count ? &expansion->dimensions.at[depth] : NULL;
    struct id_range range;
    struct idset all = {{&range, 1, 0}};
    bool all_known;

    if (!dimension) {
        emit(expansion, event);
        return;
    }
    if (dimension->overriding && !known_applies(dimension->known, event)) {
        expand(expansion, depth + 1, event);
        return;
    }
    range = valid_range(dimension, event, &all_known);
    if (!dimension->values && !all_known && expansion->request->in_formula &&
        !limit_as_perf_does(dimension, event->evsels.at[0].pmu, &range)) {
        set_error(expansion, true,
                  pool_printf(pool,
                              "this machine does not say what '%s' ranges over in %.80s; give "
                              "%s\\=NUMBER between the two @",
                              dimension->name, expansion->request->spec->text, dimension->name));
        return;
    }
    if (!dimension->values && !all_known && !expansion->request->in_formula) {
        set_error(expansion, true,
                  pool_printf(pool,
                              "%.80s needs the parameter '%s'; add %s:NUMBER or a list such as "
                              "%s:0-3",
                              expansion->request->spec->text, dimension->name, dimension->name,
                              dimension->name));
        return;
    }
    idset_each (value, dimension->values ?: &all) {
        struct event filled;

        if (value < range.first || value > range.last) {
            set_error(expansion, false,
                      pool_printf(pool,
                                  "%s:%" PRIu64 " is out of range; use %" PRIu64 " to %" PRIu64,
                                  dimension->name, value, range.first, range.last));
            if (value > range.last)
                break;
            continue;
        }
        filled = with_argument(pool, event, dimension, value);
        expand(expansion, depth + 1, &filled);
        if (expansion->fatal)
            break;
    }
}

static const char *add_open_term(struct expansion *expansion, const struct open_term *open_term)
{
    struct pool *pool = expansion->problems->pool;
    struct idset *values = open_term->value ? pool_new(pool, struct idset) : NULL;

    if (values && !idset_parse(pool, open_term->value, values))
        return hint_not_a_number(pool, open_term->name, open_term->value);
    list_add(pool, &expansion->dimensions,
             {open_term->name, find_known(open_term->name), values, false});
    return NULL;
}

static const char *add_parameter(struct expansion *expansion, const struct parameter *parameter)
{
    struct pool *pool = expansion->problems->pool;
    const struct known_parameter *known = find_known(parameter->name);
    const char *term = pmu_term(expansion->template->event.evsels.at[0].pmu, parameter->name);
    struct spelling spelling = spelling_start(parameter->name);
    text_list wanted = {0};

    list_each (dimension, &expansion->dimensions) {
        if (text_alike(dimension->name, parameter->name)) {
            dimension->values = &parameter->values;
            return NULL;
        }
        if (!dimension->values)
            list_add(pool, &wanted, dimension->name);
    }
    if (known && known->overrides && term) {
        list_add(pool, &expansion->dimensions, {known->name, known, &parameter->values, true});
        return NULL;
    }
    /* Stock ignores its own parameters on an event that has no use for them. */
    if (known) {
        problem_add(expansion->problems, SEVERITY_WARNING, expansion->request->entry->origin,
                    "%.80s takes no parameter '%s', so it is ignored; remove it",
                    expansion->request->spec->text, known->name);
        return NULL;
    }
    spelling_compare_all(&spelling, &wanted);
    return pool_printf(
        pool, "%.80s takes no parameter '%.60s'; %s", expansion->request->spec->text,
        parameter->name,
        spelling_advice(pool, &spelling,
                        wanted.count
                            ? pool_printf(pool, "it takes %s", text_join(pool, &wanted, ", ", 8))
                            : "remove it, or set a term as in PMU/EVENT,TERM=VALUE/"));
}

const char *parameters_expand(struct problems *problems, const struct request *request,
                              const struct event_template *template, event_list *events)
{
    struct expansion expansion = {
        .problems = problems, .request = request, .template = template, .events = events};
    uint64_t combinations = 1;
    const char *error;

    list_each (open_term, &template->open_terms)
        if ((error = add_open_term(&expansion, open_term)))
            return error;
    list_each (parameter, &request->entry->parameters)
        if ((error = add_parameter(&expansion, parameter)))
            return error;
    list_each (dimension, &expansion.dimensions) {
        combinations *=
            dimension->values ? MIN(idset_size(dimension->values), EXPANSION_MAX + 1) : 1;
        if (combinations > EXPANSION_MAX)
            return pool_printf(problems->pool,
                               "the list for '%s' expands the line to more than %d "
                               "events; narrow it",
                               dimension->name, EXPANSION_MAX);
    }
    expand(&expansion, 0, &template->event);
    if (expansion.fatal)
        events->count = 0;
    return expansion.error;
}
