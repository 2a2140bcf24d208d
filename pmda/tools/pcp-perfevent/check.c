/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `check`: the dry run. */
#include <inttypes.h>

#include "collector/health.h"
#include "common/text.h"
#include "metrics/catalog.h"
#include "tools/pcp-perfevent/local_run.h"

enum {
    INSTANCES_SHOWN = 8
};

static const char *instances_of(struct pool *pool, const struct series *series)
{
    text_list names = {0};
    cpu_map cpus = {0};

    if (!series->indom_key)
        return "machine";
    list_each (value, &series->values) {
        list_add(pool, &names, value->instance->name);
        list_add(pool, &cpus, {value->instance->cpu, value->instance->cpu});
    }
    if (!names.count)
        return "no instances now";
    if (series->by_cpu)
        return pool_printf(pool, "cpu%s", cpu_map_format(pool, &cpus));
    return text_sanitize(text_join(pool, &names, ", ", INSTANCES_SHOWN));
}

static void print_metrics(struct pool *pool, const struct catalog *catalog)
{
    printf("\nMetrics:\n");
    list_each (metric, &catalog->metrics)
        if (!(*metric)->builtin && (*metric)->feed != FEED_DUTY)
            printf("  %-60s %s\n", (*metric)->name, instances_of(pool, (*metric)->series));
}

static void print_encodings(struct pool *pool, const struct event_set *events)
{
    static const char *const flags[] = {"exclude_user", "exclude_kernel", "exclude_hv",
                                        "exclude_idle", "exclude_host",   "exclude_guest",
                                        "pinned",       "exclusive"};

    printf("\nEncodings:\n");
    list_each (event, &events->events) {
        list_each (evsel, &(*event)->evsels) {
            const struct encoding *encoding = &evsel->encoding;

            printf("  %s line=%d pmu=%s cpus=%s class=%s type=%" PRIu32 " config=0x%" PRIx64,
                   (*event)->name, (*event)->origin.line, evsel->pmu->name,
                   cpu_map_format(pool, evsel->cpus), counter_class_name(evsel->counter_class),
                   encoding->type, encoding->config[0]);
            for (int word = 1; word < CONFIG_WORDS; word++)
                printf(" config%d=0x%" PRIx64, word, encoding->config[word]);
            for (size_t bit = 0; bit < COUNT_OF(flags); bit++)
                printf(" %s=%d", flags[bit], encoding->flags >> bit & 1);
            printf(" precise_ip=%d\n", encoding->precision);
        }
    }
}

/* The planned groups that have one lineup and one share of the time. */
struct kind {
    const struct planned_group *first;
    cpu_map cpus;
};

static void print_kind(struct pool *pool, const struct collector *collector,
                       const struct kind *kind)
{
    const struct planned_group *planned = kind->first;
    text_list names = {0}, uses = {0};
    unsigned counts[COUNTER_CLASSES] = {0};

    list_each (member, &planned->layout->members) {
        if (monitor_counter(&collector->monitor, *member, planned->event_cpu.instance_cpu,
                            planned->cgroup)
                ->error)
            continue;
        list_add(pool, &names, (*member)->name);
        counts[(*member)->counter_class]++;
    }
    for (int counter_class = 0; counter_class < COUNTER_CLASSES; counter_class++)
        if (counts[counter_class])
            list_add(pool, &uses,
                     pool_printf(pool, "%u %s", counts[counter_class],
                                 counter_class == COUNTER_NONE
                                     ? "without a counter"
                                     : counter_class_name((enum counter_class)counter_class)));
    if (names.count)
        printf("  %s on cpu%s%s: %s; %s\n    %s\n", planned->layout->members.at[0]->pmu->name,
               cpu_map_format(pool, &kind->cpus),
               planned->cgroup
                   ? pool_printf(pool, ", for each of %zu cgroups", collector->plan->cgroup_count)
                   : "",
               text_join(pool, &uses, ", ", SIZE_MAX),
               collector->options.dry_run && group_layout_counters(planned->layout)
                   ? "may not fit in one group"
                   : pool_printf(pool, "expected duty cycle %u%%", 100 / planned->rotation_length),
               text_join(pool, &names, " ", SIZE_MAX));
}

static void print_groups(struct pool *pool, const struct collector *collector)
{
    LIST(struct kind *) kinds = {0};
    struct table by_key = {0};

    list_each (planned, &collector->plan->groups) {
        const char *key;
        struct kind *kind;

        if (planned->cgroup && planned->cgroup != collector->cgroups.list.at)
            break;
        key = pool_printf(pool, "%p %u", (const void *)planned->layout, planned->rotation_length);
        if (!(kind = table_get_text(&by_key, key))) {
            kind = pool_new(pool, struct kind);
            kind->first = planned;
            table_put_text(pool, &by_key, key, kind);
            list_add(pool, &kinds, kind);
        }
        list_add(pool, &kind->cpus, planned->event_cpu);
    }
    printf("\nGroups:\n");
    list_each (kind, &kinds)
        print_kind(pool, collector, *kind);
}

/* What only shows once the groups have been running. */
static void report_health(struct collector *collector, struct problems *problems)
{
    monitor_want_all(&collector->monitor);
    collector_read(collector);
    list_each (series, &collector->series->outputs) {
        struct health health = health_of(*series, &collector->monitor);
        char reason[PROBLEM_TEXT_MAX];

        if (health.state != STATE_STARVED && health.state != STATE_FAILING)
            continue;
        health_explain(*series, health, reason, sizeof(reason));
        problem_add(problems, SEVERITY_WARNING, (*series)->output->origin, "%s: %s",
                    (*series)->name, reason);
    }
}

static void print_problems(const struct problems *problems)
{
    printf("\n");
    list_each (problem, &problems->list)
        printf("%s: %s\n", severity_name(problem->severity), problem->text);
    if (problems_unlisted(problems))
        printf("and %zu more\n", problems_unlisted(problems));
    printf("%u errors, %u warnings\n", problems->count[SEVERITY_ERROR],
           problems->count[SEVERITY_WARNING]);
}

int command_check(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    struct ids ids = {0};
    struct collector collector;
    bool privileged = local_run_start(invocation, &collector), failed;
    struct catalog *catalog = catalog_build(&collector, &ids, PERFEVENT_DOMAIN);
    const struct static_section *section = collector.events->section;

    report_health(&collector, &catalog->problems);
    printf("Config: %s%s\n", collector.config->path,
           section ? text_sanitize(pool_printf(pool, ", section [%s]", section->header)) : "");
    print_metrics(pool, catalog);
    if (invocation->verbose)
        print_encodings(pool, collector.events);
    print_groups(pool, &collector);
    printf("\nDescriptors: %zu for events, %zu needed in all; the limit here is %zu\n",
           collector.plan->descriptors, collector_descriptors_needed(&collector),
           collector.descriptor_limit);
    if (collector.options.dry_run)
        printf("Not verified%s: that the kernel has these events, and how many fit in a group.\n",
               privileged ? "" : " without the privilege to count (run this as root)");
    else if (collector.monitor.paused)
        printf("Not verified while perfalloc holds the counters: that the groups get to run.\n");
    print_problems(&catalog->problems);
    failed = catalog->problems.count[SEVERITY_ERROR] > 0;
    catalog_free(catalog);
    ids_free(&ids);
    collector_free(&collector);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
