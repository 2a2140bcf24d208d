/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/pmu.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

int pmu_box(const struct pmu *pmu)
{
    const char *suffix = strrchr(pmu->name, '_');
    uint64_t box;

    return suffix && text_to_number(suffix + 1, &box) && box < INT_MAX ? (int)box : -1;
}

const char *pmu_file(struct pmu *pmu, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);
    return sysfs_read_cached(pmu->cache, "%s/%s", pmu->path, path);
}

void pmu_forget_cached(struct pmu *pmu)
{
    pmu->alias_index = pmu->format_index = (struct name_index){0};
    pmu->aliases = (struct table){0};
    pmu->sysfs_aliases.count = pmu->sysfs_aliases.room = 0;
}

static bool texts_differ(const char *a, const char *b)
{
    return strcmp(a ?: "", b ?: "") != 0;
}

/* Only a changed alias is read into the cache, which would otherwise grow at every hotplug. */
void pmu_reread_aliases(struct pmu *pmu)
{
    struct pool scratch = {0};

    list_each (each, &pmu->sysfs_aliases) {
        struct alias *alias = *each, now;
        int error = alias_read_sysfs(&scratch, pmu->path, alias->name, &now);

        if (!error && !texts_differ(now.terms, alias->terms) &&
            !texts_differ(now.scale_text, alias->scale_text))
            continue;
        if (!error)
            error = alias_read_sysfs(&pmu->cache->pool, pmu->path, alias->name, &now);
        if (error)
            pmu->cache->error = error;
        else
            *alias = now;
    }
    pool_free(&scratch);
}

static struct name_index *index_of(struct pmu *pmu, struct name_index *index, const char *directory)
{
    struct pool *pool = &pmu->cache->pool;
    sysfs_listing files;

    if (index->listed)
        return index;
    files = sysfs_list(pool, "%s/%s", pmu->path, directory);
    index->listed = !errno || errno == ENOENT;
    if (sysfs_error_is_transient(errno))
        pmu->cache->error = errno;
    list_each (file, &files) {
        if (!alias_is_sysfs_event(file->name))
            continue;
        list_add(pool, &index->names, file->name);
        table_put_text(pool, &index->exact, file->name, (void *)file->name);
        table_put_text(pool, &index->folded, text_fold(pool, file->name), (void *)file->name);
    }
    return index;
}

static const char *index_find(const struct name_index *index, const char *name)
{
    struct pool scratch = {0};
    const char *found = table_get_text(&index->exact, name);

    if (!found)
        found = table_get_text(&index->folded, text_fold(&scratch, name));
    pool_free(&scratch);
    return found;
}

const text_list *pmu_alias_names(struct pmu *pmu)
{
    return &index_of(pmu, &pmu->alias_index, "events")->names;
}

static const char *alias_spelling(struct pmu *pmu, const char *name)
{
    return index_find(index_of(pmu, &pmu->alias_index, "events"), name);
}

bool pmu_has_alias(struct pmu *pmu, const char *name)
{
    return alias_spelling(pmu, name) != NULL;
}

/* A catalog has thousands of aliases, so each is read only when it is first used. */
const struct alias *pmu_alias(struct pmu *pmu, const char *name)
{
    struct pool *pool = &pmu->cache->pool;
    struct alias *alias;
    int error;

    if (!(name = alias_spelling(pmu, name)))
        return NULL;
    if ((alias = table_get_text(&pmu->aliases, name)))
        return alias;
    alias = pool_new(pool, struct alias);
    if ((error = alias_read_sysfs(pool, pmu->path, name, alias))) {
        pmu->cache->error = error;
    } else {
        table_put_text(pool, &pmu->aliases, name, alias);
        list_add(pool, &pmu->sysfs_aliases, alias);
    }
    return alias;
}

const text_list *pmu_term_names(struct pmu *pmu)
{
    return &index_of(pmu, &pmu->format_index, "format")->names;
}

const char *pmu_term(struct pmu *pmu, const char *name)
{
    struct format whole;

    if (format_whole_word(name, &whole))
        return name;
    return index_find(index_of(pmu, &pmu->format_index, "format"), name);
}

bool pmu_format(struct pmu *pmu, const char *term, struct format *format)
{
    const char *text;

    if (format_whole_word(term, format))
        return true;
    term = pmu_term(pmu, term);
    text = term ? pmu_file(pmu, "format/%s", term) : NULL;
    return text && format_parse(text, format);
}
