/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The incidents that are worth reporting, with their contrasts. Repeats of one are folded into it.
 */
#pragma once

#include "tools/pcp-perfevent/contrast.h"

enum repetition {
    ONCE,
    FLAPPING, /* it came and went throughout one period */
    DAILY,
    FREQUENT /* like work came many times, which makes it routine */
};

struct finding {
    struct incident incident; /* the one that the figures are of */
    struct contrast contrast;
    enum repetition repetition;
    struct range range; /* the incident's, or the whole period in which it flapped */
    LIST(struct time_span) times;
};

typedef LIST(struct finding) finding_list;

/* In order, and only those that touch the period that was asked for. */
finding_list find_findings(struct pool *pool, const struct history *history);
