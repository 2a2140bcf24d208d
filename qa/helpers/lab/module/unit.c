/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registering PMUs, and keeping track of the CPUs that serve them. */
#include "lab.h"
#include "sysfs.h"

#include <linux/cpuhotplug.h>
#include <linux/module.h>
#include <linux/slab.h>

static LIST_HEAD(units);
static int hotplug_state;

static bool is_core(const struct driver *driver)
{
    return driver->scope < SCOPE_SOCKET;
}

/* The CPUs for which one CPU of an uncore PMU's cpumask stands. */
static const struct cpumask *domain_of(const struct unit *unit, unsigned cpu)
{
    return unit->driver->scope == SCOPE_SOCKET ? topology_core_cpumask(cpu) : cpu_online_mask;
}

static bool should_serve(const struct unit *unit, unsigned cpu)
{
    switch (unit->driver->scope) {
    case SCOPE_EVERY_CPU:
        return true;
    case SCOPE_BIG_CPUS:
        return cpu < nr_cpu_ids / 2;
    case SCOPE_LITTLE_CPUS:
        return cpu >= nr_cpu_ids / 2;
    default:
        return !cpumask_intersects(&unit->cpus, domain_of(unit, cpu));
    }
}

static int cpu_arrives(unsigned cpu)
{
    struct unit *unit;

    list_for_each_entry (unit, &units, link) {
        if (should_serve(unit, cpu))
            cpumask_set_cpu(cpu, &unit->cpus);
    }
    return 0;
}

static int cpu_leaves(unsigned cpu)
{
    struct unit *unit;

    list_for_each_entry (unit, &units, link) {
        if (!cpumask_test_and_clear_cpu((int)cpu, &unit->cpus) || is_core(unit->driver))
            continue;
        unsigned heir = cpumask_any_but(domain_of(unit, cpu), cpu);

        if (heir < nr_cpu_ids) {
            cpumask_set_cpu(heir, &unit->cpus);
            perf_pmu_migrate_context(&unit->pmu, (int)cpu, (int)heir);
        }
    }
    return 0;
}

static int place(struct unit *unit, struct perf_event *event)
{
    if (unit->driver->scope == SCOPE_EVERY_CPU)
        return 0;
    /* As on x86, a hybrid PMU disowns an offline CPU before the kernel can say ENODEV. */
    if (is_core(unit->driver))
        return event->cpu < 0 || cpumask_test_cpu(event->cpu, &unit->cpus) ? 0 : -ENOENT;
    if (event->cpu < 0)
        return -EINVAL;
    if (unit->driver->scope == SCOPE_SOCKET) {
        event->cpu = (int)cpumask_first_and(&unit->cpus, domain_of(unit, event->cpu));
        event->event_caps |= PERF_EV_CAP_READ_ACTIVE_PKG;
    }
    return event->cpu < nr_cpu_ids ? 0 : -ENODEV;
}

static int event_init(struct perf_event *event)
{
    struct unit *unit = unit_of(event->pmu);
    u32 type = event->attr.type;
    bool generic = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;

    if (type != unit->pmu.type && !(generic && is_core(unit->driver)))
        return -ENOENT;
    int error = place(unit, event);

    if (error)
        return error;
    tally_add(TALLY_OPENS, event->cpu, 1);
    error = unit->driver->decode(unit, event);
    if (error)
        return error;
    return counters_fit_group(event) ? 0 : -EINVAL;
}

/* The kernel starts and stops an event apart from adding it only to throttle sampling. */
static void never_throttled(struct perf_event *event, int flags)
{
}

static void describe(struct unit *unit)
{
    const struct driver *driver = unit->driver;
    int count = 0;

    snprintf(unit->name, sizeof(unit->name), driver->boxes ? "%s_%d" : "%s", driver->name,
             unit->box);
    for (; driver->directories[count]; count++)
        unit->directories[count] = driver->directories[count];
    if (driver->scope != SCOPE_EVERY_CPU)
        unit->directories[count] = is_core(driver) ? &cpus_file : &cpumask_file;

    unit->pmu = (struct pmu){
        .module = THIS_MODULE,
        .attr_groups = unit->directories,
        .task_ctx_nr = is_core(driver) ? perf_hw_context : perf_invalid_context,
        .capabilities = PERF_PMU_CAP_NO_INTERRUPT |
                        (is_core(driver) ? PERF_PMU_CAP_EXTENDED_HW_TYPE : PERF_PMU_CAP_NO_EXCLUDE),
        .event_init = event_init,
        .start = never_throttled,
        .stop = never_throttled,
    };
#ifdef PERF_PMU_CAP_HETEROGENEOUS_CPUS
    /* Without it, older kernels accept one core PMU per boot. */
    if (is_core(driver))
        unit->pmu.capabilities |= PERF_PMU_CAP_HETEROGENEOUS_CPUS;
#endif
    driver->equip(&unit->pmu);
}

static void unit_free(struct unit *unit)
{
    free_percpu(unit->banks);
    kfree(unit);
}

static int unit_add(const struct driver *driver, int box)
{
    struct unit *unit = kzalloc(sizeof(*unit), GFP_KERNEL);
    int type = driver->scope <= SCOPE_BIG_CPUS ? PERF_TYPE_RAW : -1;

    if (!unit)
        return -ENOMEM;
    unit->driver = driver;
    unit->box = box;
    unit->banks = alloc_percpu(struct bank);
    describe(unit);
    int error = unit->banks ? perf_pmu_register(&unit->pmu, unit->name, type) : -ENOMEM;

    if (error)
        unit_free(unit);
    else
        list_add(&unit->link, &units);
    return error;
}

int units_start(const struct driver *const *drivers)
{
    int error = 0;

    for (; *drivers; drivers++) {
        for (int box = 0; !error && (box == 0 || box < (*drivers)->boxes); box++)
            error = unit_add(*drivers, box);
    }
    hotplug_state =
        error ?: cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "labpmu", cpu_arrives, cpu_leaves);
    if (hotplug_state >= 0)
        return 0;
    units_stop();
    return hotplug_state;
}

void units_stop(void)
{
    struct unit *unit, *next;

    if (hotplug_state >= 0)
        cpuhp_remove_state_nocalls(hotplug_state);
    list_for_each_entry_safe (unit, next, &units, link) {
        perf_pmu_unregister(&unit->pmu);
        unit_free(unit);
    }
}
