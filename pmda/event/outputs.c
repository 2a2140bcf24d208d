/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives out names, and keeps the set's lists of events and outputs. */
#include "event/resolver.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"

const char *events_commit(struct resolver *resolver, const event_list *events)
{
    struct event_set *set = resolver->set;

    if (set->events.count + events->count > EVENTS_MAX)
        return pool_printf(resolver->pool, "the config has more than %d events; remove some",
                           EVENTS_MAX);
    list_each (event, events) {
        list_each (evsel, &(*event)->evsels)
            evsel->index = set->evsel_count++;
        list_add(resolver->pool, &set->events, *event);
    }
    return NULL;
}

char *name_normalise(const struct resolver *resolver, const char *text, bool allow_old)
{
    char *name = pool_copy(resolver->pool, text);
    bool old = allow_old && resolver->old_names;

    for (char *c = name; *c; c++) {
        if (old && *c == ':')
            *c = '-';
        else if (old ? !isgraph((unsigned char)*c) : !isalnum((unsigned char)*c) && *c != '.')
            *c = '_';
    }
    return name;
}

const char *name_of_spec(const struct resolver *resolver, const struct spec *spec)
{
    char *name = pool_slice(resolver->pool, spec->text, strnlen(spec->text, NAME_SIZE_MAX));

    if (spec->label)
        return name_normalise(resolver, spec->label, false);
    if (text_ends(name, "/"))
        name[strlen(name) - 1] = '\0';
    if (strchr(name, '/'))
        *strchr(name, '/') = '.';
    return name_normalise(resolver, name, !spec->slashed);
}

static const char *clash(struct resolver *resolver, const char *name, const struct output *other)
{
    if (!other->origin.file)
        return pool_printf(resolver->pool, "the name '%s' is the agent's own; choose another",
                           other->name);
    return pool_printf(resolver->pool,
                       "the metric name '%s' clashes with '%s' from line %d; remove one, "
                       "or rename one with PMU/EVENT,name=NAME/",
                       name, other->name, other->origin.line);
}

/* In a namespace, a name cannot be both a metric's own and the start of another's. */
static const char *check_name(struct resolver *resolver, const char *name)
{
    const struct output *other;

    if (strlen(name) > NAME_SIZE_MAX)
        return pool_printf(resolver->pool,
                           "the metric name is longer than %d characters; give a shorter "
                           "one with name=",
                           NAME_SIZE_MAX);
    if (!*name || *name == '.' || text_ends(name, ".") || strstr(name, ".."))
        return pool_printf(resolver->pool,
                           "the metric name '%s' has an empty part; remove the stray '.'", name);
    if ((other = table_get_text(&resolver->outputs_by_name, name)) ||
        (other = table_get_text(&resolver->prefixes, name)))
        return clash(resolver, name, other);
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        if ((other = table_get(&resolver->outputs_by_name, name, (size_t)(dot - name))))
            return clash(resolver, name, other);
    return NULL;
}

const char *output_add(struct resolver *resolver, const struct output *output)
{
    const char *name = output->name, *error = check_name(resolver, name);
    struct output *kept;

    if (error)
        return error;
    kept = pool_new(resolver->pool, struct output);
    *kept = *output;
    table_put_text(resolver->pool, &resolver->outputs_by_name, name, kept);
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        table_put(resolver->pool, &resolver->prefixes, name, (size_t)(dot - name), kept);
    list_add(resolver->pool, &resolver->set->outputs, kept);
    return NULL;
}

/* The PMU's name may differ for a software event that joined another's group. */
static bool counts_the_same(const struct event *a, const struct event *b)
{
    if (!a->evsels.count || !b->evsels.count)
        return a->help == b->help;
    return (a->explicit_group || b->explicit_group || a->evsels.at[0].pmu == b->evsels.at[0].pmu) &&
           memcmp(&a->evsels.at[0].encoding, &b->evsels.at[0].encoding, sizeof(struct encoding)) ==
               0;
}

const char *output_add_event(struct resolver *resolver, const char *name, struct event *event)
{
    enum output_kind kind = event->per_cgroup ? OUTPUT_CGROUP : OUTPUT_HWCOUNTER;
    struct output *output = table_get_text(&resolver->outputs_by_name, name);
    const char *error;

    if (!output || output->kind != kind || output->bundle ||
        !counts_the_same(output->operands.at[0].event, event)) {
        if ((error = output_add(resolver, &(struct output){.kind = kind,
                                                           .origin = event->origin,
                                                           .name = name,
                                                           .help = event->help,
                                                           .optional = true,
                                                           .has_cpu_option = true})))
            return error;
        output = *list_last(&resolver->set->outputs);
    }
    output->has_cpu_option &= event->has_cpu_option;
    output->optional &= event->optional;
    if (!event->evsels.count)
        list_add(resolver->pool, &output->operands, {event, NULL, 1});
    list_each (evsel, &event->evsels)
        list_add(resolver->pool, &output->operands, {event, evsel, event->unit});
    if ((error = events_commit(resolver, &(event_list){&event, 1, 0})))
        output->refusal = error;
    return error;
}

void output_refuse(struct resolver *resolver, struct output output, enum severity severity,
                   const char *reason)
{
    problem_add(resolver->problems, severity, output.origin, "%s%s",
                severity == SEVERITY_NOTE ? OPTIONAL_PREFIX : "", reason);
    output_withhold(resolver, output, reason);
}

void output_withhold(struct resolver *resolver, struct output output, const char *reason)
{
    struct output *kept;

    if (resolver->refused.count == EVENTS_MAX || strlen(output.name) > NAME_SIZE_MAX)
        return;
    kept = pool_new(resolver->pool, struct output);
    *kept = output;
    kept->refusal = text_sanitize(pool_copy(resolver->pool, reason));
    list_add(resolver->pool, &resolver->refused, kept);
}

void outputs_begin(struct resolver *resolver)
{
    static const struct output reserved[] = {{OUTPUT_DERIVED, .name = "derived.active"},
                                             {OUTPUT_DERIVED, .name = "bundle.active"},
                                             {OUTPUT_DERIVED, .name = "cgroup.active"}};

    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        table_put_text(resolver->pool, &resolver->outputs_by_name, reserved[i].name,
                       (void *)&reserved[i]);
}

void outputs_finish(struct resolver *resolver)
{
    list_each (output, &resolver->refused) {
        if (table_get_text(&resolver->outputs_by_name, (*output)->name))
            continue;
        table_put_text(resolver->pool, &resolver->outputs_by_name, (*output)->name, *output);
        list_add(resolver->pool, &resolver->set->outputs, *output);
    }
}
