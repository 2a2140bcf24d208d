/* SPDX-License-Identifier: GPL-2.0-or-later */
/* POWER's hv_24x7 and hv_gpci, whose counters run for ever and are fetched by hypervisor calls. */
#include "lab.h"
#include "sysfs.h"

#include <linux/module.h>
#include <linux/sched/clock.h>

#define CHIPS 4
#define CORES (CHIPS * 40)
#define REQUESTS_PER_CALL 127
/* The counters began long before boot, so a raw 0 is far from any true value. */
#define HEAD_START BIT_ULL(44)

static bool failing;
module_param(failing, bool, 0644);
MODULE_PARM_DESC(failing, "every hypervisor call fails");

static unsigned call_us;
module_param(call_us, uint, 0644);
MODULE_PARM_DESC(call_us, "microseconds that a hypervisor call takes");

/* A group read of hv_24x7, gathered into one call. */
struct batch {
    unsigned flags;
    int count;
    struct perf_event *events[REQUESTS_PER_CALL];
};
static DEFINE_PER_CPU(struct batch, batches);

static bool call(const struct perf_event *event)
{
    tally_add(TALLY_CALLS, event->cpu, 1);
    for (u64 end = local_clock() + call_us * NSEC_PER_USEC; local_clock() < end;)
        barrier();
    return !failing;
}

static u64 raw_value(const struct perf_event *event)
{
    return HEAD_START + rate_count(event, ktime_get_mono_fast_ns());
}

/* Both real drivers take a failed call for a raw value of 0. */
static u64 call_for_value(const struct perf_event *event)
{
    return call(event) ? raw_value(event) : 0;
}

static void read_alone(struct perf_event *event)
{
    rate_advance(event, call_for_value(event));
}

static void del(struct perf_event *event, int flags)
{
    read_alone(event);
}

static int hv_24x7_decode(struct unit *unit, struct perf_event *event)
{
    u64 config = event->attr.config;
    unsigned domain = config & 0xf, index = config >> 16 & 0xffff;

    if (config & 0xfff0 || event->attr.config1 >> 16 || event->attr.config2 || (config >> 32) % 8 ||
        domain < 1 || domain > 6)
        return -EINVAL;
    if (!call(event) || index >= (domain == 1 ? CHIPS : CORES))
        return -EIO;
    rate_set(event, rate_weight(config, event->attr.config1), 0);
    local64_set(&event->hw.prev_count, raw_value(event));
    return 0;
}

/* The baseline stays as taken at open, so time spent disabled is counted. */
static int hv_24x7_add(struct perf_event *event, int flags)
{
    return 0;
}

static void hv_24x7_read(struct perf_event *event)
{
    struct batch *batch = this_cpu_ptr(&batches);

    if (!(batch->flags & PERF_PMU_TXN_READ))
        read_alone(event);
    else if (batch->count++ < REQUESTS_PER_CALL)
        batch->events[batch->count - 1] = event;
}

static void batch_start(struct pmu *pmu, unsigned flags)
{
    this_cpu_ptr(&batches)->flags = flags;
    this_cpu_ptr(&batches)->count = 0;
}

static void batch_cancel(struct pmu *pmu)
{
    batch_start(pmu, 0);
}

static int batch_commit(struct pmu *pmu)
{
    struct batch *batch = this_cpu_ptr(&batches);
    int error = 0;

    if (batch->count > REQUESTS_PER_CALL)
        error = -EINVAL;
    else if (batch->count && !call(batch->events[0]))
        error = -EIO;
    for (int i = 0; !error && i < batch->count; i++)
        rate_advance(batch->events[i], raw_value(batch->events[i]));
    batch_cancel(pmu);
    return error;
}

static void hv_24x7_equip(struct pmu *pmu)
{
    pmu->add = hv_24x7_add;
    pmu->del = del;
    pmu->read = hv_24x7_read;
    pmu->start_txn = batch_start;
    pmu->commit_txn = batch_commit;
    pmu->cancel_txn = batch_cancel;
}

static int hv_gpci_decode(struct unit *unit, struct perf_event *event)
{
    u8 length = event->attr.config1 >> 24;

    if (length < 1 || length > 8 || event->attr.config2 || !call(event))
        return -EINVAL;
    rate_set(event, rate_weight(event->attr.config, event->attr.config1), 0);
    return 0;
}

static int hv_gpci_add(struct perf_event *event, int flags)
{
    local64_set(&event->hw.prev_count, call_for_value(event));
    return 0;
}

static void hv_gpci_equip(struct pmu *pmu)
{
    pmu->add = hv_gpci_add;
    pmu->del = del;
    pmu->read = read_alone;
}

#define PER_CHIP(alias, offset) TEXT(alias, "domain=1,offset=" offset ",chip=?,lpar=0x0")
#define CONTROLLER(number)                                                                         \
    PER_CHIP("PM_MCS_128B_RD_DATA_BLOCKS_MC" #number "_CHAN01", "0x1" #number "0"),                \
        PER_CHIP("PM_MCS_64B_WR_DATA_BLOCKS_MC" #number "_CHAN01", "0x1" #number "8")

static const struct attribute_group *const hv_24x7_directories[] = {
    DIRECTORY("format", TEXT("domain", "config:0-3"), TEXT("chip", "config:16-31"),
              TEXT("core", "config:16-31"), TEXT("vcpu", "config:16-31"),
              TEXT("offset", "config:32-63"), TEXT("lpar", "config1:0-15")),
    DIRECTORY("events", PER_CHIP("PM_PB_CYC", "0x80"), PER_CHIP("PM_PAU_CYC", "0x88"),
              CONTROLLER(0), CONTROLLER(1), CONTROLLER(2), CONTROLLER(3),
              TEXT("CPM_CS_32MHZ_CYC", "domain=?,offset=0x20,core=?,lpar=0x0"),
              TEXT("HPM_PCYC", "domain=?,offset=0x28,vcpu=?,lpar=?")),
    DIRECTORY("event_descs", TEXT("PM_PB_CYC", "Cycles of the chip's fabric clock")),
    DIRECTORY("interface", TEXT("sockets", "2"), TEXT("chipspersocket", "2"),
              TEXT("coresperchip", "40")),
    NULL,
};

static const struct attribute_group *const hv_gpci_directories[] = {
    DIRECTORY("format", TEXT("request", "config:0-31"), TEXT("starting_index", "config:32-63"),
              TEXT("phys_processor_idx", "config:32-63"), TEXT("partition_id", "config:32-63"),
              TEXT("secondary_index", "config1:0-15"),
              TEXT("counter_info_version", "config1:16-23"), TEXT("length", "config1:24-31"),
              TEXT("offset", "config1:32-63")),
    DIRECTORY("events",
              TEXT("dispatch_timebase_by_processor_processor_time_in_timebase_cycles",
                   "request=0x10,phys_processor_idx=?,counter_info_version=0x8,length=8,offset=0"),
              TEXT("system_tlbie_count_and_time_tlbie_instructions_issued",
                   "request=0xf4,starting_index=0xffffffff,counter_info_version=0x8,length=8,"
                   "offset=0")),
    NULL,
};

const struct driver hv_24x7_driver = {
    "hv_24x7", 0, SCOPE_MACHINE, hv_24x7_directories, hv_24x7_decode, hv_24x7_equip,
};
const struct driver hv_gpci_driver = {
    "hv_gpci", 0, SCOPE_MACHINE, hv_gpci_directories, hv_gpci_decode, hv_gpci_equip,
};
