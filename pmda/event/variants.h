/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a bundle's variants is for this machine. */
#pragma once

#include "event/resolver.h"

/* The first whose conditions the machine meets, or NULL. */
const struct bundle_variant *variant_choose(struct resolver *resolver, const struct bundle *bundle);
/* NULL if the line can count with that choice, else "cause; cure". */
const char *variant_why_unusable(struct resolver *resolver, const struct bundle_use *use,
                                 const struct bundle_variant *variant);

static inline bool variant_is_without_tables(const struct bundle *bundle,
                                             const struct bundle_variant *variant)
{
    return bundle->without_tables && !variant->uses_tables;
}
