/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the instances of a bundle or a formula from a template, such as "iMC{socket}/{box}". */
#pragma once

#include "event/event.h"

/* The instances are plain CPUs, shared with the hwcounters. */
bool instances_are_cpus(const struct instance_template *instances);

/*
 * The name under which an operand counts on a CPU, with an id that keeps the instances in order.
 * NULL if a field outside [...] is unknown. Without an operand, only those of the CPU are known.
 */
const char *instance_name(struct pool *pool, const struct machine *machine,
                          const struct instance_template *instances, const struct operand *operand,
                          struct event_cpu event_cpu, int *id);
