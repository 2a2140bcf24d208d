/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/*
 * Divides the number by 1,000 until its size is below `limit`, and returns "", "k", "M" and so on.
 * The limit is the least number that the caller would round to 1,000.
 */
const char *si_prefix_scale(double *number, double limit);
