/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The collector as a PMDA: everything that libpcp_pmda's callbacks work on. */
#pragma once

#include "metrics/client.h"
#include "metrics/hold.h"
#include "metrics/pause.h"
#include "metrics/profile.h"
#include "metrics/removed_instances.h"
#include "metrics/state.h"

/* Memory that fetches reuse. It only grows. */
struct reply {
    struct pool pool;
    size_t capacity; /* in metrics, of the next five */
    pmdaResult *result;
    uint32_t *asked;          /* the catalog's index of each metric, or UINT32_MAX if unknown */
    uint32_t *sorted;         /* the known ones, once each, in the catalog's order */
    pmValueSet *unknown_sets; /* the answers for the others */
    uint32_t *formulas;       /* those of the known ones that have an interval */
    size_t formula_count;
    char *strings; /* value blocks */
    size_t strings_size, strings_used;
};

struct log_budget {
    unsigned lines_left;
    uint64_t refilled_at;
};

struct agent {
    struct pool pool;
    struct collector *collector;
    struct ids ids;
    struct state_file state;
    struct catalog *catalog;
    struct removed_instances removed_instances;
    unsigned revision;               /* the collector's, when the catalog was built */
    struct problems daemon_problems; /* from outside the collector, such as a failed watch */
    size_t daemon_problems_served;
    int pcp_domain;
    pmdaInterface *dispatch;
    int late_reload_error; /* of a reload that took too long for its answer to say */

    LIST(struct client) clients; /* by context number */
    struct client *client;       /* whose request is being served */
    unsigned pauses;             /* that have ended */
    struct pause_record pause;
    bool names_changed; /* pmcd is still to be told */
    uint64_t fetches;
    uint64_t baselines_refused; /* for lack of memory */
    struct hold hold;
    bool uses_hold; /* in the fetch that is being answered */
    struct profile profile;
    struct reply reply;
    char *help;                    /* the last help text given out */
    char reason[PROBLEM_TEXT_MAX]; /* for a text value, so that a fetch need not allocate */

    struct {
        struct log_budget problems, pauses; /* apart, since any user can cause pauses */
        uint64_t reloads;                   /* that have been logged */
    } log;
};

/* Points the dispatch table's callbacks at the agent, which must then stay where it is. */
void agent_attach(struct agent *agent, pmdaInterface *dispatch);
/* Brings the catalog up to date with the collector. Call it before serving any request. */
void agent_sync(struct agent *agent);
/* This may take longer than pmcd waits, so the caller must have started a reply_timer. */
int agent_read_config(struct agent *agent);
/* The same between two requests, with a timer of its own. */
void agent_reload(struct agent *agent);
void agent_pause(struct agent *agent, bool paused);
void agent_free(struct agent *agent);

/*
 * Whether the client gets held values: see hold.h. If it does not, this takes in the kernel's
 * notices that a hold has kept waiting. Call it before anything guarded is shown.
 */
bool agent_needs_hold(struct agent *agent);

/* fetch.c. The result is the agent's, and lasts until the next fetch or agent_sync(). */
int agent_fetch(struct agent *agent, int count, const pmID *pmids, pmdaResult **result);

/* fetch_formulas.c: before and after collector_read(), for these of the catalog's metrics. */
void agent_want_formulas(struct agent *agent, const uint32_t *indices, size_t count);
void agent_fill_formulas(struct agent *agent, const uint32_t *indices, size_t count);

/* help.c. NULL if there is none; the text lasts until the next call. */
char *agent_help(struct agent *agent, int ident, int type);

/* log.c: logs what has changed between two catalogs. */
void agent_log(struct agent *agent, const struct catalog *old);
/* Whether one more line may be logged, which is then counted. */
bool log_allows(struct log_budget *budget);
