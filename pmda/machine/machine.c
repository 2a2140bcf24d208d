/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/machine.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"
#include "machine/driver_faults.h"
#include "machine/guests.h"

#define DEVICES "/bus/event_source/devices"

/* One tick at the kernel's lowest tick rate. */
enum {
    SLOWEST_ROTATION_MS = 10
};

static const char *root_from(const char *variable, const char *usual)
{
    const char *root = getenv(variable);

    return root && *root ? root : usual;
}

static struct pmu *pmu_named(struct machine *machine, const char *name)
{
    struct pool *pool = &machine->pool;
    struct pmu *pmu = table_get_text(&machine->pmus_by_name, name);

    if (!pmu) {
        pmu = pool_new(pool, struct pmu);
        pmu->id = (unsigned)machine->pmus.count;
        pmu->name = pool_copy(pool, name);
        pmu->path = pool_printf(pool, "%s" DEVICES "/%s", machine->pmu_root, name);
        pmu->rotation_ms = SLOWEST_ROTATION_MS;
        pmu->cache = &machine->cache;
        list_add(pool, &machine->pmus, pmu);
        table_put_text(pool, &machine->pmus_by_name, pmu->name, pmu);
    }
    return pmu;
}

/*
 * Reads "cpus" or "cpumask", and returns whether the PMU has that file. An unreadable file is an
 * error, since treating it as absent would count a package once for each of its CPUs.
 */
static bool read_cpu_list(struct machine *machine, struct pmu *pmu, const char *file, bool had,
                          struct idset *cpus)
{
    const char *text = sysfs_read(&machine->current, "%s/%s", pmu->path, file);
    int error = text ? EINVAL : errno;
    bool is_absent;

    /* Use the last list until the next refresh, so that the PMU's metrics stay in the namespace. */
    if (had && sysfs_error_is_transient(error)) {
        machine->cache.error = error;
        text = pmu->cpu_list;
    }
    if (cpus_parse(&machine->current, text, cpus)) {
        pmu->cpu_list = text;
        return true;
    }
    *cpus = (struct idset){0};
    /* After a transient error, a file that was absent before is taken to be absent still. */
    is_absent = error == ENOENT || (pmu->cpus_known && sysfs_error_is_transient(error));
    if (had || !is_absent)
        pmu->error = error;
    return had;
}

/* Serving an event before its CPUs are known would save the wrong indom for it, permanently. */
static int error_until_cpus_are_known(const struct machine *machine)
{
    return machine->topology.online.ranges.count ? 0 : machine->cpus_error;
}

static void refresh_instances(struct machine *machine, struct pmu *pmu, struct idset cpumask)
{
    const struct topology *topology = &machine->topology;

    if (pmu->cpumask_is_implied && topology->online.ranges.count)
        idset_add(&machine->current, &cpumask, topology->online.ranges.at[0].first,
                  topology->online.ranges.at[0].first);
    if (pmu_has(pmu, PMU_PACKAGE_SCOPE))
        cpumask = topology_first_of_each_package(&machine->current, topology, &cpumask);
    uncore_instances_update(&machine->pool, &pmu->instances, topology, &cpumask);
    pmu->several_per_package = uncore_instances_share_a_package(&pmu->instances, topology);
}

/* The serial number of the machine that a POWER partition is on. */
static const char *find_system_id(struct machine *machine)
{
    const char *path = pool_printf(&machine->current, "%s/firmware/devicetree/base/system-id",
                                   machine->mount_point);

    return sysfs_inode(path) ? pool_copy(&machine->pool, path) : NULL;
}

static void refresh_pmu(struct machine *machine, struct pmu *pmu)
{
    long rotation = sysfs_number(SLOWEST_ROTATION_MS, "%s/perf_event_mux_interval_ms", pmu->path);
    bool had_cpumask = pmu->has_cpumask && !pmu->cpumask_is_implied;
    struct idset cpumask = {0};

    pmu->error = error_until_cpus_are_known(machine);
    pmu->rotation_ms = (unsigned)MAX(rotation, 1);
    pmu->has_cpus = read_cpu_list(machine, pmu, "cpus", pmu->has_cpus, &pmu->cpus);
    pmu->has_cpumask =
        !pmu->has_cpus && read_cpu_list(machine, pmu, "cpumask", had_cpumask, &cpumask);
    pmu->has_had_a_cpu |= !pmu->has_cpus || pmu->cpus.ranges.count;
    quirks_apply(pmu, machine->topology.model);
    pmu->fault = driver_fault(machine, pmu);
    pmu->needs_stopwatch = cgroup_times_may_be_wrong(machine, pmu);
    if (pmu_has(pmu, PMU_HYPERVISOR) && !pmu->system_id_path)
        pmu->system_id_path = find_system_id(machine);
    /* The hypervisor's PMUs got their cpumask in Linux 5.9 and 5.10. */
    pmu->cpumask_is_implied = !pmu->has_cpumask && pmu_has(pmu, PMU_ANY_CPU);
    pmu->has_cpumask |= pmu->cpumask_is_implied;
    if (pmu->has_cpumask && !pmu->error)
        refresh_instances(machine, pmu, cpumask);
    pmu->cpus_known |= !pmu->error;
    /* Before Ice Lake, switching SMT changes the terms and scales of the topdown aliases. */
    if (pmu_has(pmu, PMU_CORE))
        pmu_reread_aliases(pmu);
}

