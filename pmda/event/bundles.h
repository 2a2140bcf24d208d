/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Resolves the outputs of each bundle's variant for this machine. */
#pragma once

#include "event/outputs.h"
#include "event/resolver.h"

void bundles_resolve(struct resolver *resolver, struct outputs *outputs,
                     const bundle_use_list *uses, enum target_kind target);
/* Whether the use's section of cgroups already counts each of the bundle's events. */
bool bundle_is_counted(struct resolver *resolver, const struct bundle_use *use,
                       enum target_kind target);
