/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/private.h"

#include <stdlib.h>
#include <sys/param.h>

#include "collector/builder.h"
#include "collector/cgroup_report.h"
#include "collector/cgroups.h"
#include "collector/lacks.h"
#include "collector/snapshot_carryover.h"
#include "common/clock.h"
#include "machine/guests.h"
#include "monitor/kernel.h"

/* pmcd drops an agent after 5 s. The longest step and the longest read together stay below that. */
#define PHASE_NS (500 * MILLISECOND)
#define SLICE_NS (50 * MILLISECOND)

#define SHORTEST_PLAN_GAP_NS (100 * MILLISECOND)
#define LONGEST_PLAN_GAP_NS (500 * MILLISECOND)
#define REPORT_GAP_NS SECOND
#define SLOWEST_REPAIR_NS (60 * SECOND)

static int fits(void *state, const member_list *members, int cpu)
{
    struct collector *collector = state;

    return collector->dry_run ? 0 : probe_fits(&collector->probe, members, cpu);
}

static unsigned counter_limit(void *collector, const struct pmu *pmu, int cpu)
{
    return starvation_counter_limit(&((struct collector *)collector)->starvation, pmu, cpu);
}

static void rebuild_series(struct collector *collector)
{
    struct series_set *fresh = series_build(collector);

    carryover_apply(&collector->carryover, collector->series, fresh);
    row_carryover_apply(&collector->row_carryover, fresh);
    snapshots_move(&collector->snapshots, collector->series, fresh);
    rows_each (struct row, row, &collector->monitor.cgroups.rows)
        row->earlier_sections = row->sections;
    series_free(collector->series);
    collector->series = fresh;
    collector->lacks = lacks_describe(collector, &fresh->pool);
    monitor_free_retired(&collector->monitor);
    collector->monitor_revision = collector->monitor.revision;
    collector->report_id = cgroups_report_id(collector);
    collector->saved_totals.size_when_written = 0;
    collector->revision++;
}

static struct plan *make_plan(struct collector *collector)
{
    bool uses_bpf = cgroups_prepare(collector);
    struct pool scratch = {0};
    const target_list cgroups = uses_bpf ? (target_list){0} : cgroups_targets(collector, &scratch);
    struct plan *plan;

    collector->descriptor_limit = kernel_descriptor_limit();
    collector->descriptors_reserved = DESCRIPTORS_RESERVED + (uses_bpf ? BPF_DESCRIPTORS : 0);
    collector->monitor.max_descriptors =
        collector->descriptor_limit -
        MIN(collector->descriptor_limit, collector->descriptors_reserved);
    collector->probe.deadline = clock_now() + PHASE_NS;
    collector->probe.had_transient_error = false;
    collector->probe.ran_out_of_time = false;
    plan = plan_make(&(struct plan_request){.events = collector->events,
                                            .cgroups = &cgroups,
                                            .sections = &collector->config->cgroups,
                                            .uses_bpf = uses_bpf,
                                            .max_descriptors = collector->monitor.max_descriptors,
                                            .watchdog_cpus = kernel_watchdog_cpus(&scratch),
                                            .fit_test = {fits, counter_limit, collector}});
    pool_free(&scratch);
    probe_close(&collector->probe);
    return plan;
}

/*
 * A value goes on from its last read. If it then has other counters or factors, what was counted
 * since that read would be lost, or would be a jump.
 */
static void read_everything(struct collector *collector)
{
    monitor_want_all(&collector->monitor);
    monitor_read(&collector->monitor, clock_now() + PHASE_NS);
}

static uint64_t plan_gap(uint64_t wanted_ns)
{
    return MIN(MAX(wanted_ns, SHORTEST_PLAN_GAP_NS), LONGEST_PLAN_GAP_NS);
}

/* Whether a value may have other counters under the new plan, though its events are the same. */
static bool moves_values(const struct plan *old, const struct plan *fresh)
{
    return old->copies_id != fresh->copies_id || old->uses_bpf != fresh->uses_bpf;
}

/* The old events and plan are freed last, as the old series still point into them. */
static void replan(struct collector *collector, bool resolve, bool retry, uint64_t work_ns)
{
    struct event_set *old_events = resolve ? collector->events : NULL;
    struct plan *old_plan = collector->plan;
    uint64_t began = clock_now(), now;

    process_section_demand(&collector->config->processes, collector->demand != DEMAND_NONE);
    if (resolve) {
        collector->demand_changed = false;
        collector->events =
            events_resolve(collector->config, &collector->machine, collector->options.old_names);
    }
    collector->plan = make_plan(collector);
    if (old_plan && moves_values(old_plan, collector->plan)) {
        read_everything(collector);
        /* A later estimate of missed time would go to another value than the one that missed it. */
        list_each (counter, &collector->monitor.counters)
            counter_settle(*counter);
    }
    starvation_apply_plan(&collector->starvation, collector->plan);
    monitor_apply(&collector->monitor, collector->plan, retry, clock_now() + PHASE_NS);
    dead_events_mark(collector);
    monitor_work(&collector->monitor, clock_now() + work_ns);
    rebuild_series(collector);
    plan_free(old_plan);
    events_free(old_events);
    /* The probe keeps the kernel's answers, so the next plan gets further than this one did. */
    collector->limits_changed = collector->probe.ran_out_of_time;
    now = clock_now();
    collector->next_plan_at = now + plan_gap(2 * (now - began));
    /* BPF has failed, so the kernel's events take over. */
    if (collector->plan->uses_bpf && collector->monitor.attribution.error)
        replan(collector, false, false, work_ns);
}

