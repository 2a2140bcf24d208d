/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzz targets share. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "event/formula.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void broken(const char *invariant, const char *subject) __attribute__((noreturn));
#define REQUIRE(invariant, subject) ((invariant) ? (void)0 : broken(#invariant, subject))

/* A directory of this process's own, which is removed at exit. */
const char *scratch_directory(void);
/* Writes a file under that directory, and returns its path. */
const char *scratch_write(struct pool *pool, const char *name, const void *data, size_t size);
const char *scratch_write_text(struct pool *pool, const char *name, const char *text);

void require_cause_and_cure(const char *text);
void require_printable(const char *text);
void require_wellformed(const struct problems *problems);
void require_sound_program(const struct program *program, const char *name);
