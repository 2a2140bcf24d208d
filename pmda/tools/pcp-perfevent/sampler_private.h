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

/* sampler_members.c: each archive of -a is read in a context of its own. */

/* As archive_find_sampling() for the leading metrics, over all the archives. */
bool sampler_find_sampling(struct sampler *sampler, int mode, int64_t from, struct sampling *found);
/* Makes that archive the current context. False if it cannot be read. */
bool sampler_use_member(struct sampler *sampler, size_t index);
/* Whether pmlogger stopped, lost an agent or began another archive between the two. */
bool sampler_has_gap(struct sampler *sampler, const struct sampling *from,
                     const struct sampling *to);

/* sampler_archive.c: false if there are no more. */
bool sampler_next_logged(struct sampler *sampler);
