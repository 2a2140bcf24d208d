/* SPDX-License-Identifier: GPL-2.0-or-later */
/* As in stock, only the first static section that names one of libpfm's active PMUs is used. */
#pragma once

#include "event/event.h"

/* Sets the set's `section` and `libpfm_pmus`. The config must have a static section. */
void static_section_choose(struct event_set *set, const struct config *config);
