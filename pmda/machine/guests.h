/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "machine/machine.h"

/* Whether KVM has a virtual machine now. */
bool machine_runs_guests(const struct machine *machine);
