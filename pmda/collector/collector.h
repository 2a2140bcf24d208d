/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs the stages in order: config, events, plan, monitor, series. Start-up, reload, hotplug,
 * regrouping and the dry run all take this one path. It knows nothing of PCP, and never waits.
 *
 * Later stages use this header, series.h, value.h, row_sum.h, interval.h, health.h and inspect.h.
 * They see nothing of the plan or the monitor but its rows.
 */
#pragma once

#include "collector/series.h"
#include "machine/cgroup_names.h"
#include "machine/cgroups.h"

struct collector;

struct collector_options {
    const char *config_path;
    text_list bundle_directories;
    bool old_names;
    const char *totals_path;        /* where the cgroups' totals are saved, or NULL */
    cgroups_watcher *watch_cgroups; /* may be NULL; a NULL directory ends a scan */
    void *watch_state;
    container_lookup *container_names; /* may be NULL */
};

enum collector_mode {
    COLLECTOR_COUNTING,
    COLLECTOR_PAUSED,
    COLLECTOR_DRY_RUN /* opens nothing, and assumes that the kernel would accept everything */
};

/* What clients have asked for, beside what the config says. The numbers are exported. */
enum demand {
    DEMAND_NONE,
    DEMAND_PROCESSES,
    DEMAND_THREADS /* and their processes */
};

/* Life cycle */

/* Reads the config and the machine, and opens nothing. */
struct collector *collector_new(const struct collector_options *options);
/* Reads what only root can read and a reload may need. Call it before dropping privilege. */
void collector_read_as_root(struct collector *collector);
/* Whether it has a use for the privilege to load BPF programs, or may have after a reload. */
bool collector_may_use_bpf(const struct collector *collector);
/* NULL unless BPF is known not to work. */
const char *collector_why_no_bpf(const struct collector *collector);
bool collector_has_events_for(const struct collector *collector, enum target_kind kind);
/* Whether this process has the privilege to open events. */
bool collector_may_count(const struct collector *collector);
/* Opens the groups, and waits until the deadline at most for each to have been seen running. */
void collector_start(struct collector *collector, enum collector_mode mode, uint64_t deadline);
/* Saves the cgroups' totals for the next start. */
void collector_save(struct collector *collector);
void collector_free(struct collector *collector);

/* Changes. But for a reload, they take effect through collector_step(). */

/* Returns a negative errno, and goes on as before, if the config file cannot be read. */
int collector_reload(struct collector *collector);
/* `cpu` went offline or came online; NO_CPU if it is not known which. */
void collector_cpu_changed(struct collector *collector, int cpu);
/* KVM may have been loaded, with or without its mediated PMU. */
void collector_kvm_changed(struct collector *collector);
/* These three are for the events method. */
void collector_cgroups_changed(struct collector *collector);
void collector_cgroup_removed(struct collector *collector, const char *directory);
/* A cgroup's mode or owner has changed, so what was refused may now be allowed. */
void collector_cgroup_access_changed(struct collector *collector);
/* -1, or readable when collector_poll() should not wait. It can change with the revision. */
int collector_poll_fd(const struct collector *collector);
/* Adds the rows that the kernel has told of. Call it before each request, too. */
void collector_poll(struct collector *collector);
/* A higher demand takes effect at once, and a lower one through collector_step(). */
void collector_demand(struct collector *collector, enum demand demand);
void collector_pause(struct collector *collector, bool paused);
/* When there is next something to do: 0 for at once, or NEVER. */
uint64_t collector_due(const struct collector *collector);
/* Whether the next step resolves the events again, which may load a BPF program. */
bool collector_step_may_be_slow(const struct collector *collector);
/* Does a slice of what is due, and returns collector_due(). */
uint64_t collector_step(struct collector *collector);

/* A fetch: say what is wanted, read, take the values with value.h, and say when it is over. */

void collector_want_value(struct collector *collector, const struct instance_value *value);
/* A series' whole list. False, with nothing done, if groups have opened or closed since. */
bool collector_want_reads(struct collector *collector, struct read_list *reads);
void collector_want_series(struct collector *collector, const struct series *series);
/* For health.h, which needs the groups even where the values do not. */
void collector_want_health(struct collector *collector, const struct series *series);
/* Returns whether rows have groups of their own, which must then be wanted too. */
bool collector_want_rows(struct collector *collector, enum target_kind kind);
void collector_want_all_rows(struct collector *collector, enum target_kind kind);
void collector_want_all(struct collector *collector);
/* Reads each group that is wanted once. */
void collector_read(struct collector *collector);
/* A number that changes whenever any value, or any row, may have. */
uint64_t collector_updates(const struct collector *collector);
/* Looks up the cgroups' aliases. Call it after collector_read(). */
void collector_find_names(struct collector *collector);
/* Starts what is only worth doing while somebody fetches: repairs, retry groups, baselines. */
void collector_fetched(struct collector *collector);

/* What is being served. Whatever these return is out of date once the revision changes. */

unsigned collector_revision(const struct collector *collector);
const struct machine *collector_machine(const struct collector *collector);
const struct event_set *collector_events(const struct collector *collector);
struct series_set *collector_series(const struct collector *collector);
/* Rows change without a new revision. */
const struct rows *collector_rows(const struct collector *collector, enum target_kind kind);
/* [agent] cpus, or NULL if it leaves out no CPU that is online. */
const struct idset *collector_allowed_cpus(const struct collector *collector);

struct collector_status {
    const char *config_path;
    enum collector_mode mode;
    bool switching;           /* some groups are still to be stopped or started */
    bool cgroup_scan_pending; /* collector_cgroups_changed() has not been acted on yet */
    bool reload_failed;
    size_t groups_planned;
    size_t descriptors_planned, descriptors_open, descriptors_needed, descriptor_limit;
    size_t cgroup_sections, cgroups_counted, cgroups_finished, cgroups_omitted;
    size_t processes_served;
    uint64_t process_overflows;
    uint64_t cgroups_dropped, cgroup_overflows, skipped_switches, attribution_ns;
    uint64_t reads, read_errors, read_time_ns;
    uint64_t reloads, regroups;
    size_t snapshot_bytes;
};

/* Only after collector_start(). */
struct collector_status collector_status(const struct collector *collector);
/* "bpf", "events" or "none", and why. */
const char *collector_cgroup_method(const struct collector *collector);
const char *collector_cgroup_method_reason(const struct collector *collector);
/* The events that [agent] max_overhead keeps from being attributed, with spaces between. */
const char *collector_shed_events(const struct collector *collector, struct pool *pool);
/* Stock's perfevent.active: how many pairs of event and CPU are counting. */
size_t collector_active(const struct collector *collector);
/* How collector_lacks() begins its line for a machine on which no CPU has counters. */
#define NO_CORE_PMU "no hardware PMU"

/* What this machine cannot count, with a line of "cause; cure" for each; or nothing. */
const char *collector_lacks(const struct collector *collector);

/* Adds every stage's problems. */
void collector_report(const struct collector *collector, struct problems *problems);
