/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Labels whose values are somebody's text. */
#pragma once

#include "metrics/pcp.h"

void label_add_text(pmLabelSet **labels, const char *name, const char *text);
