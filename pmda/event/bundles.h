/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Picks each bundle's variant for this machine, and resolves its outputs. */
#pragma once

#include "event/outputs.h"
#include "event/resolver.h"

void bundles_resolve(struct resolver *resolver, struct outputs *outputs,
                     const bundle_use_list *uses, enum target_kind target);
