/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Core PMUs in the manner of Intel's Golden Cove (big) and Gracemont (little). */
#include "lab.h"
#include "sysfs.h"

#include <linux/module.h>

#define SLOTS 0x0400
#define FIXED(number) BIT_ULL(32 + (number))
#define PSEUDO(config) BIT_ULL(48 + ((config) >> 8 & 7))
#define GENERAL GENMASK_ULL(31, 0)
#define LITTLE_COUNTERS 6

static unsigned counters = 8;
module_param(counters, uint, 0644);
MODULE_PARM_DESC(counters, "general counters of a big core");

/* Events whose rates are chosen, so that IPC and the topdown shares look like a real machine's. */
static const struct known {
    u64 config;
    unsigned weight;
    u64 counters;
} known[] = {
    {0x00c0, 150, FIXED(0) | GENERAL},
    {0x0100, 150, FIXED(0)},
    {0x003c, 100, FIXED(1) | GENERAL},
    {0x0300, 80, FIXED(2)},
    {0x013c, 80, FIXED(2) | GENERAL},
    {0x00c4, 30, GENERAL},
    {0x00c5, 3, GENERAL},
    {0x4f2e, 8, GENERAL},
    {0x412e, 2, GENERAL},
    {SLOTS, 600, FIXED(3)},
    {0x8000, 240, PSEUDO(0x8000)},
    {0x8100, 60, PSEUDO(0x8100)},
    {0x8200, 120, PSEUDO(0x8200)},
    {0x8300, 180, PSEUDO(0x8300)},
    {0x8400, 30, PSEUDO(0x8400)},
    {0x8500, 45, PSEUDO(0x8500)},
    {0x8600, 75, PSEUDO(0x8600)},
    {0x8700, 108, PSEUDO(0x8700)},
};

static const u64 hardware_events[PERF_COUNT_HW_MAX] = {
    [PERF_COUNT_HW_CPU_CYCLES] = 0x003c,          [PERF_COUNT_HW_INSTRUCTIONS] = 0x00c0,
    [PERF_COUNT_HW_CACHE_REFERENCES] = 0x4f2e,    [PERF_COUNT_HW_CACHE_MISSES] = 0x412e,
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 0x00c4, [PERF_COUNT_HW_BRANCH_MISSES] = 0x00c5,
    [PERF_COUNT_HW_BUS_CYCLES] = 0x013c,          [PERF_COUNT_HW_REF_CPU_CYCLES] = 0x0300,
};

/* By cache, then load or store, then access or miss. */
static const u64 cache_events[PERF_COUNT_HW_CACHE_MAX][2][2] = {
    [PERF_COUNT_HW_CACHE_L1D] = {{0x81d0, 0xe124}, {0x82d0}},
    [PERF_COUNT_HW_CACHE_L1I] = {{0, 0xe424}},
    [PERF_COUNT_HW_CACHE_LL] = {{0x012a, 0x022a}, {0x012b, 0x022b}},
    [PERF_COUNT_HW_CACHE_DTLB] = {{0x81d0, 0x0e12}, {0x82d0, 0x0e13}},
    [PERF_COUNT_HW_CACHE_ITLB] = {{0, 0x0e11}},
    [PERF_COUNT_HW_CACHE_BPU] = {{0x00c4, 0x00c5}},
};

/* 0 for a generic event that the PMU lacks. */
static u64 generic_config(const struct perf_event_attr *attr)
{
    u8 cache = attr->config, operation = attr->config >> 8, result = attr->config >> 16;

    if (attr->type == PERF_TYPE_HARDWARE)
        return attr->config < PERF_COUNT_HW_MAX ? hardware_events[attr->config] : 0;
    if (cache >= PERF_COUNT_HW_CACHE_MAX || operation > 1 || result > 1)
        return 0;
    return cache_events[cache][operation][result];
}

/* Over half of a big core's events work on the first four counters only. */
static u64 big_core_counters(u64 config)
{
    u8 code = config;

    if (code == 0xa3)
        return 0x1;
    return code < 0x90 || (code & 0xf0) == 0xd0 ? 0xf : GENERAL;
}

