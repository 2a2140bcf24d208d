/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI devices and discovery tables through which Intel's uncore driver finds its boxes. */
#include "intel_uncore.h"

#define BUS(socket) (0x7e + 0x80 * (socket))
#define DISCOVERY_CAPABILITY 0x100

static struct uncore_device {
    struct pci_dev dev;
    unsigned socket, box;
    enum kind kind; /* KINDS if it is no box */
} devices[SOCKETS * (3 + MOST_BOXES)];
static unsigned device_count;

static struct {
    struct uncore_global_discovery global;
    struct uncore_unit_discovery units[KINDS * MOST_BOXES];
} tables[SOCKETS];

static struct pci_sysdata no_node = {.node = NUMA_NO_NODE};
static struct pci_bus buses[SOCKETS];

void *discovery_table(unsigned socket)
{
    return &tables[socket];
}

/* A box's registers are reached in halves, so a counter can carry between two reads. */
static u32 *box_half(const struct uncore_device *device, int address)
{
    if (device->kind == KINDS)
        return NULL;
    int offset = address - (int)this_xeon()->layouts[device->kind].control;

    for (int half = 0; half < 2; half++) {
        u64 *reg = box_register(device->socket, device->kind, device->box, offset - 4 * half);

        if (reg)
            return (u32 *)reg + half;
    }
    return NULL;
}

static u32 config_space(const struct uncore_device *device, int offset)
{
    const u32 *half = box_half(device, offset);
    unsigned id = device->dev.device;

    /* This socket's node id, and the node id of each socket in three bits. */
    if (id == this_xeon()->ubox_id)
        return offset == 0xc0 ? device->socket : 076543210;
    /* The socket's base address, and from 0xd8 each controller's. */
    if (id == this_xeon()->memory_id)
        return offset == 0xd0 ? MMIO(device->socket, 0) >> 23 : (offset - 0xd8) / 4 << 6;
    if (id != UNCORE_DISCOVERY_TABLE_DEVICE)
        return half ? *half : 0;
    if (offset == DISCOVERY_CAPABILITY + UNCORE_DISCOVERY_DVSEC_OFFSET)
        return UNCORE_DISCOVERY_DVSEC_ID_PMON;
    return offset == UNCORE_DISCOVERY_BIR_BASE ? TABLE_ADDRESS(device->socket) : 0;
}

int lab_pci_read(const struct pci_dev *dev, int offset, u32 *value)
{
    guard(raw_spinlock_irqsave)(&registers_lock);
    *value = config_space(container_of(dev, struct uncore_device, dev), offset);
    return 0;
}

int lab_pci_write(const struct pci_dev *dev, int offset, u32 value)
{
    guard(raw_spinlock_irqsave)(&registers_lock);
    u32 *half = box_half(container_of(dev, struct uncore_device, dev), offset);

    if (half)
        *half = value;
    return 0;
}

struct pci_dev *lab_pci_get_device(unsigned device, struct pci_dev *after)
{
    for (unsigned i = 0; i < device_count; i++) {
        if (&devices[i].dev > after && devices[i].dev.device == device)
            return &devices[i].dev;
    }
    return NULL;
}

struct pci_dev *lab_pci_get_slot(unsigned bus, unsigned devfn)
{
    for (unsigned i = 0; i < device_count; i++) {
        if (devices[i].dev.bus->number == bus && devices[i].dev.devfn == devfn)
            return &devices[i].dev;
    }
    return NULL;
}

u16 lab_pci_next_capability(const struct pci_dev *dev, u16 after)
{
    return dev->device == UNCORE_DISCOVERY_TABLE_DEVICE && !after ? DISCOVERY_CAPABILITY : 0;
}

int lab_pci_register_driver(struct pci_driver *driver)
{
    for (unsigned i = 0; i < device_count; i++) {
        struct pci_dev *dev = &devices[i].dev;
        const struct pci_device_id *id = pci_match_id(driver->id_table, dev);

        dev->dev.driver = &driver->driver;
        if (id)
            WARN_ON(driver->probe(dev, id));
    }
    return 0;
}

static void plug_in(unsigned socket, unsigned devfn, unsigned id, enum kind kind, unsigned box)
{
    struct uncore_device *device = &devices[device_count++];

    device->socket = socket;
    device->kind = kind;
    device->box = box;
    device->dev.bus = &buses[socket];
    device->dev.devfn = devfn;
    device->dev.vendor = PCI_VENDOR_ID_INTEL;
    device->dev.device = id;
}

static void announce(unsigned socket, enum kind kind, unsigned box)
{
    static const unsigned types[KINDS] = {[IIO] = 1, [IMC] = 6, [UPI] = 8, [CHA] = 0};
    const struct layout *layout = &this_xeon()->layouts[kind];
    const u64 bases[UNCORE_ACCESS_MAX] = {
        [UNCORE_ACCESS_MSR] = layout->places[box],
        [UNCORE_ACCESS_MMIO] = MMIO(socket, box),
        [UNCORE_ACCESS_PCI] = BUS(socket) << UNCORE_DISCOVERY_PCI_BUS_OFFSET |
                              layout->places[box] << UNCORE_DISCOVERY_PCI_DEVFN_OFFSET,
    };

    if (layout->access == UNCORE_ACCESS_PCI)
        plug_in(socket, layout->places[box], layout->ids[box], kind, box);
    tables[socket].units[tables[socket].global.max_units++] = (struct uncore_unit_discovery){
        .num_regs = BOX_COUNTERS,
        .ctl_offset = layout->selects,
        .bit_width = 48,
        .ctr_offset = layout->counters,
        .access_type = layout->access,
        .ctl = bases[layout->access] + layout->control,
        .box_type = types[kind],
        .box_id = box,
    };
}

static int __init uncore_start(void)
{
    const struct xeon *xeon = this_xeon();

    for (unsigned socket = 0; socket < topology_max_packages() && !lab_is_powervm(); socket++) {
        buses[socket].number = BUS(socket);
        buses[socket].sysdata = &no_node;
        plug_in(socket, PCI_DEVFN(0, 0), xeon->ubox_id, KINDS, 0);
        if (xeon->memory_id)
            plug_in(socket, PCI_DEVFN(0, 1), xeon->memory_id, KINDS, 0);
        if (xeon->discovery)
            plug_in(socket, PCI_DEVFN(0, 2), UNCORE_DISCOVERY_TABLE_DEVICE, KINDS, 0);
        tables[socket].global.stride = sizeof(struct uncore_unit_discovery) / sizeof(u64);
        tables[socket].global.ctl = 0x2ff0;
        for (enum kind kind = 0; kind < KINDS; kind++) {
            for (unsigned box = 0; box < xeon->layouts[kind].boxes; box++)
                announce(socket, kind, box);
        }
    }
    return 0;
}
subsys_initcall(uncore_start);
