/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stands between the perf core and each driver, to hold the clock and to tally what is asked of the
 * driver: a number for each CPU. The NMI watchdog's events are left out. What the drivers ask of
 * the CPU's registers is tallied too.
 */
#include "lab.h"

#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/kprobes.h>

enum tally {
    OPENS,
    READS,
    HELD,
    CALLS,
    REGISTER_READS,
    REGISTER_WRITES,
    RESTARTS,
    TALLIES
};
static atomic_t tallies[TALLIES][NR_CPUS];

struct driver {
    struct hlist_node link;
    const struct pmu *pmu;
    struct pmu original;
};
static DEFINE_HASHTABLE(drivers, 8);

static const struct pmu *original(const struct pmu *pmu)
{
    const struct driver *driver;

    hash_for_each_possible(drivers, driver, link, (unsigned long)pmu)
    {
        if (driver->pmu == pmu)
            return &driver->original;
    }
    return NULL;
}

static void tally_add(enum tally tally, const struct perf_event *event, int amount)
{
    if (event->cpu >= 0 && event->cpu < nr_cpu_ids && !event->attr.sample_period)
        atomic_add(amount, &tallies[tally][event->cpu]);
}

void tally_hypervisor_call(void)
{
    atomic_inc(&tallies[CALLS][raw_smp_processor_id()]);
}

void tally_register_read(void)
{
    atomic_inc(&tallies[REGISTER_READS][raw_smp_processor_id()]);
}

void tally_register_write(u32 msr, u64 value)
{
    bool is_global = msr == MSR_CORE_PERF_GLOBAL_CTRL || msr == MSR_AMD64_PERF_CNTR_GLOBAL_CTL;

    atomic_inc(&tallies[REGISTER_WRITES][raw_smp_processor_id()]);
    if (is_global && value)
        atomic_inc(&tallies[RESTARTS][raw_smp_processor_id()]);
}

static int tallied_init(struct perf_event *event)
{
    int error = original(event->pmu)->event_init(event);

    if (error != -ENOENT)
        tally_add(OPENS, event, 1);
    return error;
}

static int tallied_add(struct perf_event *event, int flags)
{
    int error = original(event->pmu)->add(event, flags);

    if (!error)
        tally_add(HELD, event, 1);
    return error;
}

static void tallied_del(struct perf_event *event, int flags)
{
    original(event->pmu)->del(event, flags);
    tally_add(HELD, event, -1);
}

static void held_disable(struct pmu *pmu)
{
    clock_hold();
    original(pmu)->pmu_disable(pmu);
}

static void held_enable(struct pmu *pmu)
{
    original(pmu)->pmu_enable(pmu);
    clock_release();
}

/* Reading topdown events stops the core's counters. */
static void held_read(struct perf_event *event)
{
    clock_hold();
    original(event->pmu)->read(event);
    clock_release();
}

/* A group's members are read at one moment, even if the host stops the guest between them. */
static void held_start_txn(struct pmu *pmu, unsigned flags)
{
    clock_hold();
    original(pmu)->start_txn(pmu, flags);
}

static int held_commit_txn(struct pmu *pmu)
{
    int error = original(pmu)->commit_txn(pmu);

    if (!error)
        clock_release();
    return error;
}

static void held_cancel_txn(struct pmu *pmu)
{
    original(pmu)->cancel_txn(pmu);
    clock_release();
}

/* This is at boot, before any event is open. */
int lab_pmu_register(struct pmu *pmu, const char *name, int type)
{
    struct driver *driver = kzalloc(sizeof(*driver), GFP_KERNEL);
    int error = driver ? perf_pmu_register(pmu, name, type) : -ENOMEM;

    if (error) {
        kfree(driver);
        return error;
    }
    driver->pmu = pmu;
    driver->original = *pmu;
    hash_add(drivers, &driver->link, (unsigned long)pmu);
    pmu->event_init = tallied_init;
    pmu->add = tallied_add;
    pmu->del = tallied_del;
    if (!lab_is_powervm()) {
        pmu->pmu_disable = held_disable;
        pmu->pmu_enable = held_enable;
        pmu->read = held_read;
        pmu->start_txn = held_start_txn;
        pmu->commit_txn = held_commit_txn;
        pmu->cancel_txn = held_cancel_txn;
    }
    return 0;
}

static int tally_show(char *page, const struct kernel_param *parameter)
{
    const atomic_t *counts = parameter->arg;
    int length = 0;

    for (unsigned cpu = 0; cpu < nr_cpu_ids; cpu++)
        length += sysfs_emit_at(page, length, "%d\n", atomic_read(&counts[cpu]));
    return length;
}

static int tally_clear(const char *text, const struct kernel_param *parameter)
{
    memset(parameter->arg, 0, sizeof(tallies[0]));
    return 0;
}

static const struct kernel_param_ops tally_ops = {.get = tally_show, .set = tally_clear};
module_param_cb(opens, &tally_ops, tallies[OPENS], 0644);
module_param_cb(reads, &tally_ops, tallies[READS], 0644);
module_param_cb(calls, &tally_ops, tallies[CALLS], 0644);
module_param_cb(register_reads, &tally_ops, tallies[REGISTER_READS], 0644);
module_param_cb(register_writes, &tally_ops, tallies[REGISTER_WRITES], 0644);
module_param_cb(restarts, &tally_ops, tallies[RESTARTS], 0644);
module_param_cb(held, &tally_ops, tallies[HELD], 0444);

/* A driver hears nothing of a read() on a group that is off the counters, hence the probe. */
static int on_read(struct kprobe *probe, struct pt_regs *registers)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): arguments arrive as registers */
    const struct file *file = (const struct file *)regs_get_kernel_argument(registers, 0);
    const struct perf_event *event = file->private_data;

    if (original(event->pmu))
        tally_add(READS, event, 1);
    return 0;
}

static struct kprobe read_probe = {.symbol_name = "perf_read", .pre_handler = on_read};

static int __init tally_start(void)
{
    return register_kprobe(&read_probe);
}
late_initcall(tally_start);
