/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PCP's headers, for versions 6 and 7 alike. */
#pragma once

#include <pcp/pmapi.h>
#include <pcp/pmda.h>

/* Version 7 changed pmResult for clients, and gave agents the old one under this name. */
#ifndef PMAPI_VERSION_4
typedef pmResult pmdaResult;
#endif

#define PERFEVENT_DOMAIN 127
