/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Linked in place of monitor/bpf.c. The cgroups that a test puts on a CPU share its time equally.
 */
#include "unit/simulated.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/table.h"
#include "monitor/bpf.h"
#include "monitor/slot_sums.h"
#include "plan/plan.h"

struct bpf {
    struct pool pool;
    struct bpf_request request;
    struct program_variables variables;
    int *fds;                /* by CPU and column */
    struct cpu_state **cpus; /* by CPU */
    char *slots;
    LIST(uint32_t) free_slots;
    struct table known;
    LIST(struct notice) notices;
};

static struct {
    struct pool pool;
    LIST(struct bpf *) loaded;
    LIST(const struct simulated_cgroup *) running[SIMULATED_CPUS];
} state;

void simulated_reset_bpf(void)
{
    pool_free(&state.pool);
    memset(&state, 0, sizeof(state));
}

void simulated_stop_cgroups(void)
{
    memset(state.running, 0, sizeof(state.running));
}

static struct known *known_cgroup(const struct bpf *bpf, uint64_t id)
{
    return table_get(&bpf->known, &id, sizeof(id));
}

static struct known *add_known(struct bpf *bpf, uint64_t id)
{
    struct known *known =
        table_get_or_add(&bpf->pool, &bpf->known, &id, sizeof(id), sizeof(*known));

    known->slot = bpf->free_slots.count ? bpf->free_slots.at[--bpf->free_slots.count] : NO_SLOT;
    return known;
}

static uint32_t find_slot(struct bpf *bpf, const struct simulated_cgroup *cgroup,
                          enum notice_type type)
{
    uint32_t above = cgroup->parent ? find_slot(bpf, cgroup->parent, NOTICE_CGROUP_FOUND) : NO_SLOT;
    const struct known *known = known_cgroup(bpf, cgroup->id);

    if (!known) {
        known = add_known(bpf, cgroup->id);
        list_add(&bpf->pool, &bpf->notices,
                 {type, known->slot, cgroup->id, cgroup->parent ? cgroup->parent->id : 0,
                  .time = clock_now()});
        snprintf(list_last(&bpf->notices)->name, CGROUP_NAME_SIZE, "%s", cgroup->name);
    }
    return known->slot == NO_SLOT ? above : known->slot;
}

void simulated_mkdir(const struct simulated_cgroup *cgroup)
{
    list_each (bpf, &state.loaded)
        find_slot(*bpf, cgroup, NOTICE_CGROUP_MADE);
}

void simulated_rmdir(const struct simulated_cgroup *cgroup)
{
    list_each (each, &state.loaded) {
        struct bpf *bpf = *each;

        kernel_bpf_forget(bpf, SLOT_CGROUP, cgroup->id);
        list_add(&bpf->pool, &bpf->notices,
                 {NOTICE_CGROUP_REMOVED, NO_SLOT, cgroup->id, .time = clock_now()});
    }
}

/* Each event's own times stand in for those that the program would take from its group. */
static struct event_sums read_column(struct bpf *bpf, int cpu, unsigned index, uint64_t slice_ns)
{
    struct cpu_column *column = &bpf->cpus[cpu]->columns[index];
    struct event_reading last = column->last, now;

    if (column->mode < READ_TIMES)
        return (struct event_sums){.lost_ns = column->mode == READ_LOST ? slice_ns : 0};
    now = column->last = simulated_reading(bpf->fds[(size_t)cpu * bpf->request.columns + index]);
    return (struct event_sums){
        now.count - last.count, now.enabled_ns - last.enabled_ns,
        (now.enabled_ns - last.enabled_ns) - (now.running_ns - last.running_ns), 0};
}

static void end_slice(struct bpf *bpf, int cpu)
{
    struct cpu_state *own = bpf->cpus[cpu];
    struct event_sums shares[ATTRIBUTED_MAX];
    uint64_t slice_ns = clock_now() - own->since, count = state.running[cpu].count ?: 1;

    own->since += slice_ns;
    for (unsigned i = 0; i < bpf->request.columns; i++) {
        struct event_sums sums = read_column(bpf, cpu, i, slice_ns);

        shares[i] = (struct event_sums){sums.count / count, sums.enabled_ns / count,
                                        sums.missed_ns / count, sums.lost_ns / count};
    }
    list_each (cgroup, &state.running[cpu]) {
        uint32_t index = find_slot(bpf, *cgroup, NOTICE_CGROUP_FOUND);
        struct slot *slot = index == NO_SLOT ? NULL : kernel_bpf_slot(bpf, own->generation, index);

        if (!slot)
            continue;
        slot->is_used = true;
        slot->ran_ns += slice_ns / count;
        for (unsigned i = 0; i < bpf->request.columns; i++)
            event_sums_add(&slot->sums[i], &shares[i]);
    }
}

void simulated_run(int cpu, const struct simulated_cgroup *const *cgroups, size_t count)
{
    list_each (bpf, &state.loaded)
        if ((*bpf)->cpus[cpu]->is_active)
            end_slice(*bpf, cpu);
    state.running[cpu].count = 0;
    for (size_t i = 0; i < count; i++)
        list_add(&state.pool, &state.running[cpu], cgroups[i]);
}

