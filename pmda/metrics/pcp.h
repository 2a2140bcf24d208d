/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PCP's headers, for versions 5 to 7 alike. */
#pragma once

#include <pcp/pmapi.h>
#include <pcp/pmda.h>
#include <stdint.h>

/* Version 7 gave agents the old pmResult under a new name, and renamed pmLogLabel's fields. */
#ifndef PMAPI_VERSION_4
typedef pmResult pmdaResult;
#define label_magic(label) ((label)->ll_magic)
#else
#define label_magic(label) ((label)->magic)
#endif

/* It also changed every time from a timeval to a timespec. */
#ifndef PMAPI_VERSION_4
typedef struct timeval pcp_time;
#define PCP_TIME_FRACTION tv_usec
#define PCP_TIME_NANOSECONDS 1000
#define label_start(label) ((label)->ll_start)
#else
typedef struct timespec pcp_time;
#define PCP_TIME_FRACTION tv_nsec
#define PCP_TIME_NANOSECONDS 1
#define label_start(label) ((label)->start)
#endif

static inline int64_t pcp_time_to_ns(pcp_time time)
{
    return time.tv_sec * INT64_C(1000000000) +
           (int64_t)time.PCP_TIME_FRACTION * PCP_TIME_NANOSECONDS;
}

static inline pcp_time pcp_time_from_ns(int64_t nanoseconds)
{
    return (pcp_time){.tv_sec = (time_t)(nanoseconds / 1000000000),
                      .PCP_TIME_FRACTION = (long)(nanoseconds % 1000000000 / PCP_TIME_NANOSECONDS)};
}

#define PERFEVENT_DOMAIN 127
