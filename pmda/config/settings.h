/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The "key = value" sections of perfevent.conf. */
#pragma once

#include "config/config.h"

void settings_agent(struct config *config, struct origin origin, const char *key, char *value);
void settings_cgroups(struct config *config, struct bundle_path *bundle_path, struct origin origin,
                      const char *key, char *value);
/* Reports a [cgroups] section that can count nothing. */
void settings_check_cgroups(struct config *config);
