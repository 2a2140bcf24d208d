/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Answers pmcd's requests with "Try again", from a second thread, while the agent's own is busy.
 * "Not ready" would not do: pmcd then does not say which clients leave, and a later client would
 * have the credentials of the one whose number it takes.
 */
#pragma once

#include "metrics/pcp.h"

/* Serves pmcd until `stop_fd` is readable. It calls none of the agent's callbacks. */
void busy_serve(const pmdaInterface *dispatch, int stop_fd);
/* In the agent's thread, once that has returned: passes on the messages that needed no answer. */
void busy_catch_up(pmdaInterface *dispatch);
