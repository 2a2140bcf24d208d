/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A formula as this machine has compiled it, written over the names of the counters that are
 * served. It goes into the help text, so that an archive is enough to evaluate it over any period.
 * perfevent-internals(7) describes the lines.
 */
#pragma once

#include "collector/collector.h"

#define PROGRAM_HEADING "\n\nCompiled for pcp perfevent summary, over the increases of counters:\n"

/* It changes when a reload gives the formula another meaning. */
uint32_t program_checksum(const struct formula *formula);
/* The heading and the lines. They have no formula if the served counters cannot give the value. */
const char *program_text(struct pool *pool, const struct collector *collector,
                         const struct series *series);
