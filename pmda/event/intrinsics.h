/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compiles the literals and functions of a formula that ask about the machine. */
#pragma once

#include "event/emit.h"

struct result intrinsic_literal(struct compiler *compiler, enum literal literal);
struct result intrinsic_cpu_time(struct compiler *compiler);
/* source_count(): how many boxes count the event. */
struct result intrinsic_source_count(struct compiler *compiler, const struct expr *expr);
/* strcmp_cpuid_str() */
struct result intrinsic_cpuid_test(struct compiler *compiler, const char *pattern);
