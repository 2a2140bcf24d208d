/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints a measurement. */
#pragma once

#include "tools/pcp-perfevent/topdown_view.h"

/* For each view: a heading, the nodes, the verdict, and how to find the code. */
void measurement_print(const struct measurement *measurement);
void measurement_print_json(const struct measurement *measurement);
