/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a whole file without being blocked or flooded by it. */
#pragma once

#include "common/pool.h"

/*
 * Returns the size, with a NUL after the content, or a negative errno: -EFBIG past `most` bytes,
 * -EISDIR or -ENODEV for anything but a regular file. `flags` are added to open(2)'s.
 */
long file_read(struct pool *pool, const char *path, int flags, size_t most, char **content);
/* The path of a file in the running program's directory; NULL if that is unknown. */
const char *file_beside_program(struct pool *pool, const char *name);
