/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/lacks.h"

#include <errno.h>
#include <string.h>

#include "collector/private.h"
#include "common/clock.h"
#include "common/text.h"
#include "monitor/kernel.h"

#define PROBE_NS (200 * MILLISECOND)

enum {
    /* On x86 and Arm this code can go on any general counter, and on no fixed one. */
    ANY_COUNTER_EVENT = 0xc5,
    COUNTERS_MAX = 32
};

/* How many copies of a raw event the kernel takes in one group, or -1 if it does not tell. */
static int copies_that_fit(struct collector *collector, uint64_t code, struct pool *pool)
{
    struct pmu *core = collector->machine.cores.at[0];
    const struct encoding encoding = {.type = core->type, .flags = EXCLUDE_GUEST, .config = {code}};
    struct member member = {.key = {.pmu = core->id, .encoding = encoding}, .name = "probe"};
    member_list group = {0};
    int result = 0;

    collector->probe.deadline = clock_now() + PROBE_NS;
    while (!result && group.count <= COUNTERS_MAX) {
        list_add(pool, &group, &member);
        result = probe_fits(&collector->probe, &group, collector->events->cpus.at[0]);
    }
    probe_close(&collector->probe);
    return result == -EINVAL ? (int)group.count - 1 : -1;
}

static bool has_spare_use(const bundle_use_list *uses)
{
    list_each (use, uses)
        if (use->is_spare)
            return true;
    return false;
}

static bool asks_for_spare_counters(const struct config *config)
{
    list_each (section, &config->cgroups)
        if (has_spare_use(&(*section)->bundles))
            return true;
    list_each (section, &config->processes.configured)
        if (has_spare_use(&(*section)->bundles))
            return true;
    return has_spare_use(&config->bundles);
}

bool lacks_probe(struct collector *collector)
{
    struct machine *machine = &collector->machine;
    const struct pmu *core = machine->cores.at[0];
    bool wants_spare = asks_for_spare_counters(collector->config);
    unsigned guessed = machine_free_counters(machine);
    bool is_guest = machine->topology.is_guest;
    struct pool scratch = {0};
    int general;

    if (collector->dry_run || !collector->events->cpus.count || !(is_guest || wants_spare))
        return false;
    if (!core->present || machine_is_hybrid(machine) || !pmu_has(core, PMU_WATCHDOG))
        return false;
    general = copies_that_fit(collector, ANY_COUNTER_EVENT, &scratch);
    if (general > 0)
        machine->general_counters = (unsigned)general;
    machine->has_watchdog = kernel_watchdog_cpus(&scratch).ranges.count > 0;
    /* Older kernels list slots and the topdown events in a guest that has neither. */
    machine->refuses_slots = is_guest && pmu_has(core, PMU_SLOTS) &&
                             copies_that_fit(collector, INTEL_SLOTS, &scratch) == 0;
    pool_free(&scratch);
    return machine->refuses_slots || (wants_spare && machine_free_counters(machine) != guessed);
}

static bool has_pmu_with(const struct machine *machine, enum pmu_flag flag)
{
    list_each (pmu, &machine->pmus)
        if ((*pmu)->present && pmu_has(*pmu, flag))
            return true;
    return false;
}

static bool has_x86_uncore(const struct machine *machine)
{
    return has_pmu_with(machine, PMU_UNCORE) || has_pmu_with(machine, PMU_AMD_UNCORE);
}

/* With the privilege to count, only the hypervisor is left to refuse its events. */
static bool hypervisor_refuses(const struct collector *collector)
{
    if (!has_pmu_with(&collector->machine, PMU_HYPERVISOR))
        return false;
    list_each (counter, &collector->monitor.counters) {
        const struct counter_details *details = (*counter)->details;

        if ((details->error == EACCES || details->error == EPERM) &&
            pmu_has(collector->machine.pmus.at[details->key.member.pmu], PMU_HYPERVISOR))
            return collector_may_count(collector);
    }
    return false;
}

static bool serves_topdown_bundle(const struct collector *collector)
{
    list_each (output, &collector->events->outputs)
        if ((*output)->kind == OUTPUT_BUNDLE && (*output)->variant && !(*output)->refusal &&
            strcmp((*output)->bundle->name, "topdown") == 0)
            return true;
    return false;
}

static const char *lack_of_core_pmu(const struct machine *machine)
{
    if (machine->topology.is_guest)
        return NO_CORE_PMU ", as this VM's hypervisor offers none, so no cycles, IPC or topdown; "
                           "enable the VM's PMU, or choose an instance type that has one";
    return NO_CORE_PMU ", so no cycles, IPC or topdown; in a VM enable one, and otherwise try a "
                       "newer kernel";
}

static const char *describe_guest(const struct machine *machine, struct pool *pool)
{
    if (!machine->general_counters)
        return "a VM, whose hypervisor may filter events";
    return pool_printf(pool, "a VM with %s%s",
                       text_count(pool, machine->general_counters, "general counter"),
                       machine->has_watchdog ? ", of which the NMI watchdog takes one" : "");
}

static const char *lack_of_slots(const struct collector *collector, struct pool *pool)
{
    return pool_printf(pool,
                       "no slots counter, so topdown is level 1 only, from the bundle and on 5 "
                       "or 6 general counters%s",
                       serves_topdown_bundle(collector)
                           ? ""
                           : "; to count it, add the line \"topdown\" under [bundles]");
}

static void add_x86_lacks(const struct machine *machine, struct pool *pool, text_list *lines)
{
    bool is_guest = machine->topology.is_guest;
    const char *driver = text_after(machine->topology.model, "amd-") ? "amd" : "intel";
    const char *bare_metal = "a hypervisor keeps that to itself, so it takes bare metal";

    if (!has_x86_uncore(machine))
        list_add(pool, lines,
                 pool_printf(pool, "no uncore PMU, so no memory or PCIe traffic; %s",
                             is_guest ? bare_metal
                                      : pool_printf(pool,
                                                    "load the %s_uncore module, or try a newer "
                                                    "kernel",
                                                    driver)));
    if (!machine_pmu(machine, RAPL_PMU_NAME))
        list_add(
            pool, lines,
            pool_printf(pool, "no RAPL PMU, so no power bundle; %s",
                        is_guest ? bare_metal : "load the rapl module, or try a newer kernel"));
}

const char *lacks_describe(const struct collector *collector, struct pool *pool)
{
    const struct machine *machine = &collector->machine;
    const char *model = machine->topology.model;
    text_list lines = {0};

    /* Without the list of PMUs nothing is known, and a problem says so. */
    if (machine->pmus_error)
        return "";
    if (hypervisor_refuses(collector))
        list_add(pool, &lines,
                 "no right to read the hypervisor's counters, so no memory traffic or other "
                 "hv_24x7 and hv_gpci events; enable performance information collection for this "
                 "partition on the HMC, and reload");
    if (!machine_has_core_pmu(machine))
        list_add(pool, &lines, lack_of_core_pmu(machine));
    else if (machine->topology.is_guest)
        list_add(pool, &lines, describe_guest(machine, pool));
    if (machine_lacks_slots(machine))
        list_add(pool, &lines, lack_of_slots(collector, pool));
    if (text_after(model, "intel-") || text_after(model, "amd-"))
        add_x86_lacks(machine, pool, &lines);
    return text_join(pool, &lines, "\n", SIZE_MAX);
}