static void discover_pmus(struct machine *machine)
{
    sysfs_listing files = sysfs_list(&machine->current, "%s" DEVICES, machine->pmu_root);
    long *types;

    if ((machine->pmus_error = errno))
        return;
    types = pool_alloc(&machine->current, files.count, sizeof(*types));
    /* Take all PMUs or none: with one box or core type missing, sums would be silently too low. */
    for (size_t i = 0; i < files.count; i++) {
        types[i] = sysfs_number(-1, "%s" DEVICES "/%s/type", machine->pmu_root, files.at[i].name);
        if (sysfs_error_is_transient(errno)) {
            machine->pmus_error = errno;
            return;
        }
    }
    list_each (pmu, &machine->pmus)
        (*pmu)->present = false;
    for (size_t i = 0; i < files.count; i++) {
        if (types[i] >= 0) {
            struct pmu *pmu = pmu_named(machine, files.at[i].name);

            pmu->type = (uint32_t)types[i];
            pmu->present = true;
        }
    }
}

static void refresh(struct machine *machine, bool discover)
{
    struct pool last = machine->current;

    machine->current = (struct pool){0};
    machine->cache.error = 0;
    machine->cpus_error = -topology_refresh(&machine->topology);
    machine->has_mediated_pmu = kvm_has_mediated_pmu(machine);
    if (discover || machine->pmus_error)
        discover_pmus(machine);
    machine->cores = (pmu_list){0};
    list_each (pmu, &machine->pmus) {
        (*pmu)->cpus = (struct idset){0};
        if ((*pmu)->cpu_list)
            (*pmu)->cpu_list = pool_copy(&machine->current, (*pmu)->cpu_list);
        if (!(*pmu)->present)
            continue;
        refresh_pmu(machine, *pmu);
        if (pmu_has(*pmu, PMU_CORE) && (*pmu)->has_had_a_cpu)
            list_add(&machine->current, &machine->cores, *pmu);
    }
    if (!machine->cores.count)
        list_add(&machine->current, &machine->cores, machine_pmu_of_type(machine, PERF_TYPE_RAW));
    pool_free(&last);
}

void machine_init(struct machine *machine)
{
    *machine = (struct machine){0};
    machine->pmu_root = root_from("SYSFS_PREFIX", "/sys");
    machine->mount_point = root_from("SYSFS_MOUNT_POINT", "/sys");
    machine->procfs = root_from("PROCFS_MOUNT_POINT", "/proc");
    machine->tracefs.sysfs_root = machine->pmu_root;
    topology_init(&machine->topology, machine->mount_point);
    refresh(machine, true);
}

void machine_refresh(struct machine *machine)
{
    refresh(machine, false);
}

void machine_reload(struct machine *machine)
{
    sysfs_cache_clear(&machine->cache);
    event_tables_clear(&machine->tables);
    tracefs_check_cache(&machine->tracefs);
    list_each (pmu, &machine->pmus)
        pmu_forget_cached(*pmu);
    refresh(machine, true);
}

void machine_free(struct machine *machine)
{
    sysfs_cache_clear(&machine->cache);
    event_tables_clear(&machine->tables);
    tracefs_free(&machine->tracefs);
    topology_free(&machine->topology);
    pool_free(&machine->current);
    pool_free(&machine->pool);
}

bool machine_needs_refresh(const struct machine *machine)
{
    list_each (pmu, &machine->pmus)
        if ((*pmu)->present && sysfs_error_is_transient((*pmu)->error))
            return true;
    return machine->cpus_error || sysfs_error_is_transient(machine->pmus_error) ||
           machine->cache.error;
}

