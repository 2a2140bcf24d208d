#include "machine/topology.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "machine/sysfs.h"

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
    strncat(digits, at + strlen(tag), sizeof(digits) - 1);
    return strtoul(digits, NULL, 16);
}

/* modalias is "cpu:type:x86,ven0000fam0006mod0055:feature:..." or "cpu:type:power10:...". */
static const char *read_model(struct pool *pool, const char *root)
{
    const char *alias = sysfs_read(pool, "%s/cpu/modalias", root);
    const char *type = alias ? text_after(alias, "cpu:type:") : NULL;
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

void topology_init(struct topology *topology, const char *root)
{
    *topology = (struct topology){0};
    topology->root = pool_printf(&topology->pool, "%s/devices/system", root);
    topology->model = read_model(&topology->pool, topology->root);
}

bool cpus_parse(struct pool *pool, const char *text, struct idset *cpus)
{
    return text && idset_parse(pool, text, cpus) && idset_highest(cpus) < CPUS_MAX;
}

static void meet_cpu(struct topology *topology, int number, size_t node)
{
    static const char *const files[LEVELS] = {"topology/physical_package_id", "topology/die_id",
                                              "cache/index3/id", "topology/core_id"};
    const long unknown[LEVELS] = {(long)node, 0, 0, number};
    struct pool *pool = &topology->pool;
    struct cpu *cpu;

    while (topology->cpus.count <= (size_t)number)
        list_add(pool, &topology->cpus, {0});
    while (topology->nodes.count <= node)
        list_add(pool, &topology->nodes, {0});
    cpu = &topology->cpus.at[number];
    cpu->seen = true;
    for (int level = 0; level < LEVELS; level++) {
        long id = sysfs_number(-1, "%s/cpu/cpu%d/%s", topology->root, number, files[level]);

        cpu->position[level] = (int)(id < 0 ? unknown[level] : id);
    }
    list_add(pool, &topology->all.cpus, number);
    list_add(pool, &topology->nodes.at[node].cpus, number);
}

/* By CPU number. Without NUMA there are no node files, and every CPU is in node 0. */
static size_t *read_nodes(const struct topology *topology, struct pool *scratch)
{
    uint64_t highest = idset_highest(&topology->online);
    size_t *node_of = pool_alloc(scratch, (size_t)highest + 1, sizeof(*node_of));
    sysfs_listing files = sysfs_list(scratch, "%s/node", topology->root);

    list_each (file, &files) {
        const char *number = text_after(file->name, "node");
        struct idset cpus;
        uint64_t node;

        if (!number || !text_to_number(number, &node) || node >= NODES_MAX ||
            !cpus_parse(scratch,
                        sysfs_read(scratch, "%s/node/%s/cpulist", topology->root, file->name),
                        &cpus))
            continue;
        idset_each (cpu, &cpus)
            if (cpu <= highest)
                node_of[cpu] = (size_t)node;
    }
    return node_of;
}

static void note_founders(struct cpu_line *line)
{
    if (!line->founders)
        line->founders = line->cpus.count;
}

int topology_refresh(struct topology *topology)
{
    struct pool current = {0};
    const char *text = sysfs_read(&current, "%s/cpu/online", topology->root);
    int error = text ? -EINVAL : -errno;
    size_t *node_of = NULL;
    struct idset online;

    if (!cpus_parse(&current, text, &online) || !online.ranges.count) {
        pool_free(&current);
        return error;
    }
    pool_free(&topology->current);
    topology->online = online;
    if (!cpus_parse(&current, sysfs_read(&current, "%s/cpu/present", topology->root),
                    &topology->present))
        topology->present = (struct idset){0};
    idset_each (cpu, &online) {
        if (topology_has_seen(topology, (int)cpu))
            continue;
        if (!node_of)
            node_of = read_nodes(topology, &current);
        meet_cpu(topology, (int)cpu, node_of[cpu]);
    }
    note_founders(&topology->all);
    list_each (node, &topology->nodes)
        note_founders(node);
    topology->current = current;
    return 0;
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

int topology_closeness(const struct topology *topology, int cpu, int other)
{
    const int *a = topology->cpus.at[cpu].position, *b = topology->cpus.at[other].position;
    int shared = 0;

    while (shared < LEVELS && a[shared] == b[shared])
        shared++;
    return shared + (cpu == other);
}
