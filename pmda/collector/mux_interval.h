/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * [agent] rotation: sets the core PMUs' perf_event_mux_interval_ms, and puts the old values back.
 */
#pragma once

#include "config/config.h"
#include "machine/machine.h"

struct mux_interval_file {
    struct pmu *pmu;
    int fd;
    unsigned earlier_ms; /* what it held before the agent changed it, or 0 if it is unchanged */
};

struct mux_intervals {
    struct pool pool;
    LIST(struct mux_interval_file) files;
    int open_error, write_error;
};

/* Only root may open the files. They stay open, so that a reload can write to them too. */
void mux_intervals_open(struct mux_intervals *intervals, const struct machine *machine);
/* 0 puts the old values back. */
void mux_intervals_set(struct mux_intervals *intervals, unsigned milliseconds);
void mux_intervals_report(const struct mux_intervals *intervals, const struct config *config,
                          struct problems *problems);
/* Puts the old values back. */
void mux_intervals_close(struct mux_intervals *intervals);
