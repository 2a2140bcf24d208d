/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each line of the input is the content of one file of a small machine. */
#include "fuzz/fuzz.h"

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    char *rest = pool_slice(&pool, (const char *)data, size);
    struct dry_run run;
    bool small = true;

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *text = rest ? strsep(&rest, "\n") : "";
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
        dry_run_start(&run, scratch_write_text(&pool, "perfevent.conf", config));
        dry_run_free(&run);
    }
    pool_free(&pool);
    return 0;
}
