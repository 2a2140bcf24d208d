/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_names.h"

#include <string.h>

#include "common/table.h"
#include "common/text.h"
#include "machine/cgroup_identity.h"

enum {
    CONTAINER_ID_SHOWN = 12, /* as by docker ps */
    POD_UID_SHOWN = 8
};

/* Each is tried if the one before it does not tell two cgroups apart. */
enum form {
    FORM_KNOWN,
    FORM_SHORT,
    FORM_WHOLE,
    FORM_NUMBERED
};

struct naming {
    const char *path, *known, *name;
    text_list parts; /* each cut short */
    size_t first;    /* of those in the name */
    enum form form;
    bool is_shared;
};

static const char *short_part(struct pool *pool, char *part, const struct cgroup_identity *identity)
{
    if (identity->pod_uid)
        return pool_printf(pool, "pod%.*s", POD_UID_SHOWN, identity->pod_uid);
    if (identity->container_id)
        return pool_slice(pool, identity->container_id, CONTAINER_ID_SHOWN);
    return identity->vm ? pool_printf(pool, "vm %s", identity->vm) : cgroup_with_dashes(part);
}

/* A name begins at the pod or job, or else the container, or else the last unit. */
static int weight_of(const struct cgroup_identity *identity)
{
    if (identity->pod_uid || identity->job_id)
        return 3;
    return identity->container_id ? 2 : identity->unit != NULL;
}

static void shorten(struct pool *pool, struct naming *naming)
{
    int heaviest = 0;

    for (char *rest = pool_copy(pool, naming->path), *part; (part = strsep(&rest, "/"));) {
        struct cgroup_identity identity = cgroup_identify(pool, part);

        if (!*part)
            continue;
        if (weight_of(&identity) >= heaviest) {
            heaviest = weight_of(&identity);
            naming->first = naming->parts.count;
        }
        list_add(pool, &naming->parts, short_part(pool, part, &identity));
    }
    if (naming->parts.count)
        naming->form = naming->known ? FORM_KNOWN : FORM_SHORT;
}

static const char *name_of(struct pool *pool, const struct naming *naming, size_t number)
{
    const char *short_name;

    if (naming->form == FORM_KNOWN)
        return naming->known;
    if (naming->form == FORM_WHOLE)
        return naming->path;
    if (naming->form == FORM_NUMBERED)
        return pool_printf(pool, "%s #%zu", naming->path, number);
    short_name = text_join(pool,
                           &(text_list){.at = naming->parts.at + naming->first,
                                        .count = naming->parts.count - naming->first},
                           "/", SIZE_MAX);
    return naming->known ? pool_printf(pool, "%s (%s)", naming->known, short_name) : short_name;
}

static void lengthen(struct naming *naming)
{
    if (naming->form == FORM_KNOWN)
        naming->form = FORM_SHORT;
    else if (naming->form == FORM_SHORT && naming->first)
        naming->first--;
    else
        naming->form = naming->form == FORM_SHORT ? FORM_WHOLE : FORM_NUMBERED;
    naming->name = NULL;
}

/* True if no two have the same name. Those that do get a longer one for the next try. */
static bool try_names(struct pool *pool, struct naming *namings, size_t count)
{
    struct pool scratch = {0};
    struct table by_name = {0};
    bool are_distinct = true;

    for (size_t i = 0; i < count; i++) {
        struct naming *naming = &namings[i], *other;

        naming->name = naming->name ?: name_of(pool, naming, i + 1);
        other = table_get_text(&by_name, naming->name);
        naming->is_shared = other != NULL;
        if (other)
            other->is_shared = true;
        else
            table_put_text(&scratch, &by_name, naming->name, naming);
    }
    for (size_t i = 0; i < count; i++) {
        if (namings[i].is_shared) {
            lengthen(&namings[i]);
            are_distinct = false;
        }
    }
    pool_free(&scratch);
    return are_distinct;
}

text_list cgroup_names(struct pool *pool, const text_list *paths, const text_list *known,
                       bool whole)
{
    struct naming *namings = pool_alloc(pool, paths->count, sizeof(*namings));
    text_list names = {0};

    for (size_t i = 0; i < paths->count; i++) {
        namings[i] =
            (struct naming){.path = paths->at[i], .known = known->at[i], .form = FORM_WHOLE};
        if (!whole)
            shorten(pool, &namings[i]);
    }
    /* No two numbered names are the same, so this ends. */
    while (!try_names(pool, namings, paths->count))
        continue;
    for (size_t i = 0; i < paths->count; i++)
        list_add(pool, &names, namings[i].name);
    return names;
}
