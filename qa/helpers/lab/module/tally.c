/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What was asked of our PMUs: a number for each CPU, in /sys/module/labpmu/parameters. */
#include "lab.h"

#include <linux/fs.h>
#include <linux/kprobes.h>
#include <linux/module.h>

static atomic_t tallies[TALLIES][NR_CPUS];

void tally_add(enum tally tally, int cpu, int amount)
{
    if (cpu >= 0)
        atomic_add(amount, &tallies[tally][cpu]);
}

static int tally_show(char *page, const struct kernel_param *parameter)
{
    const atomic_t *counts = parameter->arg;
    int length = 0;

    for (unsigned cpu = 0; cpu < nr_cpu_ids; cpu++)
        length += sysfs_emit_at(page, length, "%d\n", atomic_read(&counts[cpu]));
    return length;
}

static const struct kernel_param_ops tally_ops = {.get = tally_show};
module_param_cb(opens, &tally_ops, tallies[TALLY_OPENS], 0444);
module_param_cb(reads, &tally_ops, tallies[TALLY_READS], 0444);
module_param_cb(held, &tally_ops, tallies[TALLY_HELD], 0444);
module_param_cb(calls, &tally_ops, tallies[TALLY_CALLS], 0444);

/* A driver hears nothing of a read() on a group that is off the counters, hence the probe. */
static int on_read(struct kprobe *probe, struct pt_regs *registers)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): arguments arrive as registers */
    const struct file *file = (const struct file *)regs_get_kernel_argument(registers, 0);
    const struct perf_event *event = file->private_data;

    if (event->pmu->module == THIS_MODULE)
        tally_add(TALLY_READS, event->cpu, 1);
    return 0;
}

static struct kprobe read_probe = {.symbol_name = "perf_read", .pre_handler = on_read};

int tally_start(void)
{
    return register_kprobe(&read_probe);
}

void tally_stop(void)
{
    unregister_kprobe(&read_probe);
}
