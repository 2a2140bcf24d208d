/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives each name its number, for good. A number comes from the name's hash, so hosts agree without
 * sharing anything; the state file only has to settle the rare collision, and remember it.
 */
#pragma once

#include "common/problem.h"

enum id_kind {
    ID_METRIC,     /* a metric's name: the cluster and item of its PMID */
    ID_INDOM,      /* an indom's key: its serial */
    ID_MEMBER,     /* a series' name: the serial of the indom that it was first given */
    ID_PIN,        /* a key of ids_pin(): the hash of its text */
    ID_DESCRIPTOR, /* the text of a metric's descriptor: that metric's number */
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
    struct table subtrees; /* every leading part of a metric's name */
    size_t saved;          /* how many of the records need no saving */
};

/* 0 if the name has none. */
uint32_t ids_find(const struct ids *ids, enum id_kind kind, const char *name);
/* NULL if no name has the number. Not for members and pins, which share numbers. */
const char *ids_name(const struct ids *ids, enum id_kind kind, uint32_t number);
/* The name's number, assigned if need be; 0 if there are no more. */
uint32_t ids_assign(struct ids *ids, enum id_kind kind, const char *name);
/* False if the number is not a valid one, or if it or the name is taken. */
bool ids_record(struct ids *ids, enum id_kind kind, const char *name, uint32_t number);
/* Whether the name was once a subtree, or lies below what was once a metric. */
bool ids_name_clashes(const struct ids *ids, const char *metric);
/* Ties the key to this text for good. False if it is already tied to another. */
bool ids_pin(struct ids *ids, const char *key, const char *text);
void ids_free(struct ids *ids);
