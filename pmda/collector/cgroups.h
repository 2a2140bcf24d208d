/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How cgroups are counted, and what is to be said about them. Private to this stage. */
#pragma once

#include "collector/private.h"

/* Looks for cgroups again, and returns true if a new plan is needed. */
bool cgroups_scan(struct collector *collector);
/* Whether the next plan should count cgroups with BPF. If so, says what the program needs. */
bool cgroups_choose_bpf(struct collector *collector);
size_t cgroups_counted(const struct collector *collector, bool finished);
void cgroups_report(const struct collector *collector, struct problems *problems);
