/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/scope.h"

#include <string.h>
#include <sys/param.h>

#include "machine/literals.h"

enum scope scope_join(enum scope a, enum scope b)
{
    if (a == SCOPE_NONE || b == SCOPE_NONE || a == b || scope_is_within_socket(MAX(a, b)))
        return MAX(a, b);
    return SCOPE_MACHINE;
}

/* Intel's AnyThread bit makes a CPU count its sibling's work too. */
static bool counts_whole_core(const struct evsel *evsel)
{
    struct format format;

    return pmu_has(evsel->pmu, PMU_CORE) && evsel->encoding.type == evsel->pmu->type &&
           pmu_format(evsel->pmu, "any", &format) &&
           evsel->encoding.config[format.word] & format.bits;
}

/* A formula that names one chip, as in chip=0, may set it against another. */
static enum scope hypervisor_scope(const struct event *event)
{
    list_each (argument, &event->arguments) {
        if (argument->is_implied && strcmp(argument->name, "chip") == 0)
            return SCOPE_CHIP;
        if (argument->is_implied && strcmp(argument->name, "core") == 0)
            return SCOPE_HYPERVISOR_CORE;
    }
    return SCOPE_MACHINE;
}

/* What has been seen decides, and not what is online, so that hotplug changes no descriptor. */
static bool covers_each_package(const struct topology *topology, const operand_list *operands)
{
    struct pool scratch = {0};
    struct table all = {0}, covered = {0};
    bool covers;

    list_each (cpu, &topology->all.cpus)
        table_add(&scratch, &all, &topology->cpus.at[*cpu].position[LEVEL_PACKAGE], sizeof(int));
    list_each (operand, operands) {
        list_each (instance, &operand->evsel->pmu->instances) {
            int package = topology_package(topology, instance->first_cpu);

            table_add(&scratch, &covered, &package, sizeof(package));
        }
    }
    covers = covered.count >= all.count;
    pool_free(&scratch);
    return covers;
}

static enum scope scope_of_operand(const struct operand *operand, bool covers_each_package)
{
    const struct pmu *pmu = operand->evsel->pmu;

    if (!pmu->has_cpumask)
        return counts_whole_core(operand->evsel) ? SCOPE_CORE : SCOPE_CPU;
    if (pmu_has(pmu, PMU_ANY_CPU))
        return hypervisor_scope(operand->event);
    if (pmu_has(pmu, PMU_CORE_SCOPE))
        return SCOPE_CORE;
    return covers_each_package ? SCOPE_SOCKET : SCOPE_MACHINE;
}

enum scope scope_of_operands(const struct machine *machine, const operand_list *operands)
{
    bool has_uncore = false, covers;
    enum scope scope = SCOPE_NONE;

    list_each (operand, operands)
        has_uncore |= operand->evsel->pmu->has_cpumask;
    covers = has_uncore && covers_each_package(&machine->topology, operands);
    list_each (operand, operands)
        scope = scope_join(scope, scope_of_operand(operand, covers));
    return scope;
}

enum scope scope_of(const struct machine *machine, const struct program *program)
{
    enum scope scope = SCOPE_NONE;

    list_each (input, &program->inputs)
        scope = scope_join(scope, scope_of_operands(machine, &(*input)->operands));
    return scope;
}

const char *scope_check(struct resolver *resolver, const struct program *program)
{
    struct machine *machine = resolver->machine;
    enum scope scope = scope_of(machine, program);
    bool has_cpus = false;
    double core_wide;

    list_each (input, &program->inputs)
        has_cpus |= !(*input)->operands.at->evsel->pmu->has_cpumask;
    if (!has_cpus || scope == SCOPE_CPU ||
        idset_size(&resolver->counted_cpus) == idset_size(&machine->topology.online))
        return NULL;
    literal_read(machine, NULL, &resolver->counted_cpus, LITERAL_CORE_WIDE, &core_wide);
    if (scope == SCOPE_CORE && core_wide != 0)
        return NULL;
    return pool_printf(&resolver->set->pool,
                       "it sets the counts of CPUs against those of a whole %s, and [agent] cpus "
                       "leaves out some of its CPUs; allow them all",
                       scope == SCOPE_CORE ? "core" : "socket");
}

/* Core ids can repeat on each die. */
static bool has_several_dies(const struct topology *topology)
{
    list_each (cpu, &topology->all.cpus) {
        const int *position = topology->cpus.at[*cpu].position;
        const int *first = topology->cpus.at[topology->all.cpus.at[0]].position;

        if (position[LEVEL_PACKAGE] == first[LEVEL_PACKAGE] &&
            position[LEVEL_DIE] != first[LEVEL_DIE])
            return true;
    }
    return false;
}

const char *scope_template(const struct machine *machine, enum scope scope, const char **indom_key)
{
    static const struct {
        const char *indom_key, *template;
    } scopes[SCOPES] = {
        [SCOPE_NONE] = {"formula:machine", "machine"},
        [SCOPE_CORE] = {"formula:cores", "socket{socket}/core{core}"},
        [SCOPE_SOCKET] = {"formula:sockets", "socket{socket}"},
        [SCOPE_CHIP] = {"formula:chips", "chip{chip}"},
        [SCOPE_HYPERVISOR_CORE] = {"formula:hypervisor cores", "core{core}"},
        [SCOPE_MACHINE] = {"formula:machine", "machine"},
    };

    *indom_key = scopes[scope].indom_key;
    if (scope == SCOPE_CORE && has_several_dies(&machine->topology))
        return "socket{socket}/die{die}/core{core}";
    return scopes[scope].template;
}

void scope_apply(struct resolver *resolver, enum scope scope, struct formula *formula)
{
    struct pool *pool = &resolver->set->pool;
    const char *template = scope_template(resolver->machine, scope, &formula->indom_key);

    formula->needs_whole_machine = scope == SCOPE_NONE || scope == SCOPE_MACHINE;
    list_each (part, &formula->parts) {
        struct instance_template *instances = pool_new(pool, struct instance_template);

        /* Both core types are in one socket. */
        instances->text = template && part->core && scope != SCOPE_CORE
                              ? pool_printf(pool, "%s/%s", part->core->name, template)
                              : template;
        part->instances = template ? instances : NULL;
    }
}
