/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The vendors' event tables for this machine, as perf has them. They are read when a name is first
 * asked for. Only the events that were asked for outlast event_tables_end(), and the metrics if
 * any was.
 */
#pragma once

#include "machine/mapfile.h"
#include "machine/table_event.h"
#include "machine/table_metric.h"

enum {
    TABLE_EVENTS_MAX = 65536
};

struct machine;
struct pmu;

typedef LIST(const struct table_event *) table_event_list;

/* The tables of one core PMU. Only on Arm do they differ between core types. */
struct core_tables {
    const struct pmu *pmu;
    const char *cpuid;
    struct table_directory directory;
};

struct event_tables {
    struct pool pool; /* holds all but the last part, until the next reload */
    const char *root;
    bool root_was_chosen;     /* by the user, who is then told if it has no tables */
    const char *chosen_cpuid; /* or NULL */
    struct table_reader reader;
    text_list architectures;
    LIST(struct core_tables) cores; /* those whose id is known */
    struct table asked;             /* a table_event_list for each folded name, empty or not */
    unsigned depth;                 /* of nested event_tables_begin() */
    bool used;                      /* since the outermost of those */

    struct {
        bool kept;
        table_metric_list list;
        struct table by_name; /* a table_metric_list for each folded name */
        struct table by_word; /* likewise, for event_tables_metrics_under() */
    } metrics;

    struct {
        struct pool pool;
        bool read;
        table_event_list events;
        struct table by_name;
        table_metric_list metrics;
    } all;
};

/* The texts are the config's choices, or NULL. Pairs may nest, and the outermost has the say. */
void event_tables_begin(struct machine *machine, const char *root, const char *cpuid);
/* Adds what is wrong with the tables, if they were used. */
void event_tables_end(struct machine *machine, struct problems *problems);
/* Invalidates every event taken from them. */
void event_tables_clear(struct event_tables *tables);

/* The rest may only be called between a begin and an end. */

/* The events of this name, on any PMU. Letter case, '-' and '_' make no difference. */
const table_event_list *event_tables_find(struct machine *machine, const char *name);
/* NULL if the tables have no such event for this PMU. */
const struct alias *event_tables_alias(struct machine *machine, struct pmu *pmu, const char *name);
/* Valid until the end. */
const table_event_list *event_tables_all(struct machine *machine);
bool event_tables_count_on(const struct machine *machine, const struct table_event *event,
                           struct pmu *pmu);
/* In the order of the files. They last until the next reload. */
const table_metric_list *event_tables_metrics(struct machine *machine);
/* Those of one name, as perf spells it or as it is served. A name can be defined for each PMU. */
table_metric_list event_tables_find_metric(struct machine *machine, const char *name);
/* Those of event_tables_metrics() that have a name or a group alike the word, in their order. */
table_metric_list event_tables_metrics_under(struct machine *machine, const char *word);
bool event_tables_metric_is_for(const struct machine *machine, const struct table_metric *metric,
                                struct pmu *pmu);
/* perf's strcmp_cpuid_str(): 1 or 0, or -1 if the core has no tables to say how ids compare. */
int event_tables_id_matches(struct machine *machine, const struct pmu *core, const char *pattern);
/* NULL if there are tables for this CPU, else why not and how to get them. */
const char *event_tables_why_none(struct machine *machine, struct pool *pool);
/* Likewise for this CPU's own metrics. */
const char *event_tables_why_no_metrics(struct machine *machine, struct pool *pool);
