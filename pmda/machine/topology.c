/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/topology.h"

#include <errno.h>
#include <stdio.h>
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

void topology_init(struct topology *topology, const char *root)
{
    *topology = (struct topology){.model = "unknown"};
    topology->root = pool_printf(&topology->pool, "%s/devices/system", root);
}

bool cpus_parse(struct pool *pool, const char *text, struct idset *cpus)
{
    return text && idset_parse(pool, text, cpus) && idset_highest(cpus) < CPUS_MAX;
}

/* What is read of a CPU is kept for good, so a failure that may pass fails the whole refresh. */
struct survey {
    struct pool *pool;
    const struct topology *topology;
    struct idset online;
    size_t *node_of;   /* by CPU number, as is the next */
    struct cpu *found; /* NULL while no CPU is new */
    int error;
};

static void note_failure(struct survey *survey)
{
    if (sysfs_error_may_pass(errno))
        survey->error = errno;
}

/* Without NUMA there are no node files, and every CPU is in node 0. */
static void read_nodes(struct survey *survey)
{
    const char *root = survey->topology->root;
    sysfs_listing files = sysfs_list(survey->pool, "%s/node", root);

    note_failure(survey);
    list_each (file, &files) {
        const char *number = text_after(file->name, "node"), *text;
        struct idset cpus;
        uint64_t node;

        if (!number || !text_to_number(number, &node) || node >= NODES_MAX)
            continue;
        if (!(text = sysfs_read(survey->pool, "%s/node/%s/cpulist", root, file->name)))
            note_failure(survey);
        else if (cpus_parse(survey->pool, text, &cpus))
            idset_each (cpu, &cpus)
                if (idset_has(&survey->online, cpu))
                    survey->node_of[cpu] = (size_t)node;
    }
}

static void read_cpu(struct survey *survey, int number)
{
    static const char *const files[LEVELS] = {"topology/physical_package_id", "topology/die_id",
                                              "cache/index3/id", "topology/core_id"};
    const long unknown[LEVELS] = {(long)survey->node_of[number], 0, 0, number};
    struct cpu *cpu = &survey->found[number];

    cpu->seen = true;
    for (int level = 0; level < LEVELS; level++) {
        long id = sysfs_number(-1, "%s/cpu/cpu%d/%s", survey->topology->root, number, files[level]);

        note_failure(survey);
        cpu->position[level] = (int)(id < 0 ? unknown[level] : id);
    }
}

static void read_new_cpus(struct survey *survey)
{
    size_t count = (size_t)idset_highest(&survey->online) + 1;

    idset_each (cpu, &survey->online) {
        if (topology_has_seen(survey->topology, (int)cpu))
            continue;
        if (!survey->found) {
            survey->found = pool_alloc(survey->pool, count, sizeof(*survey->found));
            survey->node_of = pool_alloc(survey->pool, count, sizeof(*survey->node_of));
            read_nodes(survey);
        }
        read_cpu(survey, (int)cpu);
    }
}

static void meet_cpu(struct topology *topology, const struct survey *survey, int number)
{
    struct pool *pool = &topology->pool;
    size_t node = survey->node_of[number];

    while (topology->cpus.count <= (size_t)number)
        list_add(pool, &topology->cpus, {0});
    while (topology->nodes.count <= node)
        list_add(pool, &topology->nodes, {0});
    topology->cpus.at[number] = survey->found[number];
    list_add(pool, &topology->all.cpus, number);
    list_add(pool, &topology->nodes.at[node].cpus, number);
}

static void note_founders(struct cpu_line *line)
{
    if (!line->founders)
        line->founders = line->cpus.count;
}

static const char *read_file(struct survey *survey, const char *name)
{
    const char *text = sysfs_read(survey->pool, "%s/cpu/%s", survey->topology->root, name);

    if (!text)
        note_failure(survey);
    return text;
}

int topology_refresh(struct topology *topology)
{
    struct pool current = {0};
    struct survey survey = {.pool = &current, .topology = topology};
    const char *modalias = topology->all.cpus.count ? NULL : read_file(&survey, "modalias");
    const char *present = read_file(&survey, "present"), *online = read_file(&survey, "online");

    if (!cpus_parse(&current, online, &survey.online) || !survey.online.ranges.count)
        survey.error = online ? EINVAL : errno;
    else
        read_new_cpus(&survey);
    if (survey.error) {
        pool_free(&current);
        return -survey.error;
    }
    if (modalias)
        topology->model = model_of(&topology->pool, modalias);
    topology->online = survey.online;
    if (!cpus_parse(&current, present, &topology->present))
        topology->present = (struct idset){0};
    idset_each (cpu, &survey.online)
        if (survey.found && survey.found[cpu].seen)
            meet_cpu(topology, &survey, (int)cpu);
    note_founders(&topology->all);
    list_each (node, &topology->nodes)
        note_founders(node);
    pool_free(&topology->current);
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
