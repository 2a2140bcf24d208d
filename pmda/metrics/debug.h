/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Connects the stages' tracing to PCP's -D option. */
#pragma once

/* Call it once the options have been read. */
void debug_enable_tracing(void);
