/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each line of the input is the content of one file of a small machine, with \v for its newlines.
 */
#include <math.h>

#include "fuzz/dry_run.h"
#include "machine/cgroups.h"
#include "machine/cpuid.h"
#include "machine/literals.h"

#define PMU "bus/event_source/devices/box_0/"
#define SYSTEM "devices/system/"

static const char *const files[] = {
    PMU "format/event",
    PMU "format/chip",
    PMU "events/alias",
    PMU "events/alias.scale",
    PMU "events/alias.unit",
    PMU "event_descs/alias",
    PMU "caps/width",
    PMU "interface/sockets",
    PMU "type",
    PMU "cpumask",
    "bus/event_source/devices/core/cpus",
    SYSTEM "cpu/online",
    SYSTEM "cpu/present",
    SYSTEM "cpu/modalias",
    SYSTEM "cpu/cpu1/topology/physical_package_id",
    SYSTEM "node/node1/cpulist",
    SYSTEM "cpu/cpu1/cache/index3/shared_cpu_list",
    SYSTEM "cpu/cpu0/regs/identification/midr_el1",
    "proc/cpuinfo",
    "proc/sysinfo",
    "proc/service_levels",
    "cgroup/cpu.stat",
};

static const char config[] = "[dynamic]\nbox.alias\nbox_0/event=5,chip=1/ node\ncycles cpu_rr\n"
                             "[sum:derived]\nbox_0.alias perf_scale\n[bundles]\nboxes\n";
static const char bundle[] = "[outputs]\nsum = bytes\n[variant any]\n"
                             "instance = {socket}/{box}[/{chip}]\n"
                             "sum = scale * caps/width * box/alias/\n";

enum {
    /* Larger machines are as valid, but would take all of the fuzzer's time. */
    ONLINE_MAX = 64
};

static void require_sound_format(const char *text)
{
    struct encoding all = {0}, lowest = {0};
    struct format format;

    if (!format_parse(text, &format))
        return;
    REQUIRE(format.word < CONFIG_WORDS && format.bits, text);
    format_fill(&format, format_highest(&format), &all);
    format_fill(&format, 1, &lowest);
    REQUIRE(all.config[format.word] == format.bits, text);
    REQUIRE(lowest.config[format.word] == UINT64_C(1) << __builtin_ctzll(format.bits), text);
}

/* A dry run reads these only if it has tables, formulas or cgroups. */
static void read_other_files(struct pool *pool, struct machine *machine)
{
    const struct cgroup_hierarchy hierarchy = {.mount_point = scratch_directory()};
    const char *id = cpuid_read(pool, machine, machine->cores.at[0]);

    REQUIRE(!id || *id, "the CPU's id");
    for (enum literal literal = 0; literal < LITERALS; literal++) {
        double value;
        const char *error =
            literal_read(machine, machine->cores.at[0], &machine->topology.online, literal, &value);

        if (error)
            require_cause_and_cure(error);
        else
            REQUIRE(isfinite(value) && value >= 0, "a literal");
    }
    cgroup_usage(&hierarchy, "/cgroup", &(uint64_t){0});
}

static const char *next_content(char **rest)
{
    char *line = strsep(rest, "\n");

    for (char *mark = line; mark && (mark = strchr(mark, '\v'));)
        *mark = '\n';
    return line ?: "";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    char *rest = pool_slice(&pool, (const char *)data, size);
    struct dry_run run;
    bool small = true;

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *text = next_content(&rest);
        struct idset online;

        require_sound_format(text);
        if (strcmp(files[i], SYSTEM "cpu/online") == 0 && cpus_parse(&pool, text, &online))
            small = idset_size(&online) <= ONLINE_MAX;
        scratch_write_text(&pool, files[i], text);
    }
    if (small) {
        scratch_write_text(&pool, "bus/event_source/devices/core/type", "4");
        scratch_write_text(&pool, "bundles/boxes.conf", bundle);
        use_sysfs(scratch_directory());
        setenv("PROCFS_MOUNT_POINT", pool_printf(&pool, "%s/proc", scratch_directory()), 1);
        dry_run_start(&run, scratch_write_text(&pool, "perfevent.conf", config));
        read_other_files(&pool, &run.collector->machine);
        dry_run_free(&run);
    }
    pool_free(&pool);
    return 0;
}
