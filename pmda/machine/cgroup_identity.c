/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/cgroup_identity.h"

#include <string.h>

#include "common/text.h"

#define HEX_DIGITS DIGITS "abcdef"
#define BASE32_DIGITS DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"

enum {
    CONTAINER_ID_LENGTH = 64,
    SLUID_DIGITS = 13,
    UUID_LENGTH = 36,
    UUID_FIRST_GROUP = 8,
    STATIC_POD_UID_LENGTH = 32
};

static bool is_unit(const char *name)
{
    static const char *const types[] = {".service", ".scope", ".slice",
                                        ".socket",  ".mount", ".swap"};

    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_ends(name, types[i]) && strlen(name) > strlen(types[i]))
            return true;
    return false;
}

/* What follows the prefix, or NULL. Unlike in a config, letter case matters in a cgroup's name. */
static const char *after_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

/* A UUID, or for a static pod a hash. */
static bool is_pod_uid(const char *text)
{
    size_t digits = strspn(text, HEX_DIGITS);

    if (!text[digits])
        return digits == STATIC_POD_UID_LENGTH;
    return digits == UUID_FIRST_GROUP && strlen(text) == UUID_LENGTH;
}

/* "podUID", or with systemd's driver "kubepods-burstable-podUID.slice", where '_' is for '-'. */
static const char *pod_uid_in(struct pool *pool, const char *name)
{
    for (const char *at = name; (at = strstr(at, "pod")); at++) {
        const char *start = at + strlen("pod");
        char *uid = pool_slice(pool, start, strspn(start, HEX_DIGITS "-_"));
        bool begins_word = at == name || at[-1] == '-';

        if (!begins_word || !is_pod_uid(uid))
            continue;
        for (char *c = uid; (c = strchr(c, '_'));)
            *c = '-';
        return uid;
    }
    return NULL;
}

/* The cgroup of a container's monitor has its id too, but none of its work. */
static const char *container_id_in(struct pool *pool, const char *name)
{
    if (strstr(name, "conmon"))
        return NULL;
    while ((name = strpbrk(name, HEX_DIGITS))) {
        size_t length = strspn(name, HEX_DIGITS);

        if (length == CONTAINER_ID_LENGTH)
            return pool_slice(pool, name, length);
        name += length;
    }
    return NULL;
}

/* "job_N", or from Slurm 26.05 on a SLUID such as "sEKNKTV3WPV500". */
static const char *job_id_in(const char *name)
{
    const char *id = after_prefix(name, "job_");

    if (*name == 's' && strlen(name + 1) == SLUID_DIGITS &&
        strspn(name + 1, BASE32_DIGITS) == SLUID_DIGITS)
        return name;
    return id && *id && !id[strspn(id, DIGITS)] ? id : NULL;
}

char *cgroup_with_dashes(char *name)
{
    for (char *at = name; (at = strstr(at, "\\x2d"));) {
        const char *rest = at + strlen("\\x2d");

        *at++ = '-';
        memmove(at, rest, strlen(rest) + 1);
    }
    return name;
}

/* What follows the prefix and a number; NULL if the name does not begin with them. */
static const char *after_number(const char *name, const char *prefix)
{
    const char *number = after_prefix(name, prefix) ?: "";

    return strspn(number, DIGITS) ? number + strspn(number, DIGITS) : NULL;
}

/* "machine-qemu\x2d1\x2dNAME.scope" */
static const char *vm_in(struct pool *pool, const char *name)
{
    const char *vm = after_prefix(after_number(name, "machine-qemu\\x2d") ?: "", "\\x2d");

    if (!vm || !text_ends(vm, ".scope"))
        return NULL;
    return cgroup_with_dashes(pool_slice(pool, vm, strlen(vm) - strlen(".scope")));
}

/* "user-1000.slice" */
static const char *uid_in(struct pool *pool, const char *name)
{
    const char *rest = after_number(name, "user-");

    if (!rest || strcmp(rest, ".slice") != 0)
        return NULL;
    name += strlen("user-");
    return pool_slice(pool, name, (size_t)(rest - name));
}

struct cgroup_identity cgroup_identify(struct pool *pool, const char *path)
{
    struct cgroup_identity identity = {0};

    for (char *rest = pool_copy(pool, path), *name; (name = strsep(&rest, "/"));) {
        identity.unit = is_unit(name) ? name : identity.unit;
        identity.pod_uid = pod_uid_in(pool, name) ?: identity.pod_uid;
        identity.container_id = container_id_in(pool, name) ?: identity.container_id;
        identity.job_id = job_id_in(name) ?: identity.job_id;
        identity.vm = vm_in(pool, name) ?: identity.vm;
        identity.uid = uid_in(pool, name) ?: identity.uid;
    }
    return identity;
}
