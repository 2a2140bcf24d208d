/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives each name its number, for good. A number comes from the name's hash, so hosts agree without
 * sharing anything; the state file only has to settle the rare collision, and remember it.
 */
#pragma once

#include "common/problem.h"

enum identity_kind {
    IDENTITY_METRIC, /* a metric's name: the cluster and item of its PMID */
    IDENTITY_DOMAIN, /* a domain's key: the serial of its instance domain */
    IDENTITY_MEMBER, /* a series' name: the serial that it was first given, which others may share
                      */
    IDENTITY_KINDS
};

struct identity_record {
    enum identity_kind kind;
    uint32_t number;
    const char *name;
};

struct identity {
    struct pool pool;
    LIST(struct identity_record *) records;
    struct table by_name[IDENTITY_KINDS], by_number[IDENTITY_KINDS];
    size_t saved; /* how many of the records need no saving */
};

/* 0 if the name has none. */
uint32_t identity_find(const struct identity *identity, enum identity_kind kind, const char *name);
/* The name's number, allotted if need be; 0 if there are no more. */
uint32_t identity_allot(struct identity *identity, enum identity_kind kind, const char *name);
/* False if the number is not a valid one, or if it or the name is taken. */
bool identity_record(struct identity *identity, enum identity_kind kind, const char *name,
                     uint32_t number);
void identity_free(struct identity *identity);
