/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Talks to the running agent through pmcd. */
#pragma once

#include "metrics/pcp.h"
#include "tools/pcp-perfevent/commands.h"

/* The new current context, or a PCP error. */
int client_connect(const struct invocation *invocation);
/* The same, but says what is wrong and exits unless our agent answers. */
int client_require_agent(const struct invocation *invocation);

struct sample {
    int instance;
    const char *text; /* a number is given in decimal */
};

typedef LIST(struct sample) sample_list;

/* The values of metrics fetched together, a list for each; a list is empty on any failure. */
sample_list *client_fetch(struct pool *pool, const char *const *names, size_t count);
/* NULL if the metric has no value. */
const char *client_text(struct pool *pool, const char *name);
/* 0 if there is no value, as from the agent of an earlier release on another host. */
uint64_t client_number(struct pool *pool, const char *name);
/* Returns 0, or PCP's error. */
int client_store(const char *name, int value);
