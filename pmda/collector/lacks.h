/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What this machine cannot count, whatever the config says. */
#pragma once

#include "collector/collector.h"

/*
 * Asks the kernel what sysfs does not say of the core PMU, and puts that in the machine. True if
 * events that were resolved without it are out of date.
 */
bool lacks_probe(struct collector *collector);
/* The text of collector_lacks(), for the series that have just been built. */
const char *lacks_describe(const struct collector *collector, struct pool *pool);
