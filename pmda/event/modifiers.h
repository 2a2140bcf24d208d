/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf's modifier letters, as in cycles:uk or {a,b}:H. */
#pragma once

#include <stdbool.h>

#include "machine/encoding.h"

/* P and S only matter to sampling, and b to how perf reads. */
#define MODIFIER_LETTERS "ukhGHIpPSDeWb"

bool modifiers_valid(const char *letters);
/* Applies an event's own letters and then its group's. */
void modifiers_apply(struct encoding *encoding, const char *own, const char *group);
