/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes up for a watch or socket that was denied, as SELinux may, by looking at each request. */
#pragma once

#include "tools/pmdaperfevent/daemon.h"

/* Returns whether to do what is due before the request is answered. */
bool poll_unwatched(struct daemon *daemon);
