/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/tracepoint.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"
#include "event/hints.h"
#include "event/terms.h"

#define WILDCARDS "*?["
#define ROOT_CURE                                                                                  \
    "only root can look tracepoints up, and the agent does as it starts; restart pmcd, or run "    \
    "this as root"

/* Returns a negative errno if it cannot be looked up. */
static int add_one(const struct lookup *lookup, const char *text, const char *name,
                   template_list *templates)
{
    struct pool *pool = lookup->pool;
    struct tracefs *tracefs = &lookup->machine->tracefs;
    const char *filter = lookup->request->spec->filter, *colon = strchr(text, ':');
    int64_t id =
        colon ? tracefs_id(tracefs, pool_slice(pool, text, (size_t)(colon - text)), colon + 1)
              : -ENOENT;
    struct encoding encoding = {.type = PERF_TYPE_TRACEPOINT, .config = {(uint64_t)id}};
    struct event_template template = {.event.name = name};

    if (id < 0)
        return (int)id;
    if (filter)
        encoding.filter = tracefs_keep_filter(tracefs, filter);
    template.event.evsels = terms_evsels_for(lookup, encoding, false);
    template.event.help = pool_printf(pool, "Hits of the kernel tracepoint %s%s%s", text,
                                      filter ? " where " : "", filter ?: "");
    list_add(pool, templates, template);
    return 0;
}

static const char *add_matches(const struct lookup *lookup, const char *pattern,
                               template_list *templates)
{
    struct pool *pool = lookup->pool, scratch = {0};
    const char *label = lookup->request->spec->label;
    text_list names = tracefs_names(&lookup->machine->tracefs, &scratch), missed = {0};

    list_each (name, &names) {
        const char *text;

        if (fnmatch(pattern, *name, 0) != 0)
            continue;
        text = pool_copy(pool, *name);
        if (add_one(lookup, text, label ? pool_printf(pool, "%s.%s", text, label) : text,
                    templates))
            list_add(pool, &missed, text);
    }
    pool_free(&scratch);
    if (templates->count > EXPANSION_MAX)
        return pool_printf(pool, "'%.80s' matches more than %d tracepoints; narrow it", pattern,
                           EXPANSION_MAX);
    if (missed.count) {
        const char *error = pool_printf(pool, "'%.80s' leaves out %.300s; " ROOT_CURE, pattern,
                                        text_join(pool, &missed, ", ", 4));

        if (!templates->count)
            return error;
        templates->at[0].warning = error;
    }
    return NULL;
}

const char *tracepoint_lookup(const struct lookup *lookup, const char *text,
                              template_list *templates)
{
    const char *colon = strchr(text, ':');

    if (!colon || colon == text || !colon[1] || strchr(colon + 1, ':'))
        return NULL;
    if (strpbrk(text, WILDCARDS))
        return add_matches(lookup, text, templates);
    add_one(lookup, text, lookup->request->spec->label ?: text, templates);
    return NULL;
}

const char *tracepoint_explain(const struct lookup *lookup, const char *system, const char *name)
{
    struct pool *pool = lookup->pool, scratch = {0};
    struct tracefs *tracefs = &lookup->machine->tracefs;
    const char *text = pool_printf(pool, "%s:%s", system, name), *cure = LIST_CURE;
    struct spelling spelling = spelling_start(text);
    bool is_pattern = strpbrk(text, WILDCARDS) != NULL;
    text_list names = {0};

    errno = 0;
    if (is_pattern || hint_allowed(lookup))
        names = tracefs_names(tracefs, &scratch);
    if (is_pattern ? errno == EACCES : tracefs_id(tracefs, system, name) == -EACCES)
        cure = ROOT_CURE;
    else if (!names.count && !sysfs_inode(tracefs_events_directory(tracefs, pool)))
        cure = errno == EACCES ? cure : "mount tracefs on /sys/kernel/tracing, and restart pmcd";
    else if (!is_pattern)
        spelling_offer_all(&spelling, &names);
    pool_free(&scratch);
    return pool_printf(pool, "%s '%.120s'; %s",
                       is_pattern ? "no tracepoint matches" : "cannot find the tracepoint", text,
                       spelling_advice(pool, &spelling, cure));
}
