/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The boxes of each Xeon, and those registers of theirs that are MSRs or MMIO. */
#include "intel_uncore.h"

#define MSR_SPAN 0x10
#define IIO_FREE_RUNNING 0x3400 ... 0x38ff
#define CHANNEL_SPAN 0x4000

/* Before discovery tables, the control register's bits were others and a select had an enable. */
#define OLD_RESET BIT(1)
#define OLD_FREEZE BIT(8)
#define OLD_ENABLE BIT_ULL(22)

/* clang-format off */
static const struct xeon skylake = {0x2014, 0, 0, false, {
    [IIO] = {UNCORE_ACCESS_MSR, 6, 0xa40, 8, 1, 1, 1, {0, 0x20, 0x40, 0x60, 0x80, 0xa0}},
    [IMC] = {UNCORE_ACCESS_PCI, 6, 0xf4, -0x1c, 4, -0x54, 8,
             {PCI_DEVFN(10, 2), PCI_DEVFN(10, 6), PCI_DEVFN(11, 2),
              PCI_DEVFN(12, 2), PCI_DEVFN(12, 6), PCI_DEVFN(13, 2)},
             {0x2042, 0x2046, 0x204a, 0x2042, 0x2046, 0x204a}},
    [UPI] = {UNCORE_ACCESS_PCI, 2, 0x378, -0x28, 8, -0x60, 8,
             {PCI_DEVFN(14, 0), PCI_DEVFN(15, 0)}, {0x2058, 0x2058}},
}};

static const struct xeon ice_lake = {0x3450, 0x3451, 3, false, {
    [IIO] = {UNCORE_ACCESS_MSR, 6, 0xa50, 8, 1, 1, 1, {0, 0x20, 0x40, 0x90, 0xb0, 0xd0}},
    [IMC] = {UNCORE_ACCESS_MMIO, 12, 0x22800, 0x40, 4, 8, 8},
    [UPI] = {UNCORE_ACCESS_PCI, 2, 0x318, 0x38, 8, 8, 8,
             {PCI_DEVFN(2, 1), PCI_DEVFN(3, 1)}, {0x3441, 0x3441}},
}};

/* And Granite Rapids. The table says how many boxes there are, so two of a kind will do. */
static const struct xeon sapphire_rapids = {0x3250, 0x3251, 1, true, {
    [IIO] = {UNCORE_ACCESS_MSR, 2, 0x3000, 2, 1, 8, 1, {0, 0x10}},
    [IMC] = {UNCORE_ACCESS_MMIO, 2, 0x22800, 0x40, 4, 8, 8},
    [UPI] = {UNCORE_ACCESS_PCI, 2, 0x318, 0x38, 8, 8, 8,
             {PCI_DEVFN(1, 1), PCI_DEVFN(2, 1)}, {0x3241, 0x3241}},
    [CHA] = {UNCORE_ACCESS_MSR, 2, 0x2000, 2, 1, 8, 1, {0, 0x10}},
}};
/* clang-format on */

static struct box {
    u64 since, control, select[BOX_COUNTERS], counter[BOX_COUNTERS];
} boxes[SOCKETS][KINDS][MOST_BOXES];

const struct xeon *this_xeon(void)
{
    switch (boot_cpu_data.x86_vfm) {
    case INTEL_SKYLAKE_X:
        return &skylake;
    case INTEL_ICELAKE_X:
        return &ice_lake;
    default:
        return &sapphire_rapids;
    }
}

/* What the first socket's boxes count, as a percentage of the usual. */
static unsigned traffic = 100;
module_param(traffic, uint, 0644);

static void box_advance(struct box *box, unsigned socket, unsigned number)
{
    bool old = !this_xeon()->discovery;
    u64 work = clock_work();

    if (box->control & (old ? OLD_RESET : GENERIC_PMON_BOX_CTL_RST_CTRS))
        *box = (struct box){};
    bool frozen = box->control & (old ? OLD_FREEZE : GENERIC_PMON_BOX_CTL_FRZ);

    for (int i = 0; i < BOX_COUNTERS && !frozen; i++) {
        unsigned rate = rate_of_box(box->select[i] & ~OLD_ENABLE, socket, number);

        if (!socket)
            rate = rate * traffic / 100;
        if (old ? box->select[i] & OLD_ENABLE : box->select[i])
            box->counter[i] = (box->counter[i] + rate_count(rate, box->since, work)) & COUNTER_MASK;
    }
    box->since = work;
}

u64 *box_register(unsigned socket, enum kind kind, unsigned number, int offset)
{
    struct box *box = &boxes[socket][kind][number];
    const struct layout *layout = &this_xeon()->layouts[kind];

    box_advance(box, socket, number);
    for (int i = 0; i < BOX_COUNTERS; i++) {
        if (offset == layout->selects + i * layout->select_step)
            return &box->select[i];
        if (offset == layout->counters + i * layout->counter_step)
            return &box->counter[i];
    }
    return offset ? NULL : &box->control;
}

static u64 free_running(unsigned address, unsigned socket, unsigned box)
{
    return rate_count(rate_of_box(address, socket, box), 0, clock_work()) & COUNTER_MASK;
}

static u64 *msr_register(enum kind kind, u32 msr)
{
    const struct layout *layout = &this_xeon()->layouts[kind];

    for (unsigned box = 0; box < layout->boxes; box++) {
        u32 offset = msr - layout->control - layout->places[box];

        if (offset < MSR_SPAN)
            return box_register(this_socket(), kind, box, (int)offset);
    }
    return NULL;
}

bool intel_uncore_access(u32 msr, u64 *value, bool write)
{
    u64 *reg = msr_register(IIO, msr) ?: msr_register(CHA, msr);

    if (reg)
        return exchange(reg, value, write);
    switch (msr) {
    case IIO_FREE_RUNNING:
        *value = free_running(msr & ~0xf0, this_socket(), msr >> 4 & 0xf);
        return !write;
    default:
        return false;
    }
}

/* Only the discovery tables are memory. Other addresses come back to be decoded. */
void *lab_ioremap(u64 address)
{
    for (unsigned socket = 0; socket < SOCKETS; socket++) {
        if (address == TABLE_ADDRESS(socket))
            return discovery_table(socket);
    }
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* A memory controller has its free-running counters, then a box for each channel. */
static void mmio_access(unsigned long address, u64 *value, bool write)
{
    const struct xeon *xeon = this_xeon();
    unsigned socket = address >> 24 & 1, controller = address >> 18 & 3, offset = address % BIT(18);
    unsigned past = offset - xeon->layouts[IMC].control, channel = past / CHANNEL_SPAN;

    guard(raw_spinlock_irqsave)(&registers_lock);
    if (channel >= xeon->channels_per_controller) {
        *value = free_running(offset, socket, controller);
        return;
    }
    u64 *reg = box_register(socket, IMC, controller * xeon->channels_per_controller + channel,
                            (int)(past % CHANNEL_SPAN));

    if (reg)
        exchange(reg, value, write);
}

u64 lab_mmio_read(const void *address)
{
    u64 value = 0;

    mmio_access((unsigned long)address, &value, false);
    return value;
}

void lab_mmio_write(u32 value, void *address)
{
    mmio_access((unsigned long)address, &(u64){value}, true);
}
