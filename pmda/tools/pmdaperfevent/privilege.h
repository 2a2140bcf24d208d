/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdbool.h>

/* If run as root, becomes the user and keeps only what opening events, and perhaps BPF, needs. */
void privilege_drop(const char *user, bool keeps_bpf);
