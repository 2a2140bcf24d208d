/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tool's use of libpcp: it opens a context, live or an archive, and asks the current one. */
#pragma once

#include "common/table.h"
#include "tools/pcp-perfevent/commands.h"

/* The new current context, or a PCP error. */
int client_connect(const struct invocation *invocation);
/* The same, but says what is wrong and exits unless our agent answers. */
int client_require_agent(const struct invocation *invocation);

/* In nanoseconds since the epoch. */
struct time_span {
    int64_t start, end;
};

/* The new current context, or a PCP error, which it has reported. */
int client_open_archive(const char *name, struct time_span *span);
/* Sanitized. */
const char *client_host(struct pool *pool);
/* Chooses the time zone, and gives the part of `whole` that -S and -T ask for. */
struct time_span client_window(const struct invocation *invocation, struct time_span whole);
/* How far that zone's clocks are ahead of UTC at that time. */
int64_t client_utc_offset(int64_t time);
/* As CET. */
const char *client_zone_name(struct pool *pool, int64_t time);
/* The date and time in that zone. */
const char *client_format_time(struct pool *pool, int64_t time);

static inline const pmValueSet *result_set(const pmResult *result, int index)
{
    return ((pmValueSet *const *)result->vset)[index];
}

/* NAN if it is not a number. */
double client_real(const pmValueSet *set, const pmValue *value, int type);

struct sample {
    int instance;
    const char *text; /* a number is given in decimal */
};

typedef LIST(struct sample) sample_list;

/* The values of metrics fetched together, a list for each; a list is empty on any failure. */
sample_list *client_fetch(struct pool *pool, const char *const *names, size_t count);
/* NULL if the metric has no value. */
const char *client_text(struct pool *pool, const char *name);
/* 0 if there is no value. */
uint64_t client_number(struct pool *pool, const char *name);
/* Why one of those three got no answer since the last call of this; or 0 if all did. */
int client_take_error(void);
/* Returns 0, or PCP's error. */
int client_store(const char *name, int value);

struct named_instance {
    int id;
    const char *name; /* sanitized */
};

typedef LIST(struct named_instance) instance_list;

/* The whole name of each metric below a prefix, at any depth. */
text_list client_names(struct pool *pool, const char *prefix);
/* Live, a reload shows only after the next client_names(). */
bool client_describe(const char *name, pmDesc *desc);
/* The values of a metric's item labels by their names, sanitized and without quotes. */
struct table client_labels(struct pool *pool, pmID pmid);
/* One of those, or NULL. */
const char *client_label(struct pool *pool, pmID pmid, const char *name);
/* The long help, or else the line, or else empty. It has line breaks, so it is not sanitized. */
char *client_help(struct pool *pool, pmID pmid);

/* In the order of their ids. PM_INDOM_NULL has one instance, whose name is empty. */
instance_list client_instances(struct pool *pool, pmInDom indom);
const struct named_instance *instances_find(const instance_list *instances, int id);
