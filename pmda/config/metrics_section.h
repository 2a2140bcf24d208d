/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The [metrics] section: the names of perf's metrics and groups, and the user's own formulas. */
#pragma once

#include "config/definition.h"

/* "TopdownL2", or "tma_retiring:u" */
struct metric_choice {
    struct origin origin;
    const char *name, *modifiers;
    bool optional;
};

typedef LIST(struct metric_choice) metric_choice_list;

struct metrics_section {
    metric_choice_list choices; /* with one for each definition, in the order of lines */
    struct definitions definitions;
};

/* Names as `perf stat -M` takes them, with commas between. */
void metric_choices_add(metric_choice_list *choices, struct problems *problems,
                        struct origin origin, const char *line);
void metrics_section_add(struct metrics_section *section, struct problems *problems,
                         struct origin origin, char *line);
