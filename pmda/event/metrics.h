/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The [metrics] section: serves each formula that it chooses, or says why not. */
#pragma once

#include "event/outputs.h"
#include "event/resolver.h"

/* For cgroups, the choices are those of the "metrics" lines of their sections. */
void metrics_resolve(struct resolver *resolver, struct outputs *outputs, enum target_kind target);
