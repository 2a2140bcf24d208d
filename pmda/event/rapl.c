/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/rapl.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"
#include "event/hints.h"
#include "event/terms.h"
#include "machine/powercap.h"

struct rapl_name {
    const char *name, *help;
    const char *alias;              /* of the power PMU, for energy */
    const char *constraint, *bound; /* of powercap, for a constant */
};

static const struct rapl_name names[] = {
    {"PACKAGE_ENERGY", "Energy used by the package, in millijoules", .alias = "energy-pkg"},
    {"PP0_ENERGY", "Energy used by the package's cores, in millijoules", .alias = "energy-cores"},
    {"PP1_ENERGY", "Energy used by the package's graphics, in millijoules", .alias = "energy-gpu"},
    {"DRAM_ENERGY", "Energy used by the package's memory, in millijoules", .alias = "energy-ram"},
    {"THERMAL_SPEC", "The package's thermal design power, in milliwatts", NULL, "long_term", "max"},
    {"MINIMUM_POWER", "The package's lowest power limit, in milliwatts", NULL, "long_term", "min"},
    {"MAXIMUM_POWER", "The package's highest power limit, in milliwatts", NULL, "short_term",
     "max"},
};

static const char *lookup_energy(const struct lookup *lookup, struct pmu *power,
                                 struct event_template *template)
{
    struct term alias = {template->rapl->alias, NULL};
    const char *error;

    if (!power)
        return hint_unknown_pmu(lookup, RAPL_PMU_NAME);
    if (!pmu_has_alias(power, alias.name))
        return pool_printf(lookup->pool,
                           "this CPU does not measure RAPL:%s (the power PMU has no "
                           "%s); remove the line",
                           template->rapl->name, alias.name);
    if ((error = terms_encode(lookup, power, &(term_list){&alias, 1, 0}, template)))
        return error;
    template->event.unit = 1000 * pmu_alias(power, alias.name)->scale;
    if (!(template->event.unit > 0))
        return pool_printf(lookup->pool,
                           "power/%s/ has no usable .scale, so its unit is unknown; "
                           "count power.%s instead",
                           alias.name, alias.name);
    return NULL;
}

const char *rapl_lookup(const struct lookup *lookup, const char *name,
                        struct event_template *template)
{
    struct pmu *power = machine_pmu(lookup->machine, RAPL_PMU_NAME);
    struct spelling spelling = spelling_start(name);

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        spelling_compare(&spelling, names[i].name);
        if (!text_alike(name, names[i].name))
            continue;
        template->rapl = &names[i];
        template->event.help = names[i].help;
        if (names[i].alias)
            return lookup_energy(lookup, power, template);
        /* This evsel is never opened. It gives the constant the same CPUs as the energies. */
        list_add(lookup->pool, &template->event.evsels,
                 {.pmu = power ?: machine_pmu_of_type(lookup->machine, PERF_TYPE_SOFTWARE)});
        return NULL;
    }
    return pool_printf(lookup->pool, "unknown event 'RAPL:%.60s'; %s", name,
                       spelling_advice(lookup->pool, &spelling, "see perfevent.conf(5ng)"));
}

static const char *why_no_constant(const struct rapl_name *rapl, int64_t error)
{
    if (strcmp(rapl->bound, "min") == 0)
        return ", as Linux's RAPL driver exports no minimum; remove the line";
    if (error == -ENODEV)
        return ", which has no zone; on an Intel CPU load intel_rapl_msr, or else remove the line";
    return ", as the firmware does not state it; remove the line";
}

const char *rapl_read_constants(const struct lookup *lookup, const struct rapl_name *rapl,
                                struct event *event)
{
    struct machine *machine = lookup->machine;

    if (!rapl || rapl->alias)
        return NULL;
    list_each (event_cpu, event->evsels.at[0].cpus) {
        int package = topology_package(&machine->topology, event_cpu->instance_cpu);
        int64_t value = powercap_limit(machine, package, rapl->constraint, rapl->bound);

        if (value < 0)
            return pool_printf(lookup->pool, "powercap does not give RAPL:%s for package %d%s",
                               rapl->name, package, why_no_constant(rapl, value));
        list_add(lookup->pool, &event->constants, {event_cpu->instance_cpu, value});
    }
    event->evsels.count = 0;
    return NULL;
}

void rapl_place_platform(const struct lookup *lookup, struct evsel *evsel)
{
    struct machine *machine = lookup->machine;
    cpu_map *measuring;

    if (!lookup->request->in_bundle || !evsel->alias ||
        strcmp(evsel->alias->name, "energy-psys") != 0)
        return;
    measuring = pool_new(lookup->pool, cpu_map);
    list_each (event_cpu, evsel->cpus)
        if (powercap_measures_platform(
                machine, topology_package(&machine->topology, event_cpu->instance_cpu)))
            list_add(lookup->pool, measuring, *event_cpu);
    if (measuring->count)
        evsel->cpus = measuring;
}
