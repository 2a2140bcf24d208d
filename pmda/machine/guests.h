/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * KVM's mediated PMU hands a core's counters to the guest that runs there. While one event that
 * includes guests is open on a core PMU, even a disabled one, no such guest can start.
 */
#pragma once

#include "machine/machine.h"

/* Whether the KVM module has it enabled now. If that cannot be read for now, the last answer. */
bool kvm_has_mediated_pmu(struct machine *machine);
