/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/tracepoint.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/terms.h"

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
        const char *error = pool_printf(pool, "'%.80s' leaves out %.300s; " TRACEPOINT_ROOT_CURE,
                                        pattern, text_join(pool, &missed, ", ", 4));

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
    if (strpbrk(text, TRACEPOINT_WILDCARDS))
        return add_matches(lookup, text, templates);
    add_one(lookup, text, lookup->request->spec->label ?: text, templates);
    return NULL;
}
