/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the sampler's files share. */
#pragma once

#include "tools/pcp-perfevent/sampler.h"

/* sampler_readings.c: a sample is begun, takes the records that belong to it, and is ended. */

/* The sample so far becomes the earlier one, and the one before it is forgotten. */
void sampler_begin_sample(struct sampler *sampler);
void sampler_take_result(struct sampler *sampler, const pmResult *result);
void sampler_end_sample(struct sampler *sampler);
/* Gives it a reading without a value for each. */
void watched_list_instances(struct pool *pool, struct watched *metric,
                            const instance_list *instances);

/* sampler_period.c: makes a period the sample. Live, only the span's length counts. */
void sampler_take_period(struct sampler *sampler, struct time_span span);

/* sampler_archive.c: false if there are no more. */
bool sampler_next_logged(struct sampler *sampler);
