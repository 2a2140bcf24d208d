/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A Xeon's uncore boxes: IIO stacks, memory channels (IMC), UPI links and cache slices (CHA). */
#ifndef LAB_INTEL_UNCORE_H
#define LAB_INTEL_UNCORE_H

#include "lab.h"

#include "../events/intel/uncore.h"
#include "../events/intel/uncore_discovery.h"

#define BOX_COUNTERS 4
#define MOST_BOXES 12
#define MMIO(socket, controller) (0x80000000U | (socket) << 24 | (controller) << 18)
#define TABLE_ADDRESS(socket) (0x70000000 + 0x1000 * (socket))

enum kind {
    IIO,
    IMC,
    UPI,
    CHA,
    KINDS
};

struct layout {
    enum uncore_access_type access;
    unsigned boxes;
    /* The address of a box's control register. For MSRs, add the box's place. */
    unsigned control;
    /* From the control register to the first of each, and from one to the next. */
    int selects, select_step, counters, counter_step;
    /* Of each box: where its MSRs are, or its PCI device and function and their id. */
    u16 places[MOST_BOXES], ids[MOST_BOXES];
};

struct xeon {
    u16 ubox_id, memory_id;
    unsigned channels_per_controller;
    bool discovery;
    struct layout layouts[KINDS];
};

const struct xeon *this_xeon(void);
/* Brings the box up to date, and returns the register at an offset from its control, if any. */
u64 *box_register(unsigned socket, enum kind kind, unsigned number, int offset);
void *discovery_table(unsigned socket);

#endif
