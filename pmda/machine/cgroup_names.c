/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/cgroup_names.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "machine/cgroup_identity.h"
#include "machine/sysfs.h"
#include "machine/users.h"

#define POD_LOGS "/var/log/pods"
#define CONTAINER_LOGS "/var/log/containers"

/* From "NAMESPACE_POD_UID", of which the first two cannot contain '_'. NULL if it is not that. */
static const char *add_pod(struct cgroup_namer *namer, const char *directory)
{
    const text_list parts = text_split(&namer->pool, directory, "_");
    char *name;

    if (parts.count != 3)
        return NULL;
    name = pool_printf(&namer->pool, "%s/%s", parts.at[0], parts.at[1]);
    table_put_text(&namer->pool, &namer->by_id, parts.at[2], name);
    return name;
}

/* The kubelet links "POD_NAMESPACE_CONTAINER-ID.log" to ".../NAMESPACE_POD_UID/CONTAINER/0.log". */
static void add_container(struct cgroup_namer *namer, const char *link)
{
    struct pool *pool = &namer->pool;
    const char *id = cgroup_identify(pool, strrchr(link, '-') ?: "").container_id, *pod;
    char target[PATH_MAX];
    ssize_t length = readlink(pool_printf(pool, CONTAINER_LOGS "/%s", link), target, PATH_MAX);
    text_list parts;

    if (!id || length <= 0)
        return;
    parts = text_split(pool, pool_slice(pool, target, (size_t)length), "/");
    if (parts.count >= 3 && (pod = add_pod(namer, parts.at[parts.count - 3])))
        table_put_text(pool, &namer->by_id, id,
                       pool_printf(pool, "%s/%s", pod, parts.at[parts.count - 2]));
}

/* Only root may be able to list the pods' directory, but the links to it say the same. */
static const char *kubernetes_name(struct cgroup_namer *namer, const char *id)
{
    if (!namer->has_listed_pods) {
        const sysfs_listing pods = sysfs_list(&namer->pool, POD_LOGS);
        const sysfs_listing links = sysfs_list(&namer->pool, CONTAINER_LOGS);

        list_each (pod, &pods)
            add_pod(namer, pod->name);
        list_each (link, &links)
            add_container(namer, link->name);
        namer->has_listed_pods = true;
    }
    return table_get_text(&namer->by_id, id);
}

/* A file of the cgroup's first process; NULL if there is none, or /proc hides it. */
static char *of_first_process(struct pool *pool, const char *directory, const char *file)
{
    FILE *processes = fopen(pool_printf(pool, "%s/cgroup.procs", directory), "re");
    char line[32];
    bool has_one = processes && fgets(line, sizeof(line), processes);

    if (processes)
        fclose(processes);
    return has_one ? sysfs_read(pool, "/proc/%ld/%s", strtol(line, NULL, 10), file) : NULL;
}

/* The real uid of one of a step's tasks, or -1. */
static long owner_of_step(struct pool *pool, const char *step)
{
    const sysfs_listing tasks = sysfs_list(pool, "%s/user", step);

    list_each (task, &tasks) {
        const char *directory = pool_printf(pool, "%s/user/%s", step, task->name);
        const char *uids =
            task->is_directory
                ? text_line_after(of_first_process(pool, directory, "status"), "Uid:")
                : NULL;

        if (uids)
            return strtol(uids, NULL, 10);
    }
    return -1;
}

/* Each step has a process with the title "slurmstepd: [4182.batch]". */
static const char *number_of_job(struct pool *pool, const char *step)
{
    const char *title = of_first_process(pool, pool_printf(pool, "%s/slurm", step), "cmdline");
    const char *number = text_after(title ?: "", "slurmstepd: [") ?: "";

    return strspn(number, DIGITS) ? pool_slice(pool, number, strspn(number, DIGITS)) : NULL;
}

/* Root is not taken for the owner: it has the extern step, and each task until that is set up. */
static const char *job_name(struct pool *pool, const struct unnamed_cgroup *job, const char *id)
{
    const char *directory = pool_printf(pool, "%s%s", job->mount_point, job->path);
    const sysfs_listing steps = sysfs_list(pool, "%s", directory);
    const char *number = id[strspn(id, DIGITS)] ? NULL : id;
    unsigned long owner = job->job_owner;
    bool has_roots_task = false;

    list_each (each, &steps) {
        const char *step = pool_printf(pool, "%s/%s", directory, each->name);
        long uid;

        if (!text_after(each->name, "step_"))
            continue;
        number = number ?: number_of_job(pool, step);
        uid = owner ? -1 : owner_of_step(pool, step);
        if (uid > 0)
            owner = (unsigned long)uid;
        has_roots_task |= uid == 0 && strcmp(each->name, "step_extern") != 0;
    }
    if (owner && (number || job->has_ended))
        return pool_printf(pool, "job %s %s", number ?: id,
                           user_name(pool, owner) ?: pool_printf(pool, "%lu", owner));
    if (number && (has_roots_task || job->has_ended))
        return pool_printf(pool, "job %s", number);
    return NULL;
}

struct cgroup_name cgroup_name(struct cgroup_namer *namer, const struct unnamed_cgroup *cgroup)
{
    struct pool *pool = &namer->pool;
    struct cgroup_identity own = cgroup_identify(pool, strrchr(cgroup->path, '/') ?: "");
    struct cgroup_name name = {.may_come = !cgroup->has_ended};

    if (own.pod_uid || (own.container_id && cgroup_identify(pool, cgroup->path).pod_uid))
        name.text = kubernetes_name(namer, own.container_id ?: own.pod_uid);
    else if (own.container_id && namer->containers)
        name = namer->containers(own.container_id, cgroup->seen_at);
    else if (own.job_id)
        name.text = job_name(pool, cgroup, own.job_id);
    else if (own.vm)
        name.text = pool_printf(pool, "vm %s", own.vm);
    else if (!own.uid)
        name.may_come = false;
    else if ((name.text = user_name(pool, strtoul(own.uid, NULL, 10))))
        name.text = pool_printf(pool, "user %s", name.text);
    if (name.text)
        name.text = text_sanitize(pool_copy(pool, name.text));
    return name;
}
