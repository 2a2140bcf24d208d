/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The finest division of the machine that all of a formula's events count for. */
#pragma once

#include "event/formula.h"
#include "event/resolver.h"

enum scope {
    SCOPE_NONE, /* no event has been seen yet */
    /* Each of these is made of the one before. */
    SCOPE_CPU,
    SCOPE_CORE,
    SCOPE_SOCKET,
    /* The chips and cores of POWER's hypervisor, which a partition's CPUs cannot be matched to. */
    SCOPE_CHIP,
    SCOPE_HYPERVISOR_CORE,
    SCOPE_MACHINE,
    SCOPES
};

static inline bool scope_is_within_socket(enum scope scope)
{
    return scope <= SCOPE_SOCKET;
}

enum scope scope_join(enum scope a, enum scope b);
enum scope scope_of_operands(const struct machine *machine, const operand_list *operands);
enum scope scope_of(const struct machine *machine, const struct program *program);
/* NULL unless it sets CPUs against something wider, of which [agent] cpus leaves a part out. */
const char *scope_check(struct resolver *resolver, const struct program *program);
/* The template of its instances' names, and the key of their indom. Both are NULL for CPUs. */
const char *scope_template(const struct machine *machine, enum scope scope, const char **indom_key);
/* Sets the instances of the formula and its parts. */
void scope_apply(struct resolver *resolver, enum scope scope, struct formula *formula);
