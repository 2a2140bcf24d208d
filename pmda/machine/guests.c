/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/guests.h"

#include "common/text.h"

/* Each virtual machine holds its module. Where KVM is built in, libvirt's cgroups are the sign. */
bool machine_runs_guests(const struct machine *machine)
{
    static const char *const modules[] = {"kvm_intel", "kvm_amd", "kvm_hv"};
    struct pool scratch = {0};
    sysfs_listing scopes = sysfs_list(&scratch, "%s/fs/cgroup/machine.slice", machine->mount_point);
    bool runs = false;

    for (size_t i = 0; i < COUNT_OF(modules); i++)
        runs |= sysfs_number(0, "%s/module/%s/refcnt", machine->mount_point, modules[i]) > 0;
    list_each (scope, &scopes)
        runs |= text_after(scope->name, "machine-qemu") != NULL;
    pool_free(&scratch);
    return runs;
}
