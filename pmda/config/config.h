/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perfevent.conf, parsed, with the bundles that it names. It knows nothing of the machine. */
#pragma once

#include "config/process_section.h"

enum cgroup_method {
    METHOD_AUTO,
    METHOD_BPF,
    METHOD_EVENTS /* the kernel's own, with events for each cgroup */
};

enum {
    DEFAULT_WINDOW_S = 60
};

/* The values of [agent] per. */
enum aggregation {
    PER_CORE,
    PER_DIE,
    PER_SOCKET,
    PER_NODE,
    PER_L3,
    PER_CORE_TYPE,
    AGGREGATIONS
};

#define DEFAULT_MAX_OVERHEAD 0.005

enum guests_setting {
    GUESTS_UNSET, /* they are counted, but a static section's events keep libpfm's meaning */
    GUESTS_NO,
    GUESTS_YES
};

/* Sections with the same header are one section. */
struct static_section {
    struct origin origin;
    const char *header;
    text_list pmus;
    entry_list entries;
};

struct derived_section {
    struct origin origin;
    const char *name;
    LIST(entry_list) alternatives;
};

struct config {
    struct pool pool;
    const char *path;
    int error; /* negative errno if the file could not be read at all */
    LIST(struct static_section *) sections;
    entry_list dynamic;
    LIST(struct derived_section *) derived;
    struct metrics_section metrics;
    bundle_use_list bundles;
    text_list bundle_names; /* all that could be used */
    struct idset cpus;      /* empty: all */
    const char *tables;     /* the directory of the vendors' event tables, or NULL */
    const char *cpuid;      /* that chooses among them in place of the CPU's own, or NULL */
    enum guests_setting guests;
    uint64_t window_s;    /* the interval of a client that has no earlier fetch */
    unsigned rotation_ms; /* 0 leaves the kernel's alone */
    struct origin rotation_origin;
    bool per[AGGREGATIONS];
    struct origin per_origin;
    cgroup_section_list cgroups;
    cgroup_section_list cgroups_without_bpf; /* the same, as the events method is to count them */
    struct process_section processes;
    enum cgroup_method cgroup_method;
    double max_overhead; /* the share of the machine that the BPF program may take */
    struct problems problems;
};

/* Bundles are looked for in bundles/ beside the file, then in the given directories. */
struct config *config_load(const char *path, const text_list *bundle_directories);
void config_free(struct config *config);

/* As [agent] per and the metrics' names spell it. */
const char *aggregation_name(enum aggregation aggregation);
