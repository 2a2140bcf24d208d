/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Clients of the fixture's agent. Metrics are named without the leading "perfevent.". */
#pragma once

#include "unit/fixture.h"

/* Starts the agent, lets a second pass, and returns its first client. */
struct client *serve(const char *config);
struct client *new_client(void);

bool is_served(const char *name);
/* These fail the test unless it is served. */
const struct metric *metric_called(const char *name);
const char *help_of(const char *name);
const char *instances_of(const char *name);

/* The names are separated by spaces. */
void fetch(struct client *client, const char *names);
/* From the last fetch; NAN if there is none. */
double fetched(const char *name, const char *instance);
double fetch_one(struct client *client, const char *name, const char *instance);

/* Counts per millisecond of a raw event, on one CPU and on all. */
double true_rate(uint64_t config, int cpu);
double true_total(uint64_t config);
