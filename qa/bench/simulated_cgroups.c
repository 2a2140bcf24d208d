/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "simulated_cgroups.h"

#include <err.h>
#include <libgen.h>
#include <stdlib.h>

#include "common/clock.h"
#include "machine/sysfs.h"
#include "monitor/bpf.h"
#include "unit/simulated.h"

enum {
    CGROUPS_PER_CPU = 8
};

uint64_t simulated_flush_ns;

/* The linker's --wrap puts the first in place of the second. */
int timed_flush(struct bpf *bpf, struct flush_request request) __asm__("__wrap_kernel_bpf_flush");
int plain_flush(struct bpf *bpf, struct flush_request request) __asm__("__real_kernel_bpf_flush");

int timed_flush(struct bpf *bpf, struct flush_request request)
{
    uint64_t began = clock_now();
    int error = plain_flush(bpf, request);

    simulated_flush_ns += clock_now() - began;
    return error;
}

void simulated_run_cgroups(const char *directory, int cpus)
{
    static struct pool pool;
    static struct simulated_cgroup root, parent;
    LIST(struct simulated_cgroup) cgroups = {0};
    sysfs_listing files = sysfs_list(&pool, "%s", directory);
    size_t next = 0;

    root = (struct simulated_cgroup){sysfs_inode(dirname(pool_copy(&pool, directory))), NULL, ""};
    parent = (struct simulated_cgroup){sysfs_inode(directory), &root,
                                       basename(pool_copy(&pool, directory))};
    list_each (file, &files)
        if (file->is_directory)
            list_add(&pool, &cgroups, {file->inode, &parent, file->name});
    if (!cgroups.count)
        errx(EXIT_FAILURE, "%s has no cgroups; make them first", directory);
    simulated.has_bpf = true;
    for (int cpu = 0; cpu < cpus; cpu++) {
        const struct simulated_cgroup *running[CGROUPS_PER_CPU];

        for (size_t i = 0; i < COUNT_OF(running); i++)
            running[i] = &cgroups.at[next++ % cgroups.count];
        simulated_run(cpu, running, COUNT_OF(running));
    }
}
