/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a config means on a machine: the events to count, and the outputs made of them. */
#pragma once

#include "config/config.h"
#include "event/counter_class.h"
#include "event/cpu_map.h"
#include "machine/target.h"

enum {
    EVENTS_MAX = 65536,
    EXPANSION_MAX = 4096,
    NAME_SIZE_MAX = 200,
    /* Refused events count too, so this also bounds the time that a bad file can take. */
    RESOLVED_SIZE_MAX = 128 << 20
};

/* Begins the note on an optional line that this machine cannot count. */
#define OPTIONAL_PREFIX "optional, and skipped: "

/* As in perf: an event on one PMU, with the CPUs to open it on. */
struct evsel {
    struct pmu *pmu;
    struct encoding encoding;
    bool guests_are_chosen;    /* its own modifiers say whether it counts them */
    bool guests_are_lost;      /* it would count them, but for KVM's mediated PMU */
    bool time_stops_in_guests; /* under that PMU, it is not enabled while a guest runs */
    const struct alias *alias; /* that it came from, or NULL */
    enum counter_class counter_class;
    const cpu_map *cpus;
    size_t index; /* among all the evsels of the set */
};

typedef LIST(struct evsel) evsel_list;

/* The value that a '?' parameter was given. */
struct argument {
    const char *name;
    uint64_t value;
    bool is_implied; /* the line gave none, so the event has each that the machine has */
};

struct constant {
    int cpu;
    int64_t value;
};

struct event {
    struct origin origin;
    const char *name, *help;
    const char *short_name;    /* a second name, without the parameters' suffixes; or NULL */
    const char *text;          /* as its line has it, without the options */
    const char *perf_name;     /* how `perf stat -e` spells it, or NULL */
    const char *never_zero_in; /* the bundle which says that it cannot stay at 0, or NULL */
    enum target_kind target;
    section_set sections; /* whose targets it is counted for */
    bool optional;
    bool has_cpu_option;     /* its line chose its CPUs */
    unsigned explicit_group; /* shared by the consecutive events of one {a,b}; 0 for none */
    unsigned formula;        /* likewise, by those of one formula, which are of no use apart */
    double unit;             /* what one count is worth: 1, except for stock's RAPL names */
    evsel_list evsels;       /* several on a hybrid CPU, or for the sum of several boxes */
    LIST(struct argument) arguments;
    LIST(struct constant) constants; /* in place of evsels, for a value that is not counted */
};

typedef LIST(struct event *) event_list;
typedef LIST(const struct event *) const_event_list;

/* Events that should count at the same moments, as a formula's terms should, if they fit. */
struct weak_group {
    struct origin origin;
    const char *name; /* for messages */
    const_event_list events;
    bool unless_watchdog; /* they are not to be grouped while the NMI watchdog is on */
    bool is_inner;        /* a later one has these events too, and is the one to report */
};

/* Its evsels then share instances, and are added up. Core types have different CPUs instead. */
static inline bool event_sums_boxes(const struct event *event)
{
    return event->evsels.count > 1 && !pmu_has(event->evsels.at[0].pmu, PMU_CORE);
}

/* One term of an output: an evsel times a factor. */
struct operand {
    const struct event *event;
    const struct evsel *evsel; /* NULL for an event of constants */
    double factor;
};

typedef LIST(struct operand) operand_list;

/* An event's operands, one for each of its evsels, are adjacent. This is true of the first. */
static inline bool operand_begins_event(const operand_list *operands, const struct operand *operand)
{
    return operand == operands->at || operand->event != operand[-1].event;
}

struct derived_term {
    const struct output *output;
    double factor;
};

/* One of a derived section's alternatives. */
struct derived_sum {
    LIST(struct derived_term) terms;
    const char *refusal;
};

enum output_kind {
    OUTPUT_HWCOUNTER,
    OUTPUT_DERIVED,
    OUTPUT_BUNDLE,
    OUTPUT_CGROUP, /* this and the next two are an event or a bundle's output, for each row */
    OUTPUT_PROCESS,
    OUTPUT_TASK,
    OUTPUT_METRIC, /* a formula from [metrics] */
    OUTPUT_RATIO,  /* a formula from a bundle */
    OUTPUT_KINDS
};

/* Something that is exported under a name, or the reason why it is not. */
struct output {
    enum output_kind kind;
    enum target_kind target;
    section_set sections;         /* whose targets it is served for; see outputs_finish() */
    enum aggregation aggregation; /* if it has a source */
    struct origin origin;
    const char *name; /* "cycles", "derived.total", "bundle.ipc.cycles", "cgroup.cycles" */
    const char *help;
    const char *refusal;
    bool optional, has_cpu_option;
    bool is_second_name;  /* of an event that another output serves */
    bool is_for_formulas; /* an event that is counted only because formulas name it */
    enum unit unit;
    /* Operands with the same instance are added, but a hwcounter takes only one event's. */
    operand_list operands;
    LIST(struct derived_sum) sums;
    const struct bundle *bundle;
    const struct bundle_variant *variant;
    const struct instance_template *instances; /* NULL if they are CPUs or targets */
    const char *indom_key;                     /* shared by the templates that name one set */
    const struct formula *formula;             /* see formula.h; NULL if it is refused */
    /* An aggregate serves the counts of another output by core, socket or the like. */
    const struct output *source;
};

static inline bool output_is_formula(const struct output *output)
{
    return output->kind == OUTPUT_METRIC || output->kind == OUTPUT_RATIO;
}

static inline bool output_is_row_total(const struct output *output)
{
    return output->target != TARGET_SYSTEM && !output_is_formula(output);
}

/* The sections that say what is counted for such rows. */
static inline const cgroup_section_list *sections_for(const struct config *config,
                                                      enum target_kind target)
{
    if (target == TARGET_CGROUP)
        return &config->cgroups;
    return target == TARGET_PROCESS ? &config->processes.configured : &config->processes.on_demand;
}

/* A weighted sum is served as a double, and a plain count as a whole number. */
static inline bool output_is_weighted(const struct output *output)
{
    return output->bundle || output->kind == OUTPUT_DERIVED;
}

struct event_set {
    struct pool pool;
    event_list events;
    size_t evsel_count;
    unsigned explicit_group_count, formula_count;
    LIST(struct weak_group) weak_groups; /* if not all fit, the later ones are split */
    LIST(struct output *) outputs, aggregates;
    LIST(int) cpus;                       /* that are online, and that the agent may use */
    const struct static_section *section; /* the one in use, or NULL */
    const char *libpfm_pmus;              /* NULL if the config has no static section */
    struct problems problems;
};

/*
 * `old_names` is stock's -C. The set refers to the config and to the machine's PMUs, and is out
 * of date once either changes.
 */
struct event_set *events_resolve(const struct config *config, struct machine *machine,
                                 bool old_names);
void events_free(struct event_set *set);

/* For this stage's own files. */
struct event_set *events_new(void);
/* Whether it has taken more memory than RESOLVED_SIZE_MAX, so that nothing more is resolved. */
bool events_are_full(const struct event_set *set);
/* NULL if so many more events may be added, else "cause; cure". */
const char *events_check_room(struct event_set *set, size_t count);
/* Makes events part of the set, so that they are counted. Fails as events_check_room() does. */
const char *events_add(struct event_set *set, const event_list *events);
