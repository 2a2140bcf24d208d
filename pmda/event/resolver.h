/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The steps from a config line to its events, private to this stage. A step that can fail returns
 * NULL, or what is wrong as "cause; cure".
 */
#pragma once

#include "event/event.h"

struct resolver {
    struct pool *pool;
    struct problems *problems;
    const struct config *config;
    struct machine *machine;
    struct event_set *set;
    bool old_names;
    bool in_bundle; /* whose names are right, and only missing here */
    unsigned explicit_groups, hints, derived_terms;
    struct table placings, outputs_by_name, prefixes, bundles_used;
    struct table hwcounters_by_words; /* lists of outputs, made for the first derived section */
    LIST(struct output *) refused;
};

/* One event of one line, and the section's rules for it. */
struct request {
    const struct entry *entry;
    const struct spec *spec;
    bool in_static_section, per_cgroup, optional;
    size_t turn; /* for cpu_rr and node_rr */
};

/* A '?' term; perf's syntax gives it a value between the slashes. */
struct open_term {
    const char *name, *value;
};

/* An event whose blanks are still to be filled. Its name lacks their suffixes and the `ending`. */
struct event_template {
    struct event event;
    const char *ending;
    LIST(struct open_term) parameters;
    const struct rapl_name *rapl;
};

typedef LIST(struct event_template) template_list;

/* request.c: the whole way. A list of chips that is partly wrong gives events and an error. */
const char *request_resolve(struct resolver *resolver, const struct request *request,
                            event_list *events);

/* lookup.c: what the words mean, as one draft or one for each box of a family. */
const char *lookup(struct resolver *resolver, const struct request *request,
                   template_list *templates);
/* qualified.c: the same for words that name a PMU. */
bool qualified_applies(struct resolver *resolver, const char *pmu_name);
const char *qualified_lookup(struct resolver *resolver, const struct request *request,
                             const char *pmu_name, const term_list *terms,
                             template_list *templates);
const char *qualified_on(struct resolver *resolver, const pmu_list *pmus, const term_list *terms,
                         struct event_template *template);

/* terms.c: adds a source to the draft. */
const char *terms_encode(struct resolver *resolver, struct pmu *pmu, const term_list *terms,
                         struct event_template *template);
/* A generic or raw encoding as one core PMU of a hybrid CPU needs it. */
struct encoding terms_for_core(const struct machine *machine, const struct pmu *core,
                               struct encoding encoding);
/* False for the terms that only matter to perf's sampling. */
bool term_counts(const struct term *term);

/* hints.c */
/* False once enough lines have had the nearest spelling searched for. */
bool hint_allowed(struct resolver *resolver);
const char *hint_not_a_number(struct pool *pool, const char *term, const char *value);
const char *hint_unknown_event(struct resolver *resolver, const char *name);
const char *hint_unknown_pmu(struct resolver *resolver, const char *name);
const char *hint_unknown_term(struct resolver *resolver, struct pmu *pmu, const struct term *term);

/* rapl.c */
const char *rapl_lookup(struct resolver *resolver, const char *name,
                        struct event_template *template);
/* Turns a placed event into its constants, if that is what its name stands for. */
const char *rapl_finish(struct resolver *resolver, const struct rapl_name *rapl,
                        struct event *event);

/* parameters.c: an event for each combination of values. */
const char *parameters_expand(struct resolver *resolver, const struct request *request,
                              const struct event_template *template, event_list *events);

/* places.c */
bool cpu_is_allowed(const struct resolver *resolver, int cpu);
const char *places_assign(struct resolver *resolver, const struct request *request,
                          struct event *event);

/* bonds.c: ties the events of one {a,b} together. */
const char *bond_tie(struct resolver *resolver, const event_list *events);

/* outputs.c */
/* Makes events part of the set, so that they are counted. */
const char *events_commit(struct resolver *resolver, const event_list *events);
char *name_normalise(const struct resolver *resolver, const char *text, bool allow_old);
/* The name of an event that did not resolve. */
const char *name_of_spec(const struct resolver *resolver, const struct spec *spec);
/* Claims the output's name and adds a copy of it to the set. */
const char *output_add(struct resolver *resolver, const struct output *output);
/* Counts the event and serves it under a name, which it may share with its equal. */
const char *output_add_event(struct resolver *resolver, const char *name, struct event *event);
/* Lists the output as refused, unless another takes its name. */
void output_withhold(struct resolver *resolver, struct output output, const char *reason);
/* The same, and reports the reason. */
void output_refuse(struct resolver *resolver, struct output output, enum severity severity,
                   const char *reason);
void outputs_begin(struct resolver *resolver);
void outputs_finish(struct resolver *resolver);

/* derived.c and bundles.c */
void derived_resolve(struct resolver *resolver, const struct derived_section *section);
void bundle_resolve(struct resolver *resolver, const struct bundle_use *use, bool per_cgroup);

static inline bool resolver_is_full(const struct resolver *resolver)
{
    return resolver->pool->bytes > RESOLVED_SIZE_MAX;
}

static inline enum severity severity_unless(bool optional, enum severity severity)
{
    return optional ? SEVERITY_NOTE : severity;
}
