/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Per-socket PMUs in the manner of a Sapphire Rapids server's. */
#include "lab.h"
#include "sysfs.h"

#define FOUR_COUNTERS 0xf
#define FREE_RUNNING 0xff
#define MIB_PER_LINE "6.103515625e-5"
#define JOULES_PER_COUNT "2.3283064365386962890625e-10"

static int accept(struct unit *unit, struct perf_event *event, unsigned weight, u64 counters)
{
    event_counters(event) = counters;
    rate_set(event, weight, 4 * topology_physical_package_id(event->cpu) + unit->box);
    return 0;
}

static int box_decode(struct unit *unit, struct perf_event *event)
{
    u8 code = event->attr.config;
    u64 counters = FOUR_COUNTERS;

    if (unit->driver == &iio_driver && code == 0x83)
        counters = 0x3;
    if (unit->driver == &iio_driver && code == 0xc0)
        counters = 0xc;
    if (unit->driver == &imc_free_driver) {
        if (code != FREE_RUNNING)
            return -EINVAL;
        counters = 0;
    }
    return accept(unit, event, rate_weight(event->attr.config, 0), counters);
}

/* About 100 W for a package and 15 W for its memory. */
static int rapl_decode(struct unit *unit, struct perf_event *event)
{
    if (event->attr.config != 2 && event->attr.config != 3)
        return -EINVAL;
    return accept(unit, event, event->attr.config == 2 ? 25000 : 4000, 0);
}

#define EVENT_AND_UMASK TEXT("event", "config:0-7"), TEXT("umask", "config:8-15")

static const struct attribute_group *const imc_directories[] = {
    DIRECTORY("format", EVENT_AND_UMASK, TEXT("edge", "config:18"), TEXT("thresh", "config:24-31")),
    DIRECTORY("events", TEXT("clockticks", "event=0x01,umask=0x00"),
              SCALED("cas_count_read", "event=0x05,umask=0xcf", MIB_PER_LINE, "MiB"),
              SCALED("cas_count_write", "event=0x05,umask=0xf0", MIB_PER_LINE, "MiB")),
    NULL,
};

static const struct attribute_group *const imc_free_directories[] = {
    DIRECTORY("format", EVENT_AND_UMASK),
    DIRECTORY("events", TEXT("dclk", "event=0xff,umask=0x10"),
              TEXT("rpq_cycles", "event=0xff,umask=0x20"),
              TEXT("wpq_cycles", "event=0xff,umask=0x21")),
    NULL,
};

static const struct attribute_group *const iio_directories[] = {
    DIRECTORY("format", EVENT_AND_UMASK, TEXT("ch_mask", "config:36-47"),
              TEXT("fc_mask", "config:48-50")),
    NULL,
};

static const struct attribute_group *const upi_directories[] = {
    DIRECTORY("format", TEXT("event", "config:0-7"), TEXT("umask", "config:8-15,32-55")),
    NULL,
};

static const struct attribute_group *const rapl_directories[] = {
    DIRECTORY("format", TEXT("event", "config:0-7")),
    DIRECTORY("events", SCALED("energy-pkg", "event=0x02", JOULES_PER_COUNT, "Joules"),
              SCALED("energy-ram", "event=0x03", JOULES_PER_COUNT, "Joules")),
    NULL,
};

#define BOXES(name, count, directories, decode)                                                    \
    {                                                                                              \
        name, count, SCOPE_SOCKET, directories, decode, counters_equip                             \
    }

const struct driver imc_driver = BOXES("uncore_imc", 2, imc_directories, box_decode);
const struct driver imc_free_driver =
    BOXES("uncore_imc_free_running", 2, imc_free_directories, box_decode);
const struct driver iio_driver = BOXES("uncore_iio", 2, iio_directories, box_decode);
const struct driver upi_driver = BOXES("uncore_upi", 2, upi_directories, box_decode);
const struct driver rapl_driver = BOXES("power", 0, rapl_directories, rapl_decode);
