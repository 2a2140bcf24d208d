/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds what an event's name means: in stock's syntax, perf's or libpfm's. Here and in the rest of
 * this stage, a function that can fail returns NULL, or what is wrong as "cause; cure".
 */
#pragma once

#include "event/event.h"
#include "event/request.h"

/* The input of one look-up. */
struct lookup {
    struct pool *pool;
    struct machine *machine;
    const struct request *request;
    const text_list *bundle_names;
    bool old_names;
    enum guests_setting guests; /* unless an event says otherwise */
    unsigned *hints_given;      /* in the whole config */
};

/* A term that an alias gives as '?'. It has a value if the user wrote one between the slashes. */
struct open_term {
    const char *name, *value;
};

/* An event whose '?' terms are still to be filled in. */
struct event_template {
    struct event event; /* its name lacks the parameters' suffixes and the next one */
    const char *modifier_suffix;
    LIST(struct open_term) open_terms;
    const char *note;             /* what its user should know, or NULL */
    const char *warning;          /* what it leaves out, or NULL */
    const struct rapl_name *rapl; /* NULL unless it is one of stock's RAPL: names */
};

typedef LIST(struct event_template) template_list;

/* Gives one template, or one for each box of a family or each tracepoint of a pattern. */
const char *lookup_event(const struct lookup *lookup, template_list *templates);
