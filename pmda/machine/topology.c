/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/topology.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "machine/sysfs.h"

/* As modalias lists X86_FEATURE_HYPERVISOR. */
#define HYPERVISOR_FEATURE ",009F"

enum {
    NODES_MAX = 1024,
    VENDOR_INTEL = 0,
    VENDOR_AMD = 2
};

/* Each field has four digits, and the next tag may begin with a hexadecimal letter. */
static unsigned long hex_after(const char *text, const char *tag)
{
    const char *at = strstr(text, tag);
    char digits[5] = "";

    if (!at)
        return ~0UL;
    snprintf(digits, sizeof(digits), "%.4s", at + strlen(tag));
    return strtoul(digits, NULL, 16);
}

/* modalias is "cpu:type:x86,ven0000fam0006mod0055:feature:..." or "cpu:type:power10:...". */
static const char *model_of(struct pool *pool, const char *modalias)
{
    const char *type = text_after(modalias, "cpu:type:");
    unsigned long vendor;

    if (!type)
        return "unknown";
    if (!text_after(type, "x86,"))
        return pool_slice(pool, type, strcspn(type, ":"));
    vendor = hex_after(type, "ven");
    return pool_printf(pool, "%s-%lx-%02lx",
                       vendor == VENDOR_INTEL ? "intel"
                       : vendor == VENDOR_AMD ? "amd"
                                              : "x86",
                       hex_after(type, "fam"), hex_after(type, "mod"));
}

/* The implementer, part number, variant and revision in Arm's main ID register. */
static const char *arm_core_of(struct pool *pool, const char *midr_text)
{
    uint64_t midr;

    if (!midr_text || !text_to_number(midr_text, &midr))
        return NULL;
    return pool_printf(pool, "arm-%02x-%03x-r%up%u", (unsigned)(midr >> 24 & 0xff),
                       (unsigned)(midr >> 4 & 0xfff), (unsigned)(midr >> 20 & 0xf),
                       (unsigned)(midr & 0xf));
}

void topology_init(struct topology *topology, const char *root)
{
    *topology = (struct topology){.model = "unknown"};
    topology->root = pool_printf(&topology->pool, "%s/devices/system", root);
}

bool cpus_parse(struct pool *pool, const char *text, struct idset *cpus)
{
    return text && idset_parse(pool, text, cpus) && idset_highest(cpus) < CPUS_MAX;
}

/* What is read of a CPU is kept for good, so a transient error fails the whole refresh. */
struct scan {
    struct pool *pool;
    const struct topology *topology;
    struct idset online;
    size_t *node_of;   /* by CPU number, as is the next */
    struct cpu *found; /* NULL while no CPU is new */
    int error;
};

static void note_failure(struct scan *scan)
{
    if (sysfs_error_is_transient(errno))
        scan->error = errno;
}

/* Without NUMA there are no node files, and every CPU is in node 0. */
static void read_nodes(struct scan *scan)
{
    const char *root = scan->topology->root;
    sysfs_listing files = sysfs_list(scan->pool, "%s/node", root);

    note_failure(scan);
    list_each (file, &files) {
        const char *number = text_after(file->name, "node"), *text;
        struct idset cpus;
        uint64_t node;

        if (!number || !text_to_number(number, &node) || node >= NODES_MAX)
            continue;
        if (!(text = sysfs_read(scan->pool, "%s/node/%s/cpulist", root, file->name)))
            note_failure(scan);
        else if (cpus_parse(scan->pool, text, &cpus))
            idset_each (cpu, &cpus)
                if (idset_has(&scan->online, cpu))
                    scan->node_of[cpu] = (size_t)node;
    }
}

/* Outside x86 a cache may have no id. It is then named after the first of its CPUs to be seen. */
static int read_l3(struct scan *scan, int number)
{
    const struct topology *topology = scan->topology;
    long id = sysfs_number(-1, "%s/cpu/cpu%d/cache/index3/id", topology->root, number);
    const char *list;
    struct idset sharers;

    note_failure(scan);
    if (id >= 0)
        return (int)id;
    list =
        sysfs_read(scan->pool, "%s/cpu/cpu%d/cache/index3/shared_cpu_list", topology->root, number);
    if (!list)
        note_failure(scan);
    if (!cpus_parse(scan->pool, list, &sharers) || !sharers.ranges.count)
        return -1;
    idset_each (cpu, &sharers)
        if (topology_has_seen(topology, (int)cpu))
            return topology->cpus.at[cpu].l3;
    return (int)sharers.ranges.at[0].first;
}

static void read_cpu(struct scan *scan, int number)
{
    static const char *const files[LEVELS] = {"topology/physical_package_id", "topology/die_id",
                                              "cache/index3/id", "topology/core_id"};
    const long unknown[LEVELS] = {(long)scan->node_of[number], 0, 0, number};
    struct cpu *cpu = &scan->found[number];

    cpu->seen = true;
    cpu->node = (int)scan->node_of[number];
    cpu->l3 = read_l3(scan, number);
    for (int level = 0; level < LEVELS; level++) {
        long id = sysfs_number(-1, "%s/cpu/cpu%d/%s", scan->topology->root, number, files[level]);

        note_failure(scan);
        cpu->position[level] = (int)(id < 0 ? unknown[level] : id);
    }
}

