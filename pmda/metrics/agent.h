/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The collector as a PMDA: everything that libpcp_pmda's callbacks work on. */
#pragma once

#include "metrics/catalog.h"
#include "metrics/repeat.h"
#include "metrics/state.h"

struct client {
    bool known, is_root;
    unsigned pauses_seen;
};

struct agent {
    struct collector collector;
    struct ids ids;
    struct state_file state;
    struct catalog *catalog;
    unsigned revision; /* the collector's, when the catalog was built */
    uint64_t reloads_logged;
    struct problems outside; /* from the daemon's own start-up */
    struct pool pool;
    int pcp_domain;

    LIST(struct client) clients; /* by context number */
    struct client *client;       /* whose request is being served */
    unsigned pauses;             /* that have ended */
    bool names_changed;          /* pmcd is still to be told */
    uint64_t fetches;
    unsigned profile_serial;
    struct buffer wanted, reply;
    struct repeat repeat;
    char *help;
    char reason[PROBLEM_TEXT_MAX];

    struct {
        unsigned lines_left;
        uint64_t refilled_at;
    } log;
};

/* Points the dispatch table's callbacks at the agent, which must then stay where it is. */
void agent_attach(struct agent *agent, pmdaInterface *dispatch);
/* Brings the catalog up to date with the collector. Call it before serving any request. */
void agent_sync(struct agent *agent);
int agent_reload(struct agent *agent);
void agent_pause(struct agent *agent, bool paused);
void agent_free(struct agent *agent);

/* fetch.c. The result is the agent's, and lasts until the next fetch. */
int agent_fetch(struct agent *agent, int count, const pmID *pmids, const pmProfile *profile,
                pmdaResult **result);
/* Readies a profile that a client has sent. */
void agent_take_profile(struct agent *agent, pmProfile *profile);

/* help.c. NULL if there is none; the text lasts until the next call. */
char *agent_help(struct agent *agent, int ident, int type);

/* instances.c */
int indom_instances(const struct indom *indom, int id, const char *name, pmInResult **result);
void indom_label(const struct indom *indom, pmLabelSet **labels);
int indom_label_instances(const struct indom *indom, pmLabelSet **labels);

/* log.c: logs what has changed between two catalogs. */
void agent_log(struct agent *agent, const struct catalog *old);
