/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * observe CONFIG [take=N] [cycle=CPU]
 *
 * Runs the agent's planner and reader without PCP, and prints the groups that they settle on and
 * each event's rate and duty cycle. take holds N general counters of each CPU with pinned events;
 * cycle takes a CPU offline and back first. It is for a guest.
 */
#include <err.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "collector/health.h"
#include "collector/private.h"
#include "collector/value.h"
#include "common/clock.h"
#include "monitor/kernel.h"

/* QEMU's POWER counters stop for good at 2^31, so a run has to end within 2.1 s. */
#define FETCH_INTERVAL (125 * MILLISECOND)

/* Both drivers put this code on any general counter, and on no other. */
enum {
    FILLER_EVENT = 0x4080,
    VALUES_MAX = 256
};

static void take_counters(long count)
{
    struct encoding filler = {
        .type = PERF_TYPE_RAW, .flags = ENCODING_PINNED, .config = {FILLER_EVENT}};

    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        for (long i = 0; i < count; i++) {
            int fd =
                kernel_open(&(struct open_request){&filler, cpu, NO_LEADER, &system_target, false});

            if (fd < 0 || kernel_enable(fd, true) < 0)
                errx(1, "cannot take a counter of cpu%d", cpu);
        }
    }
}

static void cycle_cpu(long cpu)
{
    char path[64];

    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%ld/online", cpu);
    for (int online = 0; online <= 1; online++) {
        FILE *file = fopen(path, "w");

        if (!file || fprintf(file, "%d", online) < 0 || fclose(file))
            err(1, "%s", path);
    }
}

static long option(char **arguments, const char *prefix)
{
    for (; *arguments; arguments++)
        if (strncmp(*arguments, prefix, strlen(prefix)) == 0)
            return strtol(*arguments + strlen(prefix), NULL, 10);
    return 0;
}

/* Does what the agent's loop does for a client, and returns the time of the last read. */
static uint64_t serve(struct collector *collector, int fetches)
{
    uint64_t read_at = 0;

    while (fetches-- > 0) {
        uint64_t due = clock_now() + FETCH_INTERVAL;

        while (clock_now() < due) {
            uint64_t next = collector_step(collector);

            clock_sleep_until(MIN(next, due));
        }
        read_at = clock_now();
        collector_want_all(collector);
        collector_read(collector);
        collector_fetched(collector);
    }
    return read_at;
}

/* How many of cpu0's hardware events the driver lets into one group. */
static unsigned accepted_together(const struct plan *plan, bool trial)
{
    int fds[GROUP_MAX];
    unsigned count = 0;

    list_each (group, &plan->groups) {
        if (group->event_cpu.cpu != 0 || !group_layout_counters(group->layout))
            continue;
        list_each (member, &group->layout->members) {
            fds[count] = kernel_open(&(struct open_request){
                &(*member)->key.encoding, 0, count ? fds[0] : NO_LEADER, &system_target, trial});
            count += fds[count] >= 0;
        }
    }
    for (unsigned i = count; i-- > 0;)
        kernel_close(fds[i]);
    return count;
}

static void print_plan(const struct collector *collector)
{
    struct pool pool = {0};
    struct problems problems = {.pool = &pool};
    const struct series_set *set = collector->series;

    collector_report(collector, &problems);
    list_each (problem, &problems.list)
        printf("%s %s\n", severity_name(problem->severity), problem->text);
    for (size_t i = 0; i < set->groups.count; i++)
        printf("group %s %u %s\n", set->group_enabled.values.at[i].instance->name,
               set->groups.at[i].size, set->groups.at[i].members);
    printf("accepted %u %u\n", accepted_together(collector->plan, true),
           accepted_together(collector->plan, false));
    pool_free(&pool);
}

struct totals {
    double count, enabled_ns, running_ns;
};

/* With no seconds, it only notes the totals. */
static void print_rates(const struct collector *collector, struct totals *totals, double seconds)
{
    const struct totals *end = totals + VALUES_MAX;

    list_each (series, &collector->series->outputs) {
        if ((*series)->computation)
            continue;
        list_each (value, &(*series)->values) {
            const struct totals now = {value_real(value),
                                       (double)value_amount(value, MEASURE_ENABLED).whole,
                                       (double)value_amount(value, MEASURE_RUNNING).whole};

            if (totals == end)
                errx(1, "too many values");
            if (seconds > 0 && value_has_count(value, false))
                printf("rate %s %s %s %.0f %.3f\n", (*series)->name, value->instance->name,
                       state_name(health_state(collector, *series)),
                       (now.count - totals->count) / seconds,
                       (now.running_ns - totals->running_ns) /
                           (now.enabled_ns - totals->enabled_ns));
            *totals++ = now;
        }
    }
}

int main(int argc, char **argv)
{
    struct collector *collector;
    static struct totals totals[VALUES_MAX];
    const char *bundles = "/bundles";

    if (argc < 2)
        errx(2, "usage: observe CONFIG [take=N] [cycle=CPU]");
    take_counters(option(argv, "take="));
    collector = collector_new(&(struct collector_options){
        .config_path = argv[1], .bundle_directories = {.at = &bundles, .count = 1}});
    collector_start(collector, COLLECTOR_COUNTING, clock_now() + 2 * SECOND);
    if (option(argv, "cycle="))
        cycle_cpu(option(argv, "cycle="));

    uint64_t began = serve(collector, 4);

    print_rates(collector, totals, 0);
    print_rates(collector, totals, (double)(serve(collector, 4) - began) / SECOND);
    print_plan(collector);
    collector_free(collector);
    return 0;
}
