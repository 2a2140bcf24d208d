/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What must hold of the agent's work, whatever it was given. */
#include <ctype.h>

#include "common/text.h"
#include "fuzz/dry_run.h"

void broken(const char *invariant, const char *subject)
{
    fprintf(stderr, "%s does not hold of: %s\n", invariant, subject);
    abort();
}

void require_cause_and_cure(const char *text)
{
    const char *separator = strstr(text, "; ");

    REQUIRE(separator && separator[2], text);
}

void require_printable(const char *text)
{
    for (const char *c = text; *c; c += text_character_size(c))
        REQUIRE(text_character_size(c) && !iscntrl((unsigned char)*c), text);
}

void require_wellformed(const struct problems *problems)
{
    REQUIRE(problems->list.count <= PROBLEMS_MAX, "the problems");
    list_each (problem, &problems->list) {
        char line[32] = ": ";

        if (problem->line)
            snprintf(line, sizeof(line), ":%d: ", problem->line);
        /* The file's path comes first, and may have colons of its own. */
        REQUIRE(*problem->text && strstr(problem->text + 1, line), problem->text);
        require_cause_and_cure(problem->text);
        require_printable(problem->text);
    }
}

void require_sound_program(const struct program *program, const char *name)
{
    REQUIRE(program->result < program->steps.count, name);
    list_each (step, &program->steps) {
        REQUIRE(step->op != EXPR_NAME || step->arguments[0] < program->inputs.count, name);
        for (unsigned n = 0; n < step_argument_count(step); n++)
            REQUIRE(program->steps.at + step->arguments[n] < step, name);
    }
}

static void require_sound_plan(const struct collector *collector)
{
    const struct idset *allowed = &collector->config->cpus;
    size_t descriptors = 0;

    list_each (group, &collector->plan->groups) {
        const member_list *members = &group->layout->members;
        uint64_t cpu = (uint64_t)group->event_cpu.cpu;
        const char *leader;

        REQUIRE(members->count > 0, "a group");
        leader = members->at[0]->name;
        REQUIRE(idset_has(&collector->machine.topology.online, cpu), leader);
        REQUIRE(!allowed->ranges.count || idset_has(allowed, cpu), leader);
        REQUIRE(members->count <= members->at[0]->pmu->group_max, leader);
        list_each (member, members)
            REQUIRE((*member)->counter_class != COUNTER_PSEUDO || member > members->at,
                    (*member)->name);
        descriptors += members->count;
    }
    REQUIRE(descriptors == collector->plan->descriptors, "the plan");
}

static void require_sound_indom(struct pool *pool, const struct metric *metric)
{
    struct table ids = {0}, names = {0};

    list_each (each, &metric->indom->instances) {
        const struct instance *instance = *each;

        REQUIRE(instance->id >= 0 && *instance->name, metric->name);
        REQUIRE(table_add(pool, &ids, &instance->id, sizeof(instance->id)), instance->name);
        REQUIRE(table_add_text(pool, &names, instance->name), instance->name);
    }
}

static void require_sound_namespace(const struct catalog *catalog)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
    struct pool pool = {0};
    struct table indoms = {0};
    const char *before = "";

    list_each (metric, &catalog->metrics) {
        const char *name = metric->name;
        size_t shared = strlen(before);

        REQUIRE(!name[strspn(name, allowed)] && !strstr(name, "..") && !text_ends(name, "."), name);
        /* In sorted order, a name's children would follow it at once. */
        REQUIRE(strcmp(before, name) < 0, name);
        REQUIRE(strncmp(before, name, shared) != 0 || name[shared] != '.', name);
        REQUIRE(catalog_metric(catalog, metric->desc.pmid) == metric, name);
        if (metric->indom && table_add(&pool, &indoms, &metric->desc.indom, sizeof(pmInDom)))
            require_sound_indom(&pool, metric);
        before = name;
    }
    pool_free(&pool);
}

void use_sysfs(const char *root)
{
    setenv("SYSFS_PREFIX", root, 1);
    setenv("SYSFS_MOUNT_POINT", root, 1);
}

void use_described_machine(size_t input_size)
{
    static const char *const machines[] = {"build/machines/icelake-sp", "build/machines/power10",
                                           "build/machines/alder-lake"};
    const char *root = machines[input_size % COUNT_OF(machines)];

    REQUIRE(access(root, R_OK) == 0, root);
    use_sysfs(root);
}

void dry_run_start(struct dry_run *run, const char *config_path)
{
    static const char *shipped[] = {"config/bundles"};

    run->collector = collector_new(&(struct collector_options){
        .config_path = config_path, .bundle_directories = {shipped, 1, 1}});
    collector_start(run->collector, COLLECTOR_DRY_RUN, 0);
    run->ids = (struct ids){0};
    run->catalog = catalog_build(
        run->collector, (struct numbering){.pcp_domain = PERFEVENT_DOMAIN, .ids = &run->ids});
    catalog_finish(run->catalog);
    require_wellformed(&run->catalog->problems);
    require_sound_plan(run->collector);
    require_sound_namespace(run->catalog);
}

void dry_run_free(struct dry_run *run)
{
    catalog_free(run->catalog);
    ids_free(&run->ids);
    collector_free(run->collector);
}
