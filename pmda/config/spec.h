/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf's event syntax, taken apart without knowing what the words mean on this machine. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"

/* "umask=0x1"; a bare "edge" has no value. */
struct term {
    const char *name, *value;
};

typedef LIST(struct term) term_list;

/* "head/terms/modifiers", or just a head such as "cycles:u" or "sched:sched_switch". */
struct spec {
    const char *text;
    const char *head;
    bool slashed;
    term_list terms;
    const char *label;  /* from name= */
    const char *filter; /* a tracepoint's, from filter= */
    const char *modifiers;
    int group; /* which {...} of the line holds it, from 1; else 0 */
    const char *group_modifiers;
};

typedef LIST(struct spec) spec_list;

/* "mem:0x1000/8:w" */
bool spec_is_breakpoint(const char *text);

/* These return NULL, or what is wrong as "cause; cure". */
const char *spec_parse(struct pool *pool, const char *text, spec_list *specs);
const char *spec_parse_terms(struct pool *pool, const char *text, term_list *terms);

/* The length of the event list that starts `line`: blanks end it, except where more must follow. */
size_t spec_extent(const char *line);