struct collector *collector_new(const struct collector_options *options)
{
    struct collector *collector = memory_checked(calloc(1, sizeof(*collector)));

    collector->options = *options;
    collector->saved_totals.path = options->totals_path;
    monitor_init(&collector->monitor);
    machine_init(&collector->machine);
    collector->config = config_load(options->config_path, &options->bundle_directories);
    collector->events = events_resolve(collector->config, &collector->machine, options->old_names);
    return collector;
}

void collector_read_as_root(struct collector *collector)
{
    tracefs_cache_ids(&collector->machine.tracefs);
    mux_intervals_open(&collector->mux_intervals, &collector->machine);
    mux_intervals_set(&collector->mux_intervals, collector->config->rotation_ms);
}

static bool series_are_stale(const struct collector *collector)
{
    return collector->monitor_revision != collector->monitor.revision &&
           !collector_has_changes(collector);
}

static uint64_t changes_due(const struct collector *collector)
{
    return collector_has_changes(collector) ? collector->next_plan_at : NEVER;
}

/* Cgroups that hover at a limit must not keep the agent building catalogs. */
static uint64_t report_due(const struct collector *collector)
{
    return collector->report_id == cgroups_report_id(collector) ? NEVER : collector->next_report_at;
}

static uint64_t unfinished_work_due(const struct collector *collector)
{
    if (monitor_is_busy(&collector->monitor) || collector->monitor.needs_starvation_check ||
        series_are_stale(collector) || window_due(collector) == 0 ||
        collector->monitor.source->due(&collector->monitor) == 0)
        return 0;
    return MIN(changes_due(collector), collector->starvation.check_at ?: NEVER);
}

void collector_start(struct collector *collector, enum collector_mode mode, uint64_t deadline)
{
    uint64_t next, now = clock_now();
    bool resolve;

    collector->dry_run = mode == COLLECTOR_DRY_RUN;
    collector->monitor.is_dry_run = collector->dry_run;
    monitor_pause(&collector->monitor, mode == COLLECTOR_PAUSED);
    collector->saved_at = now;
    resolve = lacks_probe(collector);
    replan(collector, resolve, false, deadline - MIN(deadline, now + PHASE_NS));
    while (clock_now() < deadline) {
        next = collector_step(collector);
        if (unfinished_work_due(collector) >= deadline)
            break;
        clock_sleep_until(next);
    }
}

void collector_free(struct collector *collector)
{
    starvation_free(&collector->starvation);
    row_carryover_free(&collector->row_carryover);
    monitor_free(&collector->monitor);
    probe_free(&collector->probe);
    pool_free(&collector->evidence.pool);
    carryover_free(&collector->carryover);
    snapshots_free(&collector->snapshots);
    series_free(collector->series);
    plan_free(collector->plan);
    events_free(collector->events);
    config_free(collector->unreadable);
    config_free(collector->config);
    mux_intervals_close(&collector->mux_intervals);
    machine_free(&collector->machine);
    free(collector);
}

int collector_reload(struct collector *collector)
{
    struct config *old = collector->config;
    struct config *fresh =
        config_load(collector->options.config_path, &collector->options.bundle_directories);

    config_free(collector->unreadable);
    collector->unreadable = fresh->error ? fresh : NULL;
    collector->reloads++;
    collector->revision++;
    if (fresh->error)
        return fresh->error;
    read_everything(collector);
    collector->config = fresh;
    machine_reload(&collector->machine);
    mux_intervals_set(&collector->mux_intervals, fresh->rotation_ms);
    collector->machine_changed = false;
    probe_free(&collector->probe);
    collector->monitor.attribution.error = 0;
    collector->monitor.attribution.has_overflowed = false;
    lacks_probe(collector);
    replan(collector, true, true, PHASE_NS);
    config_free(old);
    return 0;
}

/* No formula's interval may span a pause or hotplug. */
static void break_intervals(struct collector *collector)
{
    collector->snapshots.epoch++;
    window_break(collector);
}

void collector_cpu_changed(struct collector *collector, int cpu)
{
    monitor_cpu_changed(&collector->monitor, cpu);
    probe_forget_refusals(&collector->probe, cpu);
    break_intervals(collector);
    collector->cpus_changed = true;
    collector->machine_changed = true;
}

void collector_kvm_changed(struct collector *collector)
{
    if (kvm_has_mediated_pmu(&collector->machine) == collector->machine.has_mediated_pmu)
        return;
    /* The retry groups are copies of the old events, and the kernel's refusals are out of date. */
    starvation_free(&collector->starvation);
    collector->starvation = (struct starvation){0};
    probe_free(&collector->probe);
    break_intervals(collector);
    collector->cpus_changed = true;
    collector->machine_changed = true;
    /* A guest may be about to start. */
    collector->next_plan_at = 0;
}

