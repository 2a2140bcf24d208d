/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Linked in place of monitor/bpf.c. The cgroups that a test puts on a CPU share its time equally.
 */
#include "unit/simulated.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/table.h"
#include "monitor/bpf.h"
#include "plan/plan.h"

struct bpf {
    struct pool pool;
    struct bpf_request request;
    int *fds;                /* by CPU and column */
    struct cpu_state **cpus; /* by CPU */
    char *rows;
    size_t row_size;
    LIST(uint32_t) free_rows;
    struct table known;
    LIST(struct cgroup_news) news;
};

static struct {
    struct pool pool;
    struct bpf *loaded;
    LIST(const struct simulated_cgroup *) running[SIMULATED_CPUS];
} state;

void simulated_reset_bpf(void)
{
    pool_free(&state.pool);
    memset(&state, 0, sizeof(state));
}

static uint32_t find_row(struct bpf *bpf, const struct simulated_cgroup *cgroup)
{
    struct known_cgroup *known =
        cgroup ? table_get(&bpf->known, &cgroup->id, sizeof(uint64_t)) : NULL;
    uint32_t above, row = known ? known->row : NO_ROW;

    if (!cgroup || (known && known->is_announced))
        return row;
    if (!known && bpf->free_rows.count)
        row = kernel_bpf_reserve(bpf, cgroup->id);
    if (row != NO_ROW)
        ((struct known_cgroup *)table_get(&bpf->known, &cgroup->id, sizeof(uint64_t)))
            ->is_announced = true;
    list_add(&bpf->pool, &bpf->news,
             {cgroup->id, cgroup->parent ? cgroup->parent->id : 0, row, ""});
    snprintf(list_last(&bpf->news)->name, CGROUP_NAME_SIZE, "%s", cgroup->name);
    above = find_row(bpf, cgroup->parent);
    return row == NO_ROW ? above : row;
}

static void charge(struct bpf *bpf, int cpu)
{
    struct cpu_state *own = bpf->cpus[cpu];
    struct event_reading shares[ATTRIBUTED_MAX] = {{0}};
    size_t count = state.running[cpu].count;

    for (unsigned column = 0; column < bpf->request.columns; column++) {
        int fd = bpf->fds[(size_t)cpu * bpf->request.columns + column];
        struct event_reading *last = &own->last[column], now = {.enabled_ns = NO_READING};

        if (fd >= 0)
            now = simulated_reading(fd);
        if (count && fd >= 0 && last->enabled_ns != NO_READING)
            shares[column] = (struct event_reading){(now.count - last->count) / count,
                                                    (now.enabled_ns - last->enabled_ns) / count,
                                                    (now.running_ns - last->running_ns) / count};
        *last = now;
    }
    list_each (cgroup, &state.running[cpu]) {
        uint32_t index = find_row(bpf, *cgroup);
        struct cgroup_row *row =
            index == NO_ROW ? NULL : kernel_bpf_row(bpf, own->generation, index);

        for (unsigned column = 0; row && column < bpf->request.columns; column++) {
            row->is_used = true;
            row->sums[column].count += shares[column].count;
            row->sums[column].enabled_ns += shares[column].enabled_ns;
            row->sums[column].running_ns += shares[column].running_ns;
        }
    }
}

void simulated_run(int cpu, const struct simulated_cgroup *const *cgroups, size_t count)
{
    if (state.loaded && state.loaded->cpus[cpu]->is_attached)
        charge(state.loaded, cpu);
    state.running[cpu].count = 0;
    for (size_t i = 0; i < count; i++)
        list_add(&state.pool, &state.running[cpu], cgroups[i]);
}

bool kernel_bpf_is_built(void)
{
    return true;
}

int kernel_bpf_load(const struct bpf_request *request, struct bpf **loaded,
                    struct bpf_features *features)
{
    size_t readings = request->columns * sizeof(struct event_reading);
    struct bpf *bpf;

