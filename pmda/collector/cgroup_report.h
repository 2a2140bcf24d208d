/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What users are told about the counting of cgroups. Private to this stage. */
#pragma once

#include "collector/private.h"

void cgroups_report(const struct collector *collector, struct problems *problems);
/* It changes when that report would, so that a birth or death that does not costs no new one. */
uint64_t cgroups_report_id(const struct collector *collector);
