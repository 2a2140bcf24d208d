/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/powercap.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

#define ZONE "%s/class/powercap/intel-rapl:%d/"

/* Zones are numbered densely, and not by package. A name without a number is package 0's. */
static int find_zone(struct machine *machine, const char *kind, int package)
{
    const char *name;

    for (int zone = 0;
         (name = sysfs_read_cached(&machine->cache, ZONE "name", machine->mount_point, zone));
         zone++) {
        const char *rest = text_after(name, kind);
        uint64_t found = 0;

        if (rest && (!*rest || text_scan_number(rest + 1, &found)) && found == (uint64_t)package)
            return zone;
    }
    return -1;
}

bool powercap_measures_platform(struct machine *machine, int package)
{
    return find_zone(machine, "psys", package) >= 0;
}

int64_t powercap_limit(struct machine *machine, int package, const char *constraint,
                       const char *bound)
{
    int zone = find_zone(machine, "package", package);
    const char *text;

    for (int i = 0; (text = sysfs_read_cached(&machine->cache, ZONE "constraint_%d_name",
                                              machine->mount_point, zone, i));
         i++) {
        uint64_t microwatts;

        if (strcmp(text, constraint) != 0)
            continue;
        text = sysfs_read_cached(&machine->cache, ZONE "constraint_%d_%s_power_uw",
                                 machine->mount_point, zone, i, bound);
        /* Firmware leaves a limit that it does not know at 0. */
        if (text && text_to_number(text, &microwatts) && microwatts)
            return (int64_t)(microwatts / 1000);
    }
    return zone < 0 ? -ENODEV : -ENODATA;
}
