/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/job_id.h"

#include <err.h>

#include "common/text.h"
#include "machine/cgroup_identity.h"
#include "tools/pcp-perfevent/commands.h"

enum {
    HASH_PREFIX_MIN = 6,
    /* Slurm's job numbers are shorter, and a container's id is shown with this many digits. */
    NUMERIC_HASH_PREFIX_MIN = 12,
    UID_FIRST_GROUP = 8 /* what follows has '-' or '_', by the cgroup driver */
};

static bool is_number(const char *text)
{
    return !text[strspn(text, DIGITS)];
}

/* NULL unless the text can begin a container's id, or a pod's UID with or without "pod". */
static const char *hash_prefix(const char *text)
{
    const char *hash = text_after(text, "pod") ?: text;
    size_t least = is_number(text) ? NUMERIC_HASH_PREFIX_MIN : HASH_PREFIX_MIN;

    return strlen(hash) >= least && !hash[strspn(hash, DIGITS "abcdef-")] ? hash : NULL;
}

struct job_id job_id_parse(struct pool *pool, const char *text)
{
    const char *number = getenv("SLURM_JOB_ID"), *sluid = getenv("SLURM_JOB_SLUID"), *hash;
    struct job_id id = {.text = text ?: number};

    if (!id.text || !*id.text)
        errx(EXIT_USAGE, "which job? Give a job's id, a unit, a container's id or a cgroup's path");
    if (number && strcmp(id.text, number) == 0 && sluid && *sluid) {
        id.sluid = sluid;
        list_add(pool, &id.substrings, sluid);
    }
    if (is_number(id.text))
        list_add(pool, &id.substrings, pool_printf(pool, "/job_%s", id.text));
    list_add(pool, &id.substrings, pool_printf(pool, " %s", id.text));
    list_add(pool, &id.substrings, *id.text == '/' ? id.text : pool_printf(pool, "/%s", id.text));
    if ((hash = hash_prefix(id.text)))
        list_add(pool, &id.substrings, pool_printf(pool, "%.*s", UID_FIRST_GROUP, hash));
    return id;
}

static bool names_directory(const char *text, const char *directory)
{
    size_t length = strlen(text);
    const char *type = directory + length;

    return strncmp(directory, text, length) == 0 &&
           (!*type || strcmp(type, ".service") == 0 || strcmp(type, ".scope") == 0);
}

/* A job goes by its number and not by its owner, and any other by the end of its name. */
bool job_id_matches_name(const struct job_id *id, const char *instance)
{
    const char *name = text_after(instance + strspn(instance, DIGITS), " ");
    const char *number = text_after(name ?: "", "job ");
    size_t length = strlen(id->text);
    const char *before_end;

    if (!name || name == instance + 1 || *id->text == '/')
        return false;
    if (number)
        return strncmp(number, id->text, length) == 0 && (!number[length] || number[length] == ' ');
    if (!text_ends(name, id->text))
        return false;
    before_end = name + strlen(name) - length - 1;
    return *before_end == ' ' || *before_end == '/';
}

bool job_id_matches(const struct job_id *id, const char *path)
{
    const char *directory = strrchr(path, '/'), *hash = hash_prefix(id->text);
    struct cgroup_identity identity;
    struct pool scratch = {0};
    bool matches;

    if (*path != '/')
        return false;
    if (*id->text == '/')
        return strcmp(path, id->text) == 0;
    directory++;
    if (names_directory(id->text, directory) || (id->sluid && strcmp(directory, id->sluid) == 0))
        return true;
    identity = cgroup_identify(&scratch, directory);
    matches = (identity.job_id && strcmp(identity.job_id, id->text) == 0) ||
              (hash && text_after(identity.container_id ?: identity.pod_uid ?: "", hash));
    pool_free(&scratch);
    return matches;
}
