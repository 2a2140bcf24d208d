/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Answers pmcd's requests with "Try again", from a second thread, while the agent's own is busy.
 * pmcd takes "not ready" only as the answer to some kinds of request, so that would not do.
 */
#pragma once

#include "metrics/pcp.h"

/* Serves pmcd until `stop_fd` is readable. It calls none of the agent's callbacks. */
void busy_serve(const pmdaInterface *dispatch, int stop_fd);
/* In the agent's thread, once that has returned: passes on the messages that needed no answer. */
void busy_catch_up(pmdaInterface *dispatch);
