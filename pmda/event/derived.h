/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Binds the lines of each [NAME:derived] section to outputs. The alternative is chosen later. */
#pragma once

#include "event/outputs.h"
#include "event/resolver.h"

/* Call it once every hwcounter has been added. */
void derived_resolve(struct resolver *resolver, struct outputs *outputs);
