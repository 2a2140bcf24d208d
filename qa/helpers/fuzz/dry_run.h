/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that the agent makes of a config, short of opening events. */
#pragma once

#include "collector/private.h"
#include "fuzz/fuzz.h"
#include "metrics/catalog.h"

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