static bool led_by_slots(const struct perf_event *event)
{
    return event->group_leader->pmu == event->pmu && event->group_leader->hw.config == SLOTS;
}

static int core_decode(struct unit *unit, struct perf_event *event)
{
    bool big = unit->driver != &little_core_driver;
    bool raw = event->attr.type == unit->pmu.type;
    u64 config = raw ? event->attr.config : generic_config(&event->attr);
    struct known found = {config, rate_weight(config, event->attr.config1),
                          big ? big_core_counters(config) : GENERAL};

    if (!raw && !config)
        return -ENOENT;
    for (int i = 0; i < ARRAY_SIZE(known); i++) {
        if (known[i].config == config && (big || known[i].counters < FIXED(3)))
            found = known[i];
    }
    if (found.counters > FIXED(3) && !led_by_slots(event))
        return -EINVAL;
    event->hw.config = config;
    event_counters(event) =
        found.counters & (~GENERAL | (BIT_ULL(big ? counters : LITTLE_COUNTERS) - 1));
    rate_set(event, found.weight, event->cpu < 0 ? 0 : event->cpu);
    return 0;
}

#define FORMAT                                                                                     \
    DIRECTORY("format", TEXT("event", "config:0-7"), TEXT("umask", "config:8-15"),                 \
              TEXT("edge", "config:18"), TEXT("pc", "config:19"), TEXT("inv", "config:23"),        \
              TEXT("cmask", "config:24-31"), TEXT("ldlat", "config1:0-15"),                        \
              TEXT("frontend", "config1:0-23"), TEXT("offcore_rsp", "config1:0-63"))

#define ARCHITECTURAL_EVENTS                                                                       \
    TEXT("cpu-cycles", "event=0x3c"), TEXT("instructions", "event=0xc0"),                          \
        TEXT("ref-cycles", "event=0x00,umask=0x03"), TEXT("bus-cycles", "event=0x3c,umask=0x01"),  \
        TEXT("branch-instructions", "event=0xc4"), TEXT("branch-misses", "event=0xc5"),            \
        TEXT("cache-references", "event=0x2e,umask=0x4f"),                                         \
        TEXT("cache-misses", "event=0x2e,umask=0x41")

static const struct attribute_group *const big_directories[] = {
    FORMAT,
    DIRECTORY("events", ARCHITECTURAL_EVENTS, TEXT("mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
              TEXT("slots", "event=0x00,umask=0x4"),
              TEXT("topdown-retiring", "event=0x00,umask=0x80"),
              TEXT("topdown-bad-spec", "event=0x00,umask=0x81"),
              TEXT("topdown-fe-bound", "event=0x00,umask=0x82"),
              TEXT("topdown-be-bound", "event=0x00,umask=0x83"),
              TEXT("topdown-heavy-ops", "event=0x00,umask=0x84"),
              TEXT("topdown-br-mispredict", "event=0x00,umask=0x85"),
              TEXT("topdown-fetch-lat", "event=0x00,umask=0x86"),
              TEXT("topdown-mem-bound", "event=0x00,umask=0x87")),
    NULL,
};

static const struct attribute_group *const little_directories[] = {
    FORMAT,
    DIRECTORY("events", ARCHITECTURAL_EVENTS, TEXT("topdown-retiring", "event=0xc2,umask=0x0"),
              TEXT("topdown-bad-spec", "event=0x73,umask=0x0"),
              TEXT("topdown-fe-bound", "event=0x71,umask=0x0"),
              TEXT("topdown-be-bound", "event=0x74,umask=0x0")),
    NULL,
};

#define CORE(name, scope, directories)                                                             \
    {                                                                                              \
        name, 0, scope, directories, core_decode, counters_equip                                   \
    }

const struct driver core_driver = CORE("cpu", SCOPE_EVERY_CPU, big_directories);
const struct driver big_core_driver = CORE("cpu_core", SCOPE_BIG_CPUS, big_directories);
const struct driver little_core_driver = CORE("cpu_atom", SCOPE_LITTLE_CPUS, little_directories);
