/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_record.h"

#include "common/text.h"

#define LEAD "Sample with: "
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define PRECISE_SUFFIX "_ps"

struct command {
    struct pool *pool;
    const struct subject *subject;
    struct machine *machine;
    text_list words;
    size_t events;
};

static const char *quoted(struct pool *pool, const char *word)
{
    const char *text = "'";

    if (*word && !word[strspn(word, LETTERS DIGITS "_-.,:/@")])
        return word;
    for (; *word; word++)
        text = pool_printf(pool, *word == '\'' ? "%s'\\%c'" : "%s%c", text, *word);
    return pool_printf(pool, "%s'", text);
}

static void add_option(struct command *command, const char *option, const char *argument)
{
    list_add(command->pool, &command->words, option);
    if (argument)
        list_add(command->pool, &command->words, quoted(command->pool, argument));
}

/* P asks for the most precision that the machine has. pp would fail in most virtual machines. */
static void add_event(struct command *command, const char *name, bool is_precise)
{
    const char *core_type = command->subject->core_type;

    add_option(command, "-e",
               core_type
                   ? pool_printf(command->pool, "%s/%s/%s", core_type, name, is_precise ? "P" : "")
                   : pool_printf(command->pool, "%s%s", name, is_precise ? ":P" : ""));
    command->events++;
}

/* The descriptions are shared by many CPUs, and some name an event that this one lacks. */
static bool machine_has_event(const struct command *command, const char *name)
{
    struct machine *machine = command->machine;
    const char *core_type = command->subject->core_type;

    if (!machine || event_tables_why_none(machine, command->pool))
        return true;
    return event_tables_alias(machine,
                              machine_pmu(machine, core_type ?: "") ?: machine->cores.at[0], name);
}

/* Newer tables no longer mark the precise events. They are those of an instruction's retiring. */
static void add_table_event(struct command *command, char *name)
{
    bool has_suffix = text_ends(text_lower(name), PRECISE_SUFFIX);

    if (has_suffix)
        name[strlen(name) - strlen(PRECISE_SUFFIX)] = '\0';
    if (*name && machine_has_event(command, name))
        add_event(command, name,
                  has_suffix || (strstr(name, "_retired.") && !text_after(name, "uops_")));
}

/* A description ends in "Sample with: A;B_PS. Related metrics: ...". */
static void add_events_in(struct command *command, const char *description)
{
    const char *list = text_after(strstr(description, LEAD) ?: "", LEAD) ?: "";
    char *rest = pool_slice(command->pool, list, strspn(list, LETTERS DIGITS "_.;"));

    if (text_ends(rest, "."))
        rest[strlen(rest) - 1] = '\0';
    while (rest)
        add_table_event(command, strsep(&rest, ";"));
}

/* The bundle's nodes name no events, but the tables have the same nodes. */
static void add_events_of(struct command *command, const struct node *node)
{
    struct machine *machine = command->machine;
    table_metric_list namesakes;

    add_events_in(command, node->description);
    if (!machine || node_plain_name(node->name) != node->name)
        return;
    namesakes = event_tables_find_metric(machine, pool_printf(command->pool, "tma_%s", node->name));
    list_each (namesake, &namesakes)
        if (!command->events)
            add_events_in(command, (*namesake)->definition.description ?: "");
}

static const char *generic_event_for(const struct node *node)
{
    if (!node)
        return "cycles";
    if (strstr(node->name, "mispredict") || text_ends(node->name, "bad_speculation"))
        return "branch-misses";
    if (strstr(node->name, "memory_bound") || strstr(node->name, "bound_memory"))
        return "cache-misses";
    return strstr(node->name, "clears") || strstr(node->name, "restarts")
               ? "cycles"
               : generic_event_for(node->parent);
}

static void add_subject(struct command *command)
{
    const struct subject *subject = command->subject;

    if (subject->cpus)
        add_option(command, "-C", subject->cpus);
    if (subject->pid)
        add_option(command, "-p", pool_printf(command->pool, "%d", subject->pid));
    else if (!subject->cpus)
        add_option(command, "-a", NULL);
    /* -G splits a name at its commas, and a '?' may stand for a character that cannot be shown. */
    if (subject->cgroup && strpbrk(subject->cgroup, ",?"))
        add_option(command, "--all-cgroups", NULL);
    else if (subject->cgroup)
        add_option(command, "-G", subject->cgroup);
}

const char *record_command(struct pool *pool, const struct view *view, struct machine *machine)
{
    struct command command = {pool, &view->subject, .machine = machine};

    for (const struct node *node = view->bottleneck; node && !command.events; node = node->parent)
        add_events_of(&command, node);
    if (!command.events)
        add_event(&command, generic_event_for(view->bottleneck), false);
    add_subject(&command);
    return pool_printf(pool, "perf record -g %s -- sleep 10",
                       text_join(pool, &command.words, " ", SIZE_MAX));
}
