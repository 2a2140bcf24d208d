/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The incidents that are worth reporting, each with its contrast and its repeats. */
#pragma once

#include "tools/pcp-perfevent/contrast.h"

enum repetition {
    ONCE,
    FLAPPING, /* it came and went throughout one period */
    DAILY,
    FREQUENT /* like work came many times */
};

struct finding {
    struct incident incident; /* the one that the figures are of */
    struct contrast contrast;
    enum repetition repetition;
    int days;           /* on which it came at this time; 0 unless that is most of them */
    struct range range; /* the incident's, or the whole period in which it flapped */
    LIST(struct time_span) times;
};

typedef LIST(struct finding) finding_list;

/* What slows the machine or fills it is never routine, however often it comes. */
bool finding_is_routine(const struct finding *finding);
/* In order, and only those that touch the period that was asked for. */
finding_list find_findings(struct pool *pool, const struct history *history);
