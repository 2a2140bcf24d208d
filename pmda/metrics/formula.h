/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a formula appears to clients: its metrics' names, units, labels and help. */
#pragma once

#include "metrics/catalog.h"

#define FORMULA_ROOT ROOT ".formula."

/* Adds the metrics of a formula's series, or of its total. `threshold` may have no series. */
void formula_add_metrics(struct catalog *catalog, struct metric value, struct metric threshold);
/* Sets each metric's `formula`. Call it once the metrics no longer move. */
void formula_link_metrics(struct catalog *catalog);
pmDesc formula_desc(const struct output *output);
void formula_label(const struct metric *metric, pmLabelSet **labels);
/* Of a value, without what all formulas have in common. `extent` is what it covers, or NULL. */
const char *formula_help(struct pool *pool, const struct metric *metric, const char *extent);
