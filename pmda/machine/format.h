/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A term's place in the config words, as a PMU's format/ file gives it: "config:0-7,32-35". */
#pragma once

#include <stdbool.h>

#include "machine/encoding.h"

struct format {
    unsigned word;
    uint64_t bits;
};

bool format_parse(const char *text, struct format *format);
/* For the terms that every PMU has: config, config1, config2 and config3. */
bool format_whole_word(const char *name, struct format *format);
uint64_t format_highest(const struct format *format);
/* Sets bits and clears none, since terms may overlap. The value must not pass format_highest(). */
void format_fill(const struct format *format, uint64_t value, struct encoding *encoding);
