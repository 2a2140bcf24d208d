/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns what the user wrote into the name of a metric. */
#pragma once

#include "config/spec.h"

/* `old_names` is stock's -C, which keeps more characters. */
char *name_normalise(struct pool *pool, const char *text, bool old_names);
/* What a filter adds to a name: "_prev_pid_eq_1". Empty for NULL. */
const char *name_of_filter(struct pool *pool, const char *filter);
/* The name of an event that did not resolve. */
const char *name_of_spec(struct pool *pool, const struct spec *spec, bool old_names);
