/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events that the config puts between braces, which count together or not at all. */
#pragma once

#include "event/event.h"

/* Marks the events as one group, if the kernel could make one of them. Else "cause; cure". */
const char *explicit_group_make(struct event_set *set, const event_list *events);
