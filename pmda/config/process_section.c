/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/process_section.h"

#include <string.h>

#include "common/text.h"
#include "config/settings.h"

enum {
    /* The kernel keeps no more of a command's name. */
    COMMAND_LENGTH_MAX = 15
};

void process_section_open(struct process_section *processes, struct problems *problems,
                          struct origin origin)
{
    cgroup_section_open(&processes->configured, problems, origin, "");
}

static void add_command(struct process_section *processes, struct problems *problems,
                        struct origin origin, const char *pattern)
{
    size_t plain = strcspn(pattern, "*?[\\");

    if (processes->commands.count == CGROUP_PATTERNS_MAX) {
        problem_add(problems, SEVERITY_ERROR, origin,
                    "more than %d patterns, and the rest are ignored; use wildcards",
                    CGROUP_PATTERNS_MAX);
        return;
    }
    /* A path is kept all the same, since an empty list would match every command. */
    if (*pattern == '/')
        problem_add(problems, SEVERITY_ERROR, origin,
                    "'%.60s' is a path, and matches no command's name; write it as ps -e shows it",
                    pattern);
    /* A long name is cut as the kernel cuts it, so that it still matches. */
    if (plain >= COMMAND_LENGTH_MAX)
        pattern = pool_slice(problems->pool, pattern, COMMAND_LENGTH_MAX);
    list_add(problems->pool, &processes->commands, pattern);
}

static void set_top(struct process_section *processes, struct problems *problems,
                    struct origin origin, const char *value)
{
    uint64_t top;

    if (text_to_number(value, &top) && top >= 1 && top <= PROCESSES_MAX)
        processes->top = top;
    else
        problem_add(problems, SEVERITY_ERROR, origin,
                    "'%.60s' is not a usable number of processes; write one from 1 to %d", value,
                    PROCESSES_MAX);
}

void process_section_set(struct process_section *processes, struct bundle_path *bundle_path,
                         struct origin origin, const char *key, char *value)
{
    struct problems *problems = bundle_path->problems;

    if (text_alike(key, "events") || text_alike(key, "bundle") || text_alike(key, "metrics") ||
        text_alike(key, "linger")) {
        cgroup_section_set(processes->configured.at[0], bundle_path, origin, key, value);
    } else if (text_alike(key, "match")) {
        text_list patterns = text_split(problems->pool, value, "," BLANKS);

        list_each (pattern, &patterns)
            add_command(processes, problems, origin, *pattern);
    } else if (text_alike(key, "top")) {
        set_top(processes, problems, origin, text_unquote(value));
    } else if (text_alike(key, "threads")) {
        settings_yes_or_no(problems, origin, text_unquote(value), &processes->threads);
    } else {
        settings_report_unknown(problems, origin, key,
                                "events, bundle, metrics, match, top, threads, linger");
    }
}

/* What is counted by cgroup or process already takes no further counter. */
static void add_events_of(struct pool *pool, struct cgroup_section *to,
                          const cgroup_section_list *sections)
{
    list_each (section, sections) {
        list_each (entry, &(*section)->entries)
            list_add(pool, &to->entries, *entry);
        list_each (choice, &(*section)->metrics)
            list_add(pool, &to->metrics, *choice);
        list_each (use, &(*section)->bundles) {
            list_add(pool, &to->bundles, *use);
            list_last(&to->bundles)->sections = to->bit;
        }
    }
}

static void prepare_on_demand(struct process_section *processes, const cgroup_section_list *cgroups,
                              struct bundle_path *bundle_path, struct origin file)
{
    struct problems *problems = bundle_path->problems, ignored = {.pool = problems->pool};
    struct cgroup_section *section = cgroup_section_open(&processes->on_demand, problems, file, "");
    char *events = pool_printf(problems->pool, "cpu-clock page-faults context-switches %s optional",
                               bundle_exists(bundle_path, "ipc") ? "ipc" : "");

    add_events_of(problems->pool, section, &processes->configured);
    add_events_of(problems->pool, section, cgroups);
    /* A fault in a bundle that the config does not use is no problem of the config's. */
    bundle_path->problems = &ignored;
    cgroup_section_set(section, bundle_path, file, "events", events);
    bundle_path->problems = problems;
    process_section_demand(processes, false);
}

void process_section_finish(struct process_section *processes, const cgroup_section_list *cgroups,
                            struct bundle_path *bundle_path, struct origin file)
{
    list_each (section, &processes->configured)
        if (!cgroup_section_has_events(*section))
            problem_add(bundle_path->problems, SEVERITY_ERROR, (*section)->origin,
                        "[processes] names no events; add a line such as events = ipc");
    prepare_on_demand(processes, cgroups, bundle_path, file);
}
