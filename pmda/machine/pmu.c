/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/pmu.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

static const char *const unlimited_pmus[] = {
    "hv_24x7",  "hv_gpci", "msr",      "power",          "power_*",
    "cstate_*", "nest_*",  "core_imc", "*free_running*",
};

bool pmu_is_software(const struct pmu *pmu)
{
    return pmu->type == PERF_TYPE_SOFTWARE || pmu->type == PERF_TYPE_TRACEPOINT ||
           pmu->type == PERF_TYPE_BREAKPOINT;
}

void pmu_classify(struct pmu *pmu)
{
    pmu->core = pmu->has_cpus || strcmp(pmu->name, "cpu") == 0 || strcmp(pmu->name, "cpum_cf") == 0;
    pmu->any_cpu = text_after(pmu->name, "hv_") != NULL;
    pmu->group_max = pmu->any_cpu ? HYPERVISOR_GROUP_MAX : GROUP_MAX;
    pmu->unlimited = pmu_is_software(pmu);
    for (size_t i = 0; i < COUNT_OF(unlimited_pmus); i++)
        pmu->unlimited |= fnmatch(unlimited_pmus[i], pmu->name, 0) == 0;
}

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

static bool is_attribute(const char *file)
{
    return text_ends(file, ".scale") || text_ends(file, ".unit") || text_ends(file, ".per-pkg") ||
           text_ends(file, ".snapshot");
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
        if (is_attribute(file->name))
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

const text_list *pmu_aliases(struct pmu *pmu)
{
    return &index_of(pmu, &pmu->aliases, "events")->names;
}

const text_list *pmu_formats(struct pmu *pmu)
{
    return &index_of(pmu, &pmu->formats, "format")->names;
}

const char *pmu_alias(struct pmu *pmu, const char *name)
{
    return index_find(index_of(pmu, &pmu->aliases, "events"), name);
}

const char *pmu_term(struct pmu *pmu, const char *name)
{
    struct format whole;

    if (format_whole_word(name, &whole))
        return name;
    return index_find(index_of(pmu, &pmu->formats, "format"), name);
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

double pmu_alias_scale(struct pmu *pmu, const char *alias)
{
    const char *text = pmu_file(pmu, "events/%s.scale", alias);
    double scale;

    if (!text && errno == ENOENT)
        return 0;
    return text && text_to_real(text, &scale) && scale > 0 ? scale : NAN;
}

const char *pmu_alias_summary(struct pmu *pmu, const char *alias)
{
    const char *summary = pmu_file(pmu, "event_descs/%s", alias);

    return summary && *summary ? summary : NULL;
}