void collector_cgroups_changed(struct collector *collector)
{
    collector->cgroups_changed = true;
}

void collector_cgroup_access_changed(struct collector *collector)
{
    collector->cgroups_changed = true;
    collector->access_changed |= !collector->plan->uses_bpf;
}

int collector_poll_fd(const struct collector *collector)
{
    const struct monitor *monitor = &collector->monitor;

    return monitor->source->poll_fd ? monitor->source->poll_fd(monitor) : -1;
}

void collector_poll(struct collector *collector)
{
    collector->row_updates++;
    monitor_poll_rows(&collector->monitor);
}

void collector_pause(struct collector *collector, bool paused)
{
    starvation_close_retries(&collector->starvation);
    monitor_pause(&collector->monitor, paused);
    break_intervals(collector);
}

uint64_t collector_updates(const struct collector *collector)
{
    return collector->monitor.batch_serial + collector->row_updates + collector->revision +
           collector->snapshots.epoch;
}

static bool needs_repair(const struct collector *collector)
{
    return collector->monitor.needs_repair || collector->probe.had_transient_error ||
           machine_needs_refresh(&collector->machine);
}

void collector_fetched(struct collector *collector)
{
    /* Only now, so that however seldom it fetches, some client sees a finished row's values. */
    monitor_expire_rows(&collector->monitor, collector->rows_read);
    window_fetched(collector);
    starvation_retry(&collector->starvation, &collector->monitor);
    if (!needs_repair(collector)) {
        collector->repair_delay = 0;
        collector->repair_at = 0;
    } else if (clock_now() >= collector->repair_at) {
        collector->repair_delay =
            MIN(MAX(2 * collector->repair_delay, SHORTEST_PLAN_GAP_NS), SLOWEST_REPAIR_NS);
        collector->repair_at = clock_now() + collector->repair_delay;
        collector->machine_changed = true;
        collector->cgroups_changed = true;
        monitor_spread_losses(&collector->monitor);
    }
}

static void apply_changes(struct collector *collector)
{
    bool resolve = collector->machine_changed || collector->demand_changed;
    bool retry = collector->cpus_changed || collector->access_changed;
    bool targets_changed;

    if (collector->cpus_changed || collector->demand_changed)
        read_everything(collector);
    collector->machine_changed = false;
    collector->cpus_changed = false;
    collector->access_changed = false;
    if (resolve)
        machine_refresh(&collector->machine);
    targets_changed = collector->cgroups_changed && cgroups_scan(collector);
    if (targets_changed || resolve || retry || collector->limits_changed ||
        collector->monitor.needs_plan)
        replan(collector, resolve, retry, PHASE_NS);
    else
        collector->next_plan_at = clock_now() + SHORTEST_PLAN_GAP_NS;
}

void collector_demand(struct collector *collector, enum demand demand)
{
    bool is_more = demand > collector->demand;

    collector->demand_changed |= demand != collector->demand;
    collector->demand = demand;
    if (is_more)
        apply_changes(collector);
}

uint64_t collector_due(const struct collector *collector)
{
    const struct monitor *monitor = &collector->monitor;
    const uint64_t dues[] = {unfinished_work_due(collector), monitor->periodic_read_at,
                             monitor->source->due(monitor),  window_due(collector),
                             cgroups_save_due(collector),    report_due(collector)};
    uint64_t due = kernel_has_unfinished_close() ? 0 : NEVER;

    for (size_t i = 0; i < COUNT_OF(dues); i++)
        due = MIN(due, dues[i]);
    return due;
}

bool collector_step_may_be_slow(const struct collector *collector)
{
    return (collector->machine_changed || collector->demand_changed) &&
           clock_now() >= changes_due(collector);
}

uint64_t collector_step(struct collector *collector)
{
    struct monitor *monitor = &collector->monitor;

    if (clock_now() >= monitor->periodic_read_at)
        monitor_read_periodic(monitor, clock_now() + PHASE_NS);
    if (starvation_check(&collector->starvation, monitor, collector->plan)) {
        collector->limits_changed = true;
        collector->regroups++;
    }
    if (clock_now() >= changes_due(collector))
        apply_changes(collector);
    else if (monitor_is_busy(monitor))
        monitor_work(monitor, clock_now() + SLICE_NS);
    else if (kernel_has_unfinished_close())
        kernel_finish_close();
    if (!monitor_is_busy(monitor) && series_are_stale(collector))
        rebuild_series(collector);
    if (clock_now() >= monitor->source->due(monitor)) {
        collector->row_updates++;
        monitor->source->work(monitor);
    }
    if (clock_now() >= window_due(collector))
        window_renew(collector);
    if (clock_now() >= cgroups_save_due(collector))
        cgroups_save(collector);
    if (clock_now() >= report_due(collector)) {
        collector->report_id = cgroups_report_id(collector);
        collector->next_report_at = clock_now() + REPORT_GAP_NS;
        collector->revision++;
    }
    return collector_due(collector);
}
