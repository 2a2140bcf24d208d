/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How fast things count. The tests work the same figures out in rates.py. */
#include "lab.h"

#define INTEL_EVENT_BITS                                                                           \
    (ARCH_PERFMON_EVENTSEL_EVENT | ARCH_PERFMON_EVENTSEL_UMASK | ARCH_PERFMON_EVENTSEL_EDGE |      \
     ARCH_PERFMON_EVENTSEL_INV | ARCH_PERFMON_EVENTSEL_CMASK)

/* Events whose weights are chosen, so that IPC and the topdown shares look like a machine's. */
struct chosen {
    u64 config;
    unsigned weight;
};

static const struct chosen intel_weights[] = {
    {0x003c, WEIGHT_CYCLES},
    {0x0300, WEIGHT_REF_CYCLES},
    {0x013c, WEIGHT_REF_CYCLES},
    {0x0400, WEIGHT_SLOTS},
    {0x01a4, WEIGHT_SLOTS},
    {0x02a4, 420},  /* back-end slots */
    {0x00c0, 150},  /* instructions */
    {0x00c4, 30},   /* branches */
    {0x00c5, 3},    /* branch misses */
    {0x4f2e, 8},    /* cache references */
    {0x412e, 2},    /* cache misses */
    {0x010e, 90},   /* slots issued */
    {0x02c2, 80},   /* slots retired */
    {0x019c, 40},   /* fetch bubbles */
    {0x010d, 3},    /* recovery cycles */
    {0x100d, 4},    /* Ice Lake's dropped operations */
    {0x104010d, 2}, /* and its clears */
    {},
};

static const struct chosen amd_weights[] = {
    {0x0076, WEIGHT_CYCLES},
    {0x00c0, 150},      /* instructions */
    {0x00c2, 30},       /* branches */
    {0x00c3, 3},        /* branch misses */
    {0x07aa, 300},      /* operations dispatched */
    {0x00c1, 240},      /* operations retired */
    {0x1000001a0, 120}, /* slots lost to the front end */
    {0x100001ea0, 150}, /* to the back end */
    {0x1000060a0, 30},  /* to the other thread */
    {},
};

/* Events that a hypervisor filters: they open, and never count. */
static unsigned filtered[8], filtered_count;
module_param_array(filtered, uint, &filtered_count, 0644);

static bool is_filtered(u64 config)
{
    for (unsigned i = 0; i < filtered_count; i++) {
        if (filtered[i] == config)
            return true;
    }
    return false;
}

/*
 * A bit for each CPU that sleeps, and the others' clock rate and IPC as percentages of the usual.
 */
static unsigned long halted;
static unsigned speed = 100, ipc = 100;
module_param(halted, ulong, 0644);
module_param(speed, uint, 0644);
module_param(ipc, uint, 0644);

unsigned rate_on_this_cpu(unsigned rate, u64 config)
{
    unsigned cpu = smp_processor_id();

    if (cpu < BITS_PER_LONG && halted & BIT(cpu))
        return 0;
    if (config == EVENT_REF_CYCLES)
        return rate;
    if (config == EVENT_INSTRUCTIONS)
        rate = rate * ipc / 100;
    return rate * speed / 100;
}

/* 10 to 92. The modulus is prime, so one wrong bit always changes the weight. */
unsigned rate_weight(u64 config, u64 config1)
{
    return 10 + (config % 83 + config1 % 83) * 37 % 83;
}

/* The place tells one CPU or box from the next. */
unsigned rate_of(unsigned weight, unsigned place)
{
    return 4 * weight * (16 + place);
}

unsigned rate_of_box(u64 config, unsigned socket, unsigned box)
{
    return rate_of(rate_weight(config, 0), 4 * socket + box);
}

/* Of a core's event select on this CPU. Three quarters of the work is done in user mode. */
unsigned rate_of_select(u64 select, u64 config1)
{
    u64 config = select & (is_amd() ? AMD64_RAW_EVENT_MASK : INTEL_EVENT_BITS);
    unsigned quarters =
        3 * !!(select & ARCH_PERFMON_EVENTSEL_USR) + !!(select & ARCH_PERFMON_EVENTSEL_OS);
    unsigned weight = rate_weight(config, config1), cpu = smp_processor_id();

    if (!(select & ARCH_PERFMON_EVENTSEL_ENABLE) || is_filtered(config))
        return 0;
    for (const struct chosen *c = is_amd() ? amd_weights : intel_weights; c->weight; c++) {
        if (c->config == config)
            weight = c->weight;
    }
    /* Both threads see the core's count. */
    if (select & ARCH_PERFMON_EVENTSEL_ANY)
        cpu = cpumask_first(topology_sibling_cpumask(cpu));
    return rate_on_this_cpu(rate_of(weight, cpu) / 4 * quarters, config);
}

static u64 count_at(unsigned rate, u64 work)
{
    return work / 4000 * rate + work % 4000 * rate / 4000;
}

/* No remainder is lost, however short the steps. */
u64 rate_count(unsigned rate, u64 from, u64 to)
{
    return count_at(rate, to) - count_at(rate, from);
}

/* In microseconds of work times the level. */
u64 level_sum(const struct level *level)
{
    return level->sum + rate_count(4 * level->value, level->since, clock_work());
}

static int level_set(const char *text, const struct kernel_param *parameter)
{
    struct level *level = parameter->arg;
    unsigned value;

    if (kstrtouint(text, 0, &value))
        return -EINVAL;
    guard(raw_spinlock_irqsave)(&registers_lock);
    clock_hold();
    *level = (struct level){value, level_sum(level), clock_work()};
    clock_release();
    return 0;
}

const struct kernel_param_ops level_ops = {.set = level_set, .get = param_get_uint};
