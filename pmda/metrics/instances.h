/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers questions about an instance domain: its instances, and their labels. */
#pragma once

#include "metrics/catalog.h"

/* These follow the conventions of pmdaInstance() and pmdaLabel(). */
int indom_instances(const struct indom *indom, int id, const char *name, pmInResult **result);
/* Lists in a copy of the indom the rows that were served at some time between the two. */
void indom_add_rows(struct indom *copy, struct pool *pool, struct selection selection,
                    uint64_t since, uint64_t until);
void indom_label(const struct indom *indom, pmLabelSet **labels);
int indom_label_instances(const struct indom *indom, pmLabelSet **labels);
