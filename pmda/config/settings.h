/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The [agent] section of perfevent.conf. */
#pragma once

#include "config/config.h"

void settings_agent(struct config *config, struct origin origin, const char *key, char *value);
/* A time such as 90s or 5min, from `least` seconds to a day. Anything else is reported. */
void settings_seconds(struct problems *problems, struct origin origin, const char *value,
                      uint64_t least, uint64_t *seconds);
/* Returns false, and leaves the answer alone, for anything else. That is reported. */
bool settings_yes_or_no(struct problems *problems, struct origin origin, const char *value,
                        bool *answer);
/* For any section of "key = value" lines. `known` is its keys, with commas between. */
void settings_report_unknown(struct problems *problems, struct origin origin, const char *key,
                             const char *known);
