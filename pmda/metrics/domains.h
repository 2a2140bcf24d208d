/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the catalog's instance domains. */
#pragma once

#include "metrics/catalog.h"

struct domain_maker {
    struct catalog *catalog;
    struct identity *identity;
    int pcp_domain;
    struct table adopted; /* a shared key, to the domain that known series have for it */
};

/* Call it for every series before the first domain_for_series(). */
void domain_learn(struct domain_maker *maker, const struct series *series);
/* NULL if no more can be numbered. */
struct domain *domain_for_series(struct domain_maker *maker, const struct series *series);
void domains_make_fixed(struct domain_maker *maker, const struct series_set *set);
void domain_sort(struct domain *domain);
