/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The standard output. */
#pragma once

/* Exits if anything that was printed could not be written. */
void output_flush(void);
