/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/instances.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "common/text.h"

enum {
    ID_BITS_PER_FIELD = 10
};

struct naming {
    struct pool *pool;
    const struct machine *machine;
    const struct instance_template *instances;
    const struct operand *operand;
    struct event_cpu event_cpu;
    uint64_t id;
};

bool instances_are_cpus(const struct instance_template *instances)
{
    return strcmp(instances->text, "cpu{cpu}") == 0;
}

/* -1 if it is not one of these, here and below. */
static int64_t cpu_field(const struct naming *naming, const char *field)
{
    const struct cpu *cpu = &naming->machine->topology.cpus.at[naming->event_cpu.instance_cpu];
    const struct {
        const char *name;
        int number;
    } fields[] = {{"cpu", naming->event_cpu.instance_cpu},
                  {"socket", cpu->position[LEVEL_PACKAGE]},
                  {"die", cpu->position[LEVEL_DIE]},
                  {"core", cpu->position[LEVEL_CORE]},
                  {"node", cpu->node},
                  {"l3", cpu->l3}};

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcmp(field, fields[i].name) == 0)
            return fields[i].number;
    return -1;
}

static int64_t operand_field(const struct operand *operand, const char *field)
{
    list_each (argument, &operand->event->arguments) {
        const char *rest = text_after(field, argument->name);

        if (rest && !*rest)
            return (int64_t)(argument->value & INT64_MAX);
        if (rest && strcmp(rest, ".bit") == 0 && argument->value)
            return __builtin_ctzll(argument->value);
    }
    return strcmp(field, "box") == 0 ? pmu_box(operand->evsel->pmu) : -1;
}

static void add_to_id(struct naming *naming, uint64_t number)
{
    naming->id = (naming->id << ID_BITS_PER_FIELD) + number;
}

/* Core types are numbered by their PMUs' types, of which Intel's larger cores have the lowest. */
static const char *core_type_of(struct naming *naming)
{
    const struct pmu *own = NULL;
    uint64_t number = 0;

    list_each (core, &naming->machine->cores)
        if (!(*core)->has_cpus || idset_has(&(*core)->cpus, (uint64_t)naming->event_cpu.cpu))
            own = *core;
    if (!own)
        return NULL;
    list_each (core, &naming->machine->cores)
        number += (*core)->type < own->type;
    add_to_id(naming, number);
    return own->name;
}

static const char *box_text(const struct naming *naming, const char *field)
{
    struct pmu *pmu = naming->operand->evsel->pmu;
    int box = pmu_box(pmu);

    if (strcmp(field, "stack") == 0 && box >= 0 && (size_t)box < naming->instances->stacks.count)
        return naming->instances->stacks.at[box];
    /* The kernel numbers dies in the order of their first CPUs, as our uncore instances are. */
    if (strcmp(field, "bus") == 0 && pmu->instances.count)
        return pmu_file(pmu, "die%td",
                        uncore_instance_near(&pmu->instances, &naming->machine->topology,
                                             naming->event_cpu.instance_cpu) -
                            pmu->instances.at);
    return NULL;
}

static const char *field_text(struct naming *naming, const char *field)
{
    int64_t number = naming->operand ? operand_field(naming->operand, field) : -1;

    if (number < 0)
        number = cpu_field(naming, field);
    if (number >= 0) {
        add_to_id(naming, (uint64_t)number);
        return pool_printf(naming->pool, "%" PRId64, number);
    }
    if (strcmp(field, "core_type") == 0)
        return core_type_of(naming);
    return naming->operand ? box_text(naming, field) : NULL;
}

/* 0 if the character opens nothing. Brackets do not nest. */
static int closing_of(char opening, bool inside_brackets)
{
    if (opening == '{')
        return '}';
    return opening == '[' && !inside_brackets ? ']' : 0;
}

static const char *fill_in(struct naming *naming, const char *template, bool inside_brackets)
{
    const char *name = "";

    while (*template) {
        int closing = closing_of(*template, inside_brackets);
        const char *end = closing ? strchr(template, closing) : NULL, *part;

        if (!end) {
            end = template + strcspn(template + 1, "{[");
            part = pool_slice(naming->pool, template, (size_t)(end - template + 1));
        } else {
            part = pool_slice(naming->pool, template + 1, (size_t)(end - template - 1));
            part = closing == '}' ? field_text(naming, part) : fill_in(naming, part, true) ?: "";
        }
        if (!part)
            return NULL;
        name = pool_printf(naming->pool, "%s%s", name, part);
        template = end + 1;
    }
    return name;
}

const char *instance_name(struct pool *pool, const struct machine *machine,
                          const struct instance_template *instances, const struct operand *operand,
                          struct event_cpu event_cpu, int *id)
{
    struct pool scratch = {0};
    struct naming naming = {&scratch, machine, instances, operand, event_cpu, 0};
    const char *name = fill_in(&naming, instances->text, false);

    name = name && *name ? text_sanitize(pool_copy(pool, name)) : NULL;
    *id = (int)(naming.id & INT_MAX);
    pool_free(&scratch);
    return name;
}
