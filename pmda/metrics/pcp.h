/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PCP's headers, for versions 5 to 7 alike. */
#pragma once

#include <pcp/pmapi.h>
#include <pcp/pmda.h>

/* Version 7 gave agents the old pmResult under a new name, and renamed pmLogLabel's fields. */
#ifndef PMAPI_VERSION_4
typedef pmResult pmdaResult;
#define label_magic(label) ((label)->ll_magic)
#else
#define label_magic(label) ((label)->magic)
#endif

#define PERFEVENT_DOMAIN 127
