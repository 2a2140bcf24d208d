/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the catalog's instance domains. */
#pragma once

#include "metrics/catalog.h"

struct indom_builder {
    struct catalog *catalog;
    struct numbering numbering;
    struct table saved; /* by key: the indom that the state file gives to series with that key */
};

/* Call it for every series before the first indom_for_series(). */
void indom_note_saved(struct indom_builder *builder, const struct series *series);
/* Also settles the ids of the series' instances. NULL if no more indoms can be numbered. */
struct indom *indom_for_series(struct indom_builder *builder, struct series *series);
void indoms_make_builtin(struct indom_builder *builder, const struct collector *collector);
void indom_list_problems(struct catalog *catalog);
void indom_sort(struct indom *indom);
