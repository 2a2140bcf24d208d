/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slurm drains a node whose Epilog fails, and holds one whose Epilog hangs. */
#pragma once

/* Returns in a child. The parent exits with 0 once that has ended in any way, or is overdue. */
void epilog_guard(void);
