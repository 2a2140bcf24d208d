/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/guests.h"

#include <errno.h>

/* The module clears the parameter if the CPU cannot do it, and it stays fixed until an unload. */
bool kvm_has_mediated_pmu(struct machine *machine)
{
    static const char *const modules[] = {"kvm_intel", "kvm_amd"};
    struct pool scratch = {0};
    bool enabled = false;

    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        const char *value = sysfs_read(&scratch, "%s/module/%s/parameters/enable_mediated_pmu",
                                       machine->mount_point, modules[i]);

        if (value) {
            enabled |= *value == 'Y';
        } else if (sysfs_error_is_transient(errno)) {
            machine->cache.error = errno;
            enabled |= machine->has_mediated_pmu;
        }
    }
    pool_free(&scratch);
    return enabled;
}