static void read_new_cpus(struct scan *scan)
{
    size_t count = (size_t)idset_highest(&scan->online) + 1;

    idset_each (cpu, &scan->online) {
        if (topology_has_seen(scan->topology, (int)cpu))
            continue;
        if (!scan->found) {
            scan->found = pool_alloc(scan->pool, count, sizeof(*scan->found));
            scan->node_of = pool_alloc(scan->pool, count, sizeof(*scan->node_of));
            read_nodes(scan);
        }
        read_cpu(scan, (int)cpu);
    }
}

static void add_cpu(struct topology *topology, const struct scan *scan, int number)
{
    struct pool *pool = &topology->pool;
    size_t node = scan->node_of[number];

    while (topology->cpus.count <= (size_t)number)
        list_add(pool, &topology->cpus, {0});
    while (topology->nodes.count <= node)
        list_add(pool, &topology->nodes, {0});
    topology->cpus.at[number] = scan->found[number];
    list_add(pool, &topology->all.cpus, number);
    list_add(pool, &topology->nodes.at[node].cpus, number);
}

static void note_initial_count(struct cpu_order *order)
{
    if (!order->initial_count)
        order->initial_count = order->cpus.count;
}

static const char *read_file(struct scan *scan, const char *name)
{
    const char *text = sysfs_read(scan->pool, "%s/cpu/%s", scan->topology->root, name);

    if (!text)
        note_failure(scan);
    return text;
}

/* Arm's modalias is the same for every core, so the bundles need the MIDR too. */
static const char *read_midr(struct scan *scan, const char *modalias)
{
    if (!modalias || !text_after(modalias, "cpu:type:aarch64"))
        return NULL;
    return read_file(scan, pool_printf(scan->pool, "cpu%d/regs/identification/midr_el1",
                                       (int)scan->online.ranges.at[0].first));
}

int topology_refresh(struct topology *topology)
{
    struct pool current = {0};
    struct scan scan = {.pool = &current, .topology = topology};
    const char *modalias = topology->all.cpus.count ? NULL : read_file(&scan, "modalias");
    const char *present = read_file(&scan, "present"), *online = read_file(&scan, "online");
    const char *midr = NULL;

    if (!cpus_parse(&current, online, &scan.online) || !scan.online.ranges.count) {
        scan.error = online ? EINVAL : errno;
    } else {
        read_new_cpus(&scan);
        midr = read_midr(&scan, modalias);
    }
    if (scan.error) {
        pool_free(&current);
        return -scan.error;
    }
    if (modalias) {
        topology->model = model_of(&topology->pool, modalias);
        topology->is_guest =
            text_after(modalias, "cpu:type:x86,") && strstr(modalias, HYPERVISOR_FEATURE);
        topology->arm_core = arm_core_of(&topology->pool, midr);
    }
    topology->online = scan.online;
    if (!cpus_parse(&current, present, &topology->present))
        topology->present = (struct idset){0};
    idset_each (cpu, &scan.online)
        if (scan.found && scan.found[cpu].seen)
            add_cpu(topology, &scan, (int)cpu);
    note_initial_count(&topology->all);
    list_each (node, &topology->nodes)
        note_initial_count(node);
    pool_free(&topology->current);
    topology->current = current;
    return 0;
}

bool topology_read_online(const struct topology *topology, struct pool *pool, struct idset *online)
{
    return cpus_parse(pool, sysfs_read(pool, "%s/cpu/online", topology->root), online) &&
           online->ranges.count;
}

void topology_free(struct topology *topology)
{
    pool_free(&topology->current);
    pool_free(&topology->pool);
}

bool topology_has_seen(const struct topology *topology, int cpu)
{
    return cpu >= 0 && (size_t)cpu < topology->cpus.count && topology->cpus.at[cpu].seen;
}

int topology_package(const struct topology *topology, int cpu)
{
    return topology->cpus.at[cpu].position[LEVEL_PACKAGE];
}

int topology_shared_levels(const struct topology *topology, int cpu, int other)
{
    const int *a = topology->cpus.at[cpu].position, *b = topology->cpus.at[other].position;
    int shared = 0;

    while (shared < LEVELS && a[shared] == b[shared])
        shared++;
    return shared + (cpu == other);
}

struct idset topology_first_of_each_package(struct pool *pool, const struct topology *topology,
                                            const struct idset *cpus)
{
    struct table packages = {0};
    struct idset firsts = {0};

    idset_each (cpu, cpus)
        if (idset_has(&topology->online, cpu) &&
            table_add(pool, &packages, &(int){topology_package(topology, (int)cpu)}, sizeof(int)))
            idset_add(pool, &firsts, cpu, cpu);
    return firsts;
}
