/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves each formula that [metrics] chooses or a bundle has, or says why not. */
#pragma once

#include "event/outputs.h"
#include "event/resolver.h"

/* For cgroups, the choices are those of the "metrics" lines of their sections. */
void metrics_resolve(struct resolver *resolver, struct outputs *outputs, enum target_kind target);
/* `whole` stands for the bundle, whose outputs must have been added under its name. */
void metrics_add_ratios(struct resolver *resolver, struct outputs *outputs,
                        const struct output *whole);
