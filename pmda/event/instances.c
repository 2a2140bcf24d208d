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
    const struct topology *topology;
    const struct instance_template *instances;
    const struct operand *operand;
    struct event_cpu event_cpu;
    uint64_t id;
};

bool instances_are_cpus(const struct instance_template *instances)
{
    return strcmp(instances->text, "cpu{cpu}") == 0;
}

static int64_t number_field(const struct naming *naming, const char *field)
{
    const struct cpu *cpu = &naming->topology->cpus.at[naming->event_cpu.instance_cpu];

    list_each (argument, &naming->operand->event->arguments) {
        const char *rest = text_after(field, argument->name);

        if (rest && !*rest)
            return (int64_t)(argument->value & INT64_MAX);
        if (rest && strcmp(rest, ".bit") == 0 && argument->value)
            return __builtin_ctzll(argument->value);
    }
    if (strcmp(field, "cpu") == 0)
        return naming->event_cpu.instance_cpu;
    if (strcmp(field, "socket") == 0)
        return cpu->position[LEVEL_PACKAGE];
    if (strcmp(field, "die") == 0)
        return cpu->position[LEVEL_DIE];
    if (strcmp(field, "core") == 0)
        return cpu->position[LEVEL_CORE];
    return strcmp(field, "box") == 0 ? pmu_box(naming->operand->evsel->pmu) : -1;
}

static const char *field_text(struct naming *naming, const char *field)
{
    struct pmu *pmu = naming->operand->evsel->pmu;
    int64_t number = number_field(naming, field);
    int box = pmu_box(pmu);

    if (number >= 0) {
        naming->id = (naming->id << ID_BITS_PER_FIELD) + (uint64_t)number;
        return pool_printf(naming->pool, "%" PRId64, number);
    }
    if (strcmp(field, "stack") == 0 && box >= 0 && (size_t)box < naming->instances->stacks.count)
        return naming->instances->stacks.at[box];
    /* The kernel numbers dies in the order of their first CPUs, as our uncore instances are. */
    if (strcmp(field, "bus") == 0 && pmu->instances.count)
        return pmu_file(pmu, "die%td",
                        uncore_instance_near(&pmu->instances, naming->topology,
                                             naming->event_cpu.instance_cpu) -
                            pmu->instances.at);
    return NULL;
}

static const char *fill_in(struct naming *naming, const char *template, bool inside_brackets)
{
    const char *name = "";

    while (*template) {
        int closing = *template == '{' ? '}' : *template == '[' && !inside_brackets ? ']' : '\0';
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
    struct naming naming = {&scratch, &machine->topology, instances, operand, event_cpu, 0};
    const char *name = fill_in(&naming, instances->text, false);

    name = name && *name ? text_sanitize(pool_copy(pool, name)) : NULL;
    *id = (int)(naming.id & INT_MAX);
    pool_free(&scratch);
    return name;
}