bool kernel_bpf_is_built(void)
{
    return true;
}

int kernel_bpf_load(const struct bpf_request *request, const struct bpf *replaced,
                    struct bpf **loaded)
{
    uint32_t slots = request->slots[SLOT_CGROUP];
    struct bpf *bpf;

    (void)replaced;
    if (!simulated.has_bpf)
        return -EPERM;
    *loaded = bpf = memory_checked(calloc(1, sizeof(*bpf)));
    list_add(&state.pool, &state.loaded, bpf);
    bpf->request = *request;
    bpf->fds = pool_alloc(&bpf->pool, (size_t)request->cpus * request->columns, sizeof(int));
    bpf->cpus = pool_alloc(&bpf->pool, request->cpus, sizeof(*bpf->cpus));
    for (unsigned cpu = 0; cpu < request->cpus; cpu++)
        bpf->cpus[cpu] = pool_alloc(
            &bpf->pool, 1, sizeof(struct cpu_state) + request->columns * sizeof(struct cpu_column));
    bpf->slots = pool_alloc(&bpf->pool, (size_t)2 * (slots + request->slots[SLOT_TASK]),
                            slot_size(request->columns));
    while (slots > 0)
        kernel_bpf_free_slot(bpf, --slots);
    return 0;
}

void kernel_bpf_free(struct bpf *bpf)
{
    list_each (each, &state.loaded)
        if (*each == bpf)
            *each = state.loaded.at[--state.loaded.count];
    pool_free(&bpf->pool);
    free(bpf);
}

/* Nothing preempts the agent here, so its own flushes are soon enough. */
int kernel_bpf_take_charge(struct bpf *bpf)
{
    (void)bpf;
    return 0;
}

int kernel_bpf_attach(struct bpf *bpf, bool is_attached)
{
    (void)bpf, (void)is_attached;
    return 0;
}

int kernel_bpf_set_event(struct bpf *bpf, int cpu, unsigned column, int fd)
{
    bpf->fds[(size_t)cpu * bpf->request.columns + column] = fd;
    return 0;
}

int kernel_bpf_flush(struct bpf *bpf, struct flush_request request)
{
    int cpu = (int)request.cpu;
    struct cpu_state *own = bpf->cpus[cpu];

    if (request.action != FLUSH_OFFLINE) {
        /* Going offline was a switch to the idle task. */
        if (own->is_active)
            end_slice(bpf, cpu);
        simulated.calls_on[cpu]++;
        if (!simulated_is_online(cpu))
            return -ENXIO;
    }
    for (unsigned i = 0; i < bpf->request.columns && request.action == FLUSH_AND_COUNT; i++) {
        own->columns[i].mode = own->columns[i].next_mode;
        read_column(bpf, cpu, i, 0);
    }
    own->since = clock_now();
    own->generation = (uint32_t)request.generation;
    own->is_active = request.action == FLUSH_AND_COUNT;
    return 0;
}

struct cpu_state *kernel_bpf_cpu(struct bpf *bpf, int cpu)
{
    return bpf->cpus[cpu];
}

struct slot *kernel_bpf_slot(struct bpf *bpf, unsigned generation, uint32_t slot)
{
    return (void *)(bpf->slots + (2 * (size_t)slot + generation) * slot_size(bpf->request.columns));
}

volatile struct program_variables *kernel_bpf_variables(struct bpf *bpf)
{
    return &bpf->variables;
}

int kernel_bpf_notices_fd(const struct bpf *bpf)
{
    (void)bpf;
    return -1;
}

void kernel_bpf_read_notices(struct bpf *bpf, notice_visitor *visit, void *visit_state)
{
    list_each (notice, &bpf->notices)
        visit(visit_state, notice);
    bpf->notices.count = 0;
}

uint32_t kernel_bpf_add_cgroup(struct bpf *bpf, uint64_t id, bool is_known)
{
    if (!bpf->free_slots.count || is_known != (known_cgroup(bpf, id) != NULL))
        return NO_SLOT;
    return add_known(bpf, id)->slot;
}

void kernel_bpf_skip_cgroup(struct bpf *bpf, uint64_t id)
{
    if (known_cgroup(bpf, id))
        known_cgroup(bpf, id)->slot = NO_SLOT;
}

bool kernel_bpf_knows(struct bpf *bpf, enum slot_kind kind, uint64_t id)
{
    return kind == SLOT_CGROUP && known_cgroup(bpf, id);
}

void kernel_bpf_forget(struct bpf *bpf, enum slot_kind kind, uint64_t id)
{
    if (kind == SLOT_CGROUP)
        table_remove(&bpf->known, &id, sizeof(id));
}

void kernel_bpf_free_slot(struct bpf *bpf, uint32_t slot)
{
    list_add(&bpf->pool, &bpf->free_slots, slot);
}
