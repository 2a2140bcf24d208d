/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The only caller of libpfm, which is initialised on first use. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"
#include "machine/encoding.h"

struct pfm_event {
    struct encoding encoding;
    bool is_rapl;          /* its type is not to be trusted without the kernel's RAPL driver */
    bool is_architectural; /* its code means the same on each core type */
    bool is_generic;       /* one of perf's own events, or a raw code */
    const char *help;      /* the event's description, then a line per unit mask in use */
};

/* The PMUs that libpfm finds on this machine. */
text_list pfm_active_pmus(struct pool *pool);
/* Whether it is one of the PMUs under which libpfm repeats perf's generic events. */
bool pfm_pmu_is_generic(const char *name);
/* Whether libpfm has a PMU of this name, on this machine or not. */
bool pfm_knows_pmu(const char *name);

/*
 * Returns NULL, or what is wrong as "cause; cure". *unknown says that there is no event of this
 * name at all, and then the cure is left to the caller.
 */
const char *pfm_encode(struct pool *pool, const char *name, struct pfm_event *event, bool *unknown);

/* The event and masks of "PMU::EVENT:MASK:MODIFIER", and its modifiers, in the user's spelling. */
text_list pfm_event_words(struct pool *pool, const char *name, text_list *modifiers);
/* Whether one of the modifiers sets the field that sysfs calls `term`. */
bool pfm_modifiers_set(const text_list *modifiers, const char *term);

/* Visits every event of the active PMUs; with `masks`, as EVENT:MASK where it has unit masks. */
typedef void pfm_visitor(void *state, const char *pmu, const char *name, const char *description);
void pfm_each_event(bool masks, pfm_visitor *visit, void *state);
