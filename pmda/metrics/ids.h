/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives each name its number, for good. A number comes from the name's hash, so hosts agree without
 * sharing anything; the state file only has to settle the rare collision, and remember it.
 */
#pragma once

#include "common/problem.h"

enum id_kind {
    ID_METRIC, /* a metric's name: the cluster and item of its PMID */
    ID_INDOM,  /* an indom's key: its serial */
    ID_MEMBER, /* a series' name: the serial of the indom that it was first given */
    ID_KINDS
};

struct id_record {
    enum id_kind kind;
    uint32_t number;
    const char *name;
};

struct ids {
    struct pool pool;
    LIST(struct id_record *) records;
    struct table by_name[ID_KINDS], by_number[ID_KINDS];
    size_t saved; /* how many of the records need no saving */
};

/* 0 if the name has none. */
uint32_t ids_find(const struct ids *ids, enum id_kind kind, const char *name);
/* The name's number, assigned if need be; 0 if there are no more. */
uint32_t ids_assign(struct ids *ids, enum id_kind kind, const char *name);
/* False if the number is not a valid one, or if it or the name is taken. */
bool ids_record(struct ids *ids, enum id_kind kind, const char *name, uint32_t number);
void ids_free(struct ids *ids);
