/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How many of a terminal's columns a sanitized text takes. */
#pragma once

#include <wchar.h>

#include "common/pool.h"

/* The character at `text`, or 0 if the locale cannot show it. */
wchar_t width_character(const char *text);
size_t width_of(const char *text);
/* How many bytes of the text fit in a width. */
int width_bytes_within(const char *text, size_t width);
/* Names differ at either end, so one that is too wide loses its middle. */
const char *width_fit(struct pool *pool, const char *name, size_t width);
