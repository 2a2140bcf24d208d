/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/cpuid.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

struct reader {
    struct pool scratch;
    const struct machine *machine;
    int transient_error;
};

/* Empty if the file cannot be read. */
static const char *read_file(struct reader *reader, const char *directory, const char *name)
{
    const char *text = sysfs_read(&reader->scratch, "%s/%s", directory, name);

    if (!text && sysfs_error_is_transient(errno))
        reader->transient_error = errno;
    return text ?: "";
}

/* The value on the first line that reads "KEY : VALUE", or NULL. */
static const char *value_of(struct reader *reader, const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        const char *rest;

        line += strspn(line, "\n");
        if (!(rest = text_after(line, key)))
            continue;
        rest += strspn(rest, " \t");
        if (*rest == ':')
            return text_trim(pool_slice(&reader->scratch, rest + 1, strcspn(rest + 1, "\n")));
    }
    return NULL;
}

static unsigned long number_of(struct reader *reader, const char *text, const char *key)
{
    return strtoul(value_of(reader, text, key) ?: "0", NULL, 10);
}

/* sysfs has all but the stepping, which is only taken from a cpuinfo of the same model. */
static const char *x86_id(struct reader *reader, const char *cpuinfo)
{
    const char *model = reader->machine->topology.model;
    const char *numbers = strchr(model, '-'), *vendor = value_of(reader, cpuinfo, "vendor_id");
    unsigned long family, number;
    char *end;

    family = strtoul(numbers + 1, &end, 16);
    number = strtoul(end + (*end == '-'), NULL, 16);
    if (vendor && family == number_of(reader, cpuinfo, "cpu family") &&
        number == number_of(reader, cpuinfo, "model"))
        return pool_printf(&reader->scratch, "%s-%lu-%lX-%lX", vendor, family, number,
                           number_of(reader, cpuinfo, "stepping"));
    if (text_after(model, "x86-"))
        return NULL;
    return pool_printf(&reader->scratch, "%s-%lu-%lX",
                       text_after(model, "intel-") ? "GenuineIntel" : "AuthenticAMD", family,
                       number);
}

static const char *arm_id(struct reader *reader, const struct pmu *core)
{
    const struct topology *topology = &reader->machine->topology;

    idset_each (cpu, core->has_cpus ? &core->cpus : &topology->online) {
        if (idset_has(&topology->online, cpu)) {
            const char *midr = read_file(
                reader, topology->root,
                pool_printf(&reader->scratch, "cpu/cpu%d/regs/identification/midr_el1", (int)cpu));

            return *midr ? midr : NULL;
        }
    }
    return NULL;
}

/* "revision : 2.0 (pvr 0080 0200)" */
static const char *power_id(struct reader *reader, const char *cpuinfo)
{
    const char *pvr = strstr(value_of(reader, cpuinfo, "revision") ?: "", "(pvr ");

    if (!pvr || strlen(pvr) < strlen("(pvr 0080 0200)"))
        return NULL;
    return pool_printf(&reader->scratch, "0x%.4s%.4s", pvr + 5, pvr + 10);
}

static const char *riscv_id(struct reader *reader, const char *cpuinfo)
{
    const char *vendor = value_of(reader, cpuinfo, "mvendorid");
    const char *architecture = value_of(reader, cpuinfo, "marchid");
    const char *implementation = value_of(reader, cpuinfo, "mimpid");

    if (!vendor || !architecture || !implementation)
        return NULL;
    return pool_printf(&reader->scratch, "%s-%s-%s", vendor, architecture, implementation);
}

static const char *s390_id(struct reader *reader)
{
    struct pool *pool = &reader->scratch;
    const char *sysinfo = read_file(reader, reader->machine->procfs, "sysinfo");
    const char *maker = value_of(reader, sysinfo, "Manufacturer");
    const char *type = value_of(reader, sysinfo, "Type");
    const char *model = value_of(reader, sysinfo, "Model");
    text_list parts, facility;

    if (!maker || !type || !model)
        return NULL;
    parts = text_split(pool, pool_printf(pool, "%s %s %s", maker, type, model), BLANKS);
    /* "CPU-MF: Counter facility: version=3.7 authorization=002f", which z/VM guests lack. */
    facility = text_split(pool, read_file(reader, reader->machine->procfs, "service_levels"), "\n");
    list_each (line, &facility) {
        text_list words = text_split(pool, text_after(*line, "CPU-MF:") ?: "", BLANKS);

        list_each (word, &words)
            if (text_after(*word, "version=") || text_after(*word, "authorization="))
                list_add(pool, &parts, strchr(*word, '=') + 1);
    }
    return text_join(pool, &parts, ",", SIZE_MAX);
}

static const char *other_id(struct reader *reader, const struct pmu *core, const char *cpuinfo)
{
    const char *id = arm_id(reader, core) ?: power_id(reader, cpuinfo);

    return id ?: riscv_id(reader, cpuinfo) ?: s390_id(reader);
}

static bool is_x86(const char *model)
{
    return text_after(model, "intel-") || text_after(model, "amd-") || text_after(model, "x86-");
}

const char *cpuid_read(struct pool *pool, const struct machine *machine, const struct pmu *core)
{
    struct reader reader = {.machine = machine};
    const char *id = getenv("PERF_CPUID");

    if (!id || !*id) {
        const char *cpuinfo = read_file(&reader, machine->procfs, "cpuinfo");

        if (is_x86(machine->topology.model))
            id = x86_id(&reader, cpuinfo);
        else
            id = other_id(&reader, core, cpuinfo);
    }
    id = id && !reader.transient_error ? pool_copy(pool, id) : NULL;
    pool_free(&reader.scratch);
    errno = reader.transient_error;
    return id;
}
