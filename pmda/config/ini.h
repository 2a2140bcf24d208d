/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses the "key = value" lines of a section with inih. */
#pragma once

#include "config/lines.h"

/* Key and value live in the reader's pool. Both are NULL for a line that was reported as bad. */
typedef void setting_handler(void *state, struct origin origin, const char *key, char *value);

/* Leaves the reader at the next header, or at the end of the file. */
void ini_read_section(struct line_reader *reader, setting_handler *handle, void *state);

typedef int line_handler(void *state, const char *section, const char *key, const char *value);

/* For a text of our own, which keeps to inih's limits. The handler returns 1. */
void ini_read_text(const char *text, line_handler *handle, void *state);
