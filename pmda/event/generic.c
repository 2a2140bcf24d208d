/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/generic.h"

#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

/* In each table an entry's position is the kernel's number for it, and its first name is usual. */
struct names {
    const char *names[5];
    const char *description;
};

static const struct names hardware[] = {
    {{"cycles", "cpu-cycles"}, "Core clock cycles while not halted"},
    {{"instructions"}, "Instructions retired"},
    {{"cache-references"}, "Cache accesses; which cache depends on the CPU"},
    {{"cache-misses"}, "Cache misses; which cache depends on the CPU"},
    {{"branches", "branch-instructions"}, "Branch instructions retired"},
    {{"branch-misses"}, "Mispredicted branches"},
    {{"bus-cycles"}, "Bus clock cycles"},
    {{"stalled-cycles-frontend", "idle-cycles-frontend"}, "Cycles stalled in the front end"},
    {{"stalled-cycles-backend", "idle-cycles-backend"}, "Cycles stalled in the back end"},
    {{"ref-cycles"}, "Cycles while not halted, at a clock that ignores frequency scaling"},
};

static const struct names software[] = {
    {{"cpu-clock"}, "Nanoseconds on the CPU's clock, idle or not"},
    {{"task-clock"}, "Nanoseconds during which the event was scheduled"},
    {{"page-faults", "faults"}, "Page faults"},
    {{"context-switches", "cs"}, "Context switches"},
    {{"cpu-migrations", "migrations"}, "Tasks that moved to this CPU"},
    {{"minor-faults"}, "Page faults served without I/O"},
    {{"major-faults"}, "Page faults that needed I/O"},
    {{"alignment-faults"}, "Unaligned accesses that the kernel mended"},
    {{"emulation-faults"}, "Instructions that the kernel emulated"},
    {{"dummy"}, "An event that counts nothing"},
    {{"bpf-output"}, "A channel for BPF programs; it counts nothing"},
    {{"cgroup-switches"}, "Context switches to a task of another cgroup"},
};

static const struct names caches[] = {
    {{"L1-dcache", "l1-d", "l1d", "L1-data"}, "Level 1 data cache"},
    {{"L1-icache", "l1-i", "l1i", "L1-instruction"}, "Level 1 instruction cache"},
    {{"LLC", "L2"}, "Last-level cache"},
    {{"dTLB", "d-tlb", "Data-TLB"}, "Data TLB"},
    {{"iTLB", "i-tlb", "Instruction-TLB"}, "Instruction TLB"},
    {{"branch", "branches", "bpu", "btb", "bpc"}, "Branch predictor"},
    {{"node"}, "Local memory"},
};

static const struct names operations[] = {
    {{"loads", "load", "read"}, "read"},
    {{"stores", "store", "write"}, "write"},
    {{"prefetches", "prefetch", "speculative-read", "speculative-load"}, "prefetch"},
};

static const struct names results[] = {
    {{"refs", "Reference", "ops", "access"}, "accesses"},
    {{"misses", "miss"}, "misses"},
};

/* If the text begins with a name and then ends or has a dash: steps past them, else gives -1. */
static int take(const struct names *table, size_t count, const char **text, bool whole)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t n = 0; n < COUNT_OF(table->names) && table[i].names[n]; n++) {
            size_t length = strlen(table[i].names[n]);
            char start[32] = "";
            const char *rest;

            strncat(start, *text, length);
            if (!text_alike(start, table[i].names[n]))
                continue;
            rest = *text + length;
            if (!*rest || (!whole && strchr("-_", *rest) && rest[1])) {
                *text = rest + (*rest != '\0');
                return (int)i;
            }
        }
    }
    return -1;
}

static bool cache_can(size_t cache, size_t operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static const char *describe_cache(struct pool *pool, size_t cache, size_t operation, size_t result)
{
    return pool_printf(pool, "%s %s %s", caches[cache].description,
                       operations[operation].description, results[result].description);
}

/* CACHE, then an operation and a result in either order; they default to read and access. */
static const char *find_cache(struct pool *pool, const char *name, struct encoding *encoding)
{
    int cache = take(caches, COUNT_OF(caches), &name, false);
    int operation = take(operations, COUNT_OF(operations), &name, false);
    int result = take(results, COUNT_OF(results), &name, false);

    if (operation < 0)
        operation = take(operations, COUNT_OF(operations), &name, false);
    operation = operation < 0 ? PERF_COUNT_HW_CACHE_OP_READ : operation;
    result = result < 0 ? PERF_COUNT_HW_CACHE_RESULT_ACCESS : result;
    if (cache < 0 || *name || !cache_can((size_t)cache, (size_t)operation))
        return NULL;
    *encoding = (struct encoding){.type = PERF_TYPE_HW_CACHE,
                                  .config = {(uint64_t)(cache | operation << 8 | result << 16)}};
    return describe_cache(pool, (size_t)cache, (size_t)operation, (size_t)result);
}

const char *generic_find(struct pool *pool, const char *name, struct encoding *encoding)
{
    int found;

    if ((found = take(hardware, COUNT_OF(hardware), &name, true)) >= 0) {
        *encoding = (struct encoding){.type = PERF_TYPE_HARDWARE, .config = {(uint64_t)found}};
        return hardware[found].description;
    }
    if ((found = take(software, COUNT_OF(software), &name, true)) >= 0) {
        *encoding = (struct encoding){.type = PERF_TYPE_SOFTWARE, .config = {(uint64_t)found}};
        return software[found].description;
    }
    return find_cache(pool, name, encoding);
}

bool generic_raw(const char *name, uint64_t *config)
{
    char *end;

    if (name[0] != 'r' || !isxdigit((unsigned char)name[1]))
        return false;
    errno = 0;
    *config = strtoull(name + 1, &end, 16);
    return !errno && !*end;
}

/* "LLC-loads", and then "LLC-load-misses". */
static void visit_cache(struct pool *pool, size_t cache, size_t operation, generic_visitor *visit,
                        void *state)
{
    const char *name = caches[cache].names[0];
    const char *plural = operations[operation].names[0], *singular = operations[operation].names[1];

    visit(state, pool_printf(pool, "%s-%s", name, plural), PERF_TYPE_HW_CACHE,
          describe_cache(pool, cache, operation, PERF_COUNT_HW_CACHE_RESULT_ACCESS));
    visit(state, pool_printf(pool, "%s-%s-misses", name, singular), PERF_TYPE_HW_CACHE,
          describe_cache(pool, cache, operation, PERF_COUNT_HW_CACHE_RESULT_MISS));
}

void generic_each(struct pool *pool, generic_visitor *visit, void *state)
{
    for (size_t i = 0; i < COUNT_OF(hardware); i++)
        visit(state, hardware[i].names[0], PERF_TYPE_HARDWARE, hardware[i].description);
    for (size_t i = 0; i < COUNT_OF(software); i++)
        visit(state, software[i].names[0], PERF_TYPE_SOFTWARE, software[i].description);
    for (size_t cache = 0; cache < COUNT_OF(caches); cache++)
        for (size_t operation = 0; operation < COUNT_OF(operations); operation++)
            if (cache_can(cache, operation))
                visit_cache(pool, cache, operation, visit, state);
}
