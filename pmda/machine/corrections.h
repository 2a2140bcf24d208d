/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Applies config/corrections.conf to the formulas of the vendors' tables. */
#pragma once

#include "machine/table_metric.h"

/* A metric gets the first correction that applies to it. The new texts are in the pool. */
void corrections_apply(struct pool *pool, const table_metric_list *metrics);