void machine_report(const struct machine *machine, struct problems *problems)
{
    struct pool *pool = problems->pool;

    if (machine->cpus_error)
        problem_add(problems, SEVERITY_ERROR,
                    (struct origin){pool_printf(pool, "%s/cpu/online", machine->topology.root), 0},
                    "cannot read which CPUs are online (%s); mount sysfs, or correct "
                    "SYSFS_MOUNT_POINT",
                    strerror(machine->cpus_error));
    if (machine->cache.error)
        problem_add(problems, SEVERITY_WARNING,
                    (struct origin){pool_printf(pool, "%s" DEVICES, machine->pmu_root), 0},
                    "cannot read all that describes the PMUs (%s), so events may be missing; the "
                    "agent tries again",
                    strerror(machine->cache.error));
    if (machine->pmus_error)
        problem_add(problems, SEVERITY_WARNING,
                    (struct origin){pool_printf(pool, "%s" DEVICES, machine->pmu_root), 0},
                    "cannot list the PMUs (%s); mount sysfs, or correct SYSFS_PREFIX",
                    strerror(machine->pmus_error));
}

struct pmu *machine_pmu(const struct machine *machine, const char *name)
{
    struct pmu *exact = table_get_text(&machine->pmus_by_name, name);

    if (exact && exact->present)
        return exact;
    list_each (pmu, &machine->pmus)
        if ((*pmu)->present && text_alike((*pmu)->name, name))
            return *pmu;
    return NULL;
}

typedef bool name_test(const char *name, const char *wanted);

static pmu_list pmus_named(const struct machine *machine, struct pool *pool, name_test *test,
                           const char *wanted)
{
    pmu_list pmus = {0};

    list_each (pmu, &machine->pmus)
        if ((*pmu)->present && test((*pmu)->name, wanted))
            list_add(pool, &pmus, *pmu);
    return pmus;
}

/* Boxes that the driver discovers have a second name, uncore_type_T_N. */
static pmu_list boxes_by_second_name(const struct machine *machine, struct pool *pool,
                                     const char *family)
{
    pmu_list boxes = {0};

    list_each (pmu, &machine->pmus)
        if ((*pmu)->present && (pmu_name_is_of_family((*pmu)->name, family) ||
                                pmu_name_is_of_family(pmu_file(*pmu, "alias") ?: "", family)))
            list_add(pool, &boxes, *pmu);
    return boxes;
}

pmu_list machine_family(const struct machine *machine, struct pool *pool, const char *name)
{
    size_t wildcard = text_ends(name, "_*") ? 2 : text_ends(name, "*") ? 1 : 0;
    const char *family = pool_slice(pool, name, strlen(name) - wildcard);
    pmu_list boxes = strcasestr(family, "type_")
                         ? boxes_by_second_name(machine, pool, family)
                         : pmus_named(machine, pool, pmu_name_is_of_family, family);

    /* uncore_imc_* is the family, which has nothing in common with uncore_imc_free_running_0. */
    if (!boxes.count && strpbrk(name, "*?["))
        boxes = pmus_named(machine, pool, pmu_name_matches, name);
    return boxes;
}

struct pmu *machine_pmu_of_type(struct machine *machine, uint32_t type)
{
    const char *name = quirks_name_of_type(type);
    struct pool scratch = {0};
    struct pmu *pmu;

    /* The kernel's own types always go by their own names; the core's may go by another. */
    list_each (each, &machine->pmus)
        if ((*each)->present && (*each)->type == type && !pmu_has(*each, PMU_KERNEL_TYPE))
            return *each;
    if (!name)
        name = pool_printf(&scratch, "type%u", type);
    pmu = pmu_named(machine, name);
    pool_free(&scratch);
    if (!pmu->present) {
        pmu->type = type;
        pmu->error = error_until_cpus_are_known(machine);
        pmu->has_cpus = pmu->has_cpumask = false;
        quirks_apply(pmu, machine->topology.model);
    }
    return pmu;
}

bool machine_is_hybrid(const struct machine *machine)
{
    return machine->cores.count > 1;
}

unsigned machine_free_counters(const struct machine *machine)
{
    if (machine->general_counters)
        return machine->general_counters - machine->has_watchdog;
    /* On POWER each event needs a counter of its own choosing, so a number says nothing. */
    if (!pmu_has(machine->cores.at[0], PMU_WATCHDOG))
        return 0;
    /* The fewest that such a CPU has, less the watchdog's. */
    if (machine_is_hybrid(machine) || pmu_has(machine->cores.at[0], PMU_FIXED_ARM))
        return 5;
    return machine_has_slots(machine) ? 7 : 3;
}

bool machine_has_slots(const struct machine *machine)
{
    list_each (core, &machine->cores)
        if (pmu_has(*core, PMU_SLOTS))
            return !machine->refuses_slots;
    return false;
}

bool machine_lacks_slots(const struct machine *machine)
{
    return machine_has_core_pmu(machine) && pmu_has(machine->cores.at[0], PMU_MODEL_HAS_SLOTS) &&
           !machine_has_slots(machine);
}
