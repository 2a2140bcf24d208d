/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A kernel for described machines, linked in place of monitor/kernel.c. It checks groups as x86
 * does, rotates them as the perf core does, and counts at known rates. The lab tests the real
 * thing.
 */
#pragma once

#include "monitor/bpf_layout.h"
#include "monitor/kernel.h"

enum {
    SIMULATED_CPUS = 8192
};

struct simulated {
    unsigned counters;   /* general ones, on each PMU and CPU */
    uint64_t free_types; /* a bit for each PMU type that has no counters to run out of */
    bool topdown;        /* type 4 has Intel's fixed counters and pseudo events */
    bool watchdog;       /* the NMI watchdog counts cycles on type 4 */
    bool has_bpf;
    size_t descriptor_limit;
    uint64_t speed; /* multiplies every rate */
    /* Optional: the counters that an event may use, and the errno with which to refuse an open. */
    uint64_t (*mask)(const struct encoding *encoding);
    int (*refuse)(const struct open_request *request, size_t group_size);
    /* Optional: as on hv_24x7, such an event cannot be opened, and fails its group's read. */
    bool (*is_gone)(const struct encoding *encoding);
    /* Optional: such an event opens, and counts nothing on that CPU. */
    bool (*stands_still)(const struct encoding *encoding, int cpu);
    /* Optional: what a group read gives in place of the true count since the open. */
    uint64_t (*distort)(const struct encoding *encoding, uint64_t count);

    /* Under a mediated PMU: the share of the time that events with EXCLUDE_GUEST do not see. */
    unsigned guest_percent;
    uint64_t in_guest_ns; /* how long the guest has been running, which a read adds to enabled */

    int read_error;            /* every group read fails with this errno */
    bool reads_backwards;      /* every count is read as if the hypervisor had returned 0 */
    uint64_t open_ns, read_ns; /* how long each call takes */

    uint64_t opens, reads, switches;
    size_t open_now, enabled_now;
    uint64_t calls_on[SIMULATED_CPUS];
};

extern struct simulated simulated;

/* 4 counters, only software is free, and nothing fails. Nothing may be open. */
void simulated_reset(void);
/* Counts per millisecond of running. */
uint64_t simulated_rate(const struct encoding *encoding, int cpu);
/* Applies a change of `stands_still` or `speed` to the events that are open. */
void simulated_change_rates(void);
/* As pinned users would, from the lowest counter up. */
void simulated_pin(int cpu, unsigned counters);
/* No cgroup runs on an idle CPU. Otherwise every cgroup does. */
void simulated_set_idle(int cpu, bool idle);
/* Going offline breaks the CPU's groups up, for good. */
void simulated_set_online(int cpu, bool online);
bool simulated_is_online(int cpu);
size_t simulated_count_open(bool (*matches)(const struct encoding *encoding));
/* What BPF would read of any member of a group. */
struct event_reading simulated_reading(int fd);
/* Whether each event can have a counter of its own among those in its mask. */
bool masks_fit(const uint64_t *masks, size_t count);

struct simulated_cgroup {
    uint64_t id;
    const struct simulated_cgroup *parent;
    const char *name;
};

/* For BPF: from now on these share the CPU. They must last as long. */
void simulated_run(int cpu, const struct simulated_cgroup *const *cgroups, size_t count);
/* These two are seen only by BPF, and not by a scan. */
void simulated_mkdir(const struct simulated_cgroup *cgroup);
void simulated_rmdir(const struct simulated_cgroup *cgroup);
void simulated_stop_cgroups(void);
void simulated_reset_bpf(void);
