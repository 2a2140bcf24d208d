/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stddef.h>

/* In linear time. It reorders the values, and leaves out each NAN. NAN if there is no other. */
double quantile(float *values, size_t count, double share);
