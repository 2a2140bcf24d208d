/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The guest's clock, which tests can move forward, and the load that drives every counter.
 *
 * Emulation makes reprogramming a PMU a thousand times slower than it is, and perf takes that time
 * for counting time. So the clock stands still meanwhile.
 */
#include "lab.h"

#include <asm/apic.h>
#include <asm/paravirt.h>
#include <linux/clocksource.h>
#include <linux/delay.h>
#include <linux/sched/clock.h>
#include <linux/sched/stat.h>

#define SETTLE_TRIES 500

static DEFINE_RAW_SPINLOCK(clock_lock);
static unsigned khz, holds = 1; /* held until the TSC's rate is known */
static u64 clock_offset, held_at;

static unsigned load = 100, swing, half_period_us = 500000;
static u64 work_before, load_since;

static u64 host_time(void)
{
    return mul_u64_u32_div(rdtsc(), USEC_PER_SEC, khz);
}

static u64 locked_now(void)
{
    return (holds ? held_at : host_time()) + clock_offset;
}

/* The load is above its mean for half a period, then as far below. */
static u64 locked_work(void)
{
    u64 elapsed = locked_now() - load_since, half = (u64)half_period_us * NSEC_PER_USEC;
    u64 phase = elapsed % (2 * half), ahead = min(phase, 2 * half - phase) * swing / 100;

    return work_before + mul_u64_u32_div(elapsed + ahead, load, 100);
}

u64 clock_now(void)
{
    guard(raw_spinlock_irqsave)(&clock_lock);
    return locked_now();
}

u64 clock_work(void)
{
    guard(raw_spinlock_irqsave)(&clock_lock);
    return locked_work();
}

void clock_hold(void)
{
    guard(raw_spinlock_irqsave)(&clock_lock);
    if (!holds++)
        held_at = host_time();
}

void clock_release(void)
{
    guard(raw_spinlock_irqsave)(&clock_lock);
    if (!--holds)
        clock_offset -= host_time() - held_at;
}

void clock_advance(u64 nanoseconds)
{
    guard(raw_spinlock_irqsave)(&clock_lock);
    clock_offset += nanoseconds;
}

static int load_set(const char *text, const struct kernel_param *parameter)
{
    unsigned value;

    if (kstrtouint(text, 0, &value) || (parameter->arg == &swing && value > 100) ||
        (parameter->arg == &half_period_us && !value))
        return -EINVAL;
    guard(raw_spinlock_irqsave)(&clock_lock);
    work_before = locked_work();
    load_since = locked_now();
    *(unsigned *)parameter->arg = value;
    return 0;
}

static const struct kernel_param_ops load_ops = {.set = load_set, .get = param_get_uint};
module_param_cb(load, &load_ops, &load, 0644);
module_param_cb(swing, &load_ops, &swing, 0644);
module_param_cb(half_period_us, &load_ops, &half_period_us, 0644);

/* The build script has the perf core ask this before it updates a cgroup's clock at a rotation. */
bool lab_stale_cgroup_clock;
module_param_named(stale_cgroup_clock, lab_stale_cgroup_clock, bool, 0644);

static int work_show(char *page, const struct kernel_param *parameter)
{
    return sysfs_emit(page, "%llu\n", clock_work());
}

static const struct kernel_param_ops work_ops = {.get = work_show};
module_param_cb(work, &work_ops, NULL, 0444);

static void collect(void *timer_is_pending)
{
    if (lapic_vector_set_in_irr(LOCAL_TIMER_VECTOR))
        *(bool *)timer_is_pending = true;
    core_counters_collect();
}

/* Returns once the timers that fell due have fired, and the tasks that they woke are asleep. */
static int skip_set(const char *text, const struct kernel_param *parameter)
{
    bool timer_is_pending;
    u64 nanoseconds;

    if (kstrtoull(text, 0, &nanoseconds))
        return -EINVAL;
    clock_advance(nanoseconds);
    __apic_send_IPI_mask(cpu_online_mask, LOCAL_TIMER_VECTOR);
    /* The call outranks the timer. A timer that waited until the next step would fire only once. */
    do {
        timer_is_pending = false;
        on_each_cpu(collect, &timer_is_pending, true);
    } while (timer_is_pending);

    /* The tasks may want a parameter too. */
    kernel_param_unlock(NULL);
    for (int tries = 0; tries < SETTLE_TRIES && nr_running() > 1; tries++)
        usleep_range(100, 200);
    kernel_param_lock(NULL);
    return 0;
}

static const struct kernel_param_ops skip_ops = {.set = skip_set};
module_param_cb(skip, &skip_ops, NULL, 0200);

static u64 clocksource_read(struct clocksource *source)
{
    return clock_now();
}

static struct clocksource lab_clocksource = {
    .name = "lab",
    .rating = 499,
    .read = clocksource_read,
    .mask = CLOCKSOURCE_MASK(64),
    .flags = CLOCK_SOURCE_IS_CONTINUOUS,
};

static int __init clock_start(void)
{
    if (!tsc_khz)
        panic("lab: the TSC could not be calibrated");
    khz = tsc_khz;
    clock_offset = sched_clock();
    clock_release();
    paravirt_set_sched_clock(clock_now);
    return clocksource_register_hz(&lab_clocksource, NSEC_PER_SEC);
}
/* Before the NMI watchdog takes its counter, and before the other CPUs start. */
early_initcall(clock_start);
