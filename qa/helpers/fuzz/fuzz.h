/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzz targets share. */
#pragma once

#include <stdint.h>

#include "collector/private.h"
#include "metrics/catalog.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void broken(const char *invariant, const char *subject) __attribute__((noreturn));
#define REQUIRE(invariant, subject) ((invariant) ? (void)0 : broken(#invariant, subject))

/* A directory of this process's own, which is removed at exit. */
const char *scratch_directory(void);
/* Writes a file under that directory, and returns its path. */
const char *scratch_write(struct pool *pool, const char *name, const void *data, size_t size);
const char *scratch_write_text(struct pool *pool, const char *name, const char *text);

/* Everything that the agent makes of a config, short of opening events. */
struct dry_run {
    struct collector *collector;
    struct ids ids;
    struct catalog *catalog;
};

void use_sysfs(const char *root);
/* Chosen by the input's size, so that inputs stay plain files and a finding repeats. */
void use_described_machine(size_t input_size);
/* Also checks what must hold of any problem, plan and metric. */
void dry_run_start(struct dry_run *run, const char *config_path);
void dry_run_free(struct dry_run *run);

void require_cause_and_cure(const char *text);
void require_wellformed(const struct problems *problems);
