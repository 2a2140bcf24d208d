/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The input is a table. Up to two more parts may follow, each after a form feed: the architecture's
 * standard events, and its mapfile.
 */
#include <ctype.h>

#include "common/text.h"
#include "fuzz/dry_run.h"

#define CPUID "GenuineIntel-6-6A-0"

enum {
    NAMES_TRIED = 8
};

static void require_sound_event(const struct table_event *event)
{
    const struct alias *alias = &event->alias;

    REQUIRE(*alias->name && alias->terms, alias->name);
    for (const char *c = alias->name; *c; c++)
        REQUIRE(!isupper((unsigned char)*c) && !iscntrl((unsigned char)*c), alias->name);
    REQUIRE(!alias->summary || !strchr(alias->summary, '\n'), alias->name);
}

/* Lines for the first few of the table's own names, so that its terms get encoded; or NULL. */
static const char *config_for(struct pool *pool, const char *root)
{
    const char *config = NULL;
    struct problems problems = {.pool = pool};
    const table_event_list *events;
    struct machine machine;

    machine_init(&machine);
    event_tables_begin(&machine, root, NULL);
    events = event_tables_all(&machine);
    list_each (event, events) {
        const char *name = (*event)->alias.name;

        require_sound_event(*event);
        if (event >= events->at + NAMES_TRIED)
            continue;
        REQUIRE(event_tables_find(&machine, name)->count, name);
        config = pool_printf(pool, "%s%s\ncpu/%s,cmask=1/u\n", config ?: "[dynamic]\n", name, name);
    }
    event_tables_end(&machine, &problems);
    require_wellformed(&problems);
    machine_free(&machine);
    return config;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    char *rest = pool_slice(&pool, (const char *)data, size);
    const char *root = pool_printf(&pool, "%s/tables", scratch_directory()), *config;
    struct dry_run run;

    scratch_write_text(&pool, "tables/x86/model/events.json", strsep(&rest, "\f"));
    scratch_write_text(&pool, "tables/x86/standard.json", strsep(&rest, "\f") ?: "[]");
    scratch_write_text(&pool, "tables/x86/mapfile.csv", rest ?: CPUID ",v1,model,core");
    setenv("PERF_CPUID", CPUID, 1);
    setenv("PERFEVENT_TABLES", root, 1);
    use_sysfs("build/machines/icelake-sp");
    if ((config = config_for(&pool, root))) {
        dry_run_start(&run, scratch_write_text(&pool, "perfevent.conf", config));
        dry_run_free(&run);
    }
    pool_free(&pool);
    return 0;
}