    if (!simulated.has_bpf)
        return -EPERM;
    *loaded = state.loaded = bpf = memory_checked(calloc(1, sizeof(*bpf)));
    *features = (struct bpf_features){.has_names = true};
    bpf->request = *request;
    bpf->fds = pool_alloc(&bpf->pool, (size_t)request->cpus * request->columns, sizeof(int));
    memset(bpf->fds, -1, (size_t)request->cpus * request->columns * sizeof(int));
    bpf->cpus = pool_alloc(&bpf->pool, request->cpus, sizeof(*bpf->cpus));
    for (unsigned cpu = 0; cpu < request->cpus; cpu++)
        bpf->cpus[cpu] = pool_alloc(&bpf->pool, 1, sizeof(struct cpu_state) + readings);
    bpf->row_size = sizeof(struct cgroup_row) + readings;
    bpf->rows = pool_alloc(&bpf->pool, (size_t)2 * request->rows, bpf->row_size);
    for (uint32_t row = request->rows; row-- > 0;)
        kernel_bpf_free_row(bpf, row);
    return 0;
}

void kernel_bpf_free(struct bpf *bpf)
{
    if (!bpf)
        return;
    state.loaded = state.loaded == bpf ? NULL : state.loaded;
    pool_free(&bpf->pool);
    free(bpf);
}

int kernel_bpf_attach(struct bpf *bpf, int cpu)
{
    for (unsigned column = 0; !bpf->cpus[cpu]->is_attached && column < bpf->request.columns;
         column++)
        bpf->cpus[cpu]->last[column].enabled_ns = NO_READING;
    bpf->cpus[cpu]->is_attached = true;
    return 0;
}

void kernel_bpf_detach(struct bpf *bpf, int cpu)
{
    bpf->cpus[cpu]->is_attached = false;
}

int kernel_bpf_set_event(struct bpf *bpf, int cpu, unsigned column, int fd)
{
    bpf->fds[(size_t)cpu * bpf->request.columns + column] = fd;
    return 0;
}

int kernel_bpf_flush(struct bpf *bpf, int cpu, unsigned generation)
{
    if (bpf->cpus[cpu]->is_attached) {
        /* Going offline was a switch to the idle task. */
        charge(bpf, cpu);
        simulated.calls_on[cpu]++;
        if (!simulated_is_online(cpu))
            return -ENXIO;
    }
    bpf->cpus[cpu]->generation = generation;
    return 0;
}

const struct cpu_state *kernel_bpf_cpu(const struct bpf *bpf, int cpu)
{
    return bpf->cpus[cpu];
}

struct cgroup_row *kernel_bpf_row(struct bpf *bpf, unsigned generation, uint32_t row)
{
    return (void *)(bpf->rows + ((size_t)generation * bpf->request.rows + row) * bpf->row_size);
}

int kernel_bpf_news_fd(const struct bpf *bpf)
{
    (void)bpf;
    return -1;
}

void kernel_bpf_read_news(struct bpf *bpf, bpf_news_visitor *visit, void *visit_state)
{
    list_each (news, &bpf->news)
        visit(visit_state, news);
    bpf->news.count = 0;
}

struct program_variables kernel_bpf_variables(const struct bpf *bpf)
{
    (void)bpf;
    return (struct program_variables){0};
}

uint32_t kernel_bpf_reserve(struct bpf *bpf, uint64_t id)
{
    struct known_cgroup *known;

    if (!bpf->free_rows.count || table_get(&bpf->known, &id, sizeof(id)))
        return NO_ROW;
    known = pool_new(&bpf->pool, struct known_cgroup);
    known->row = bpf->free_rows.at[--bpf->free_rows.count];
    table_put(&bpf->pool, &bpf->known, pool_slice(&bpf->pool, (const char *)&id, sizeof(id)),
              sizeof(id), known);
    return known->row;
}

void kernel_bpf_forget(struct bpf *bpf, uint64_t id)
{
    table_put(&bpf->pool, &bpf->known, pool_slice(&bpf->pool, (const char *)&id, sizeof(id)),
              sizeof(id), NULL);
}

void kernel_bpf_free_row(struct bpf *bpf, uint32_t row)
{
    list_add(&bpf->pool, &bpf->free_rows, row);
}
