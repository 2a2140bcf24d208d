/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes from CAP_SYS_ADMIN the powers that counting does not need. */
#pragma once

/* It holds for threads that are started later. Returns 0 or a negative errno. */
int syscall_filter_install(void);
