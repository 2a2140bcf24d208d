/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/bpf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "common/pool.h"
#include "common/trace.h"

#include <attribute.skel.h>

enum {
    CACHE_LINE_SIZE = 64,
    /* The program remembers this many cgroups beside those that have slots. */
    UNCHOSEN_CGROUPS = 16384
};

/*
 * The tracepoints for on_move(). Linux 6.5 has the first, at each call of a function on a given
 * CPU. Before that, each architecture has its own for the interrupt that brings the call, and a
 * task that moves itself takes no interrupt.
 */
static const char *const move_tracepoints[] = {"csd_function_entry", "call_function_single_entry",
                                               "ipi_entry",          "doorbell_entry",
                                               "irq_entry",          "cgroup_attach_task"};

struct mapping {
    char *memory;
    size_t size, stride;
};

struct bpf {
    struct bpf_request request;
    struct attribute *skeleton;
    struct bpf_link *move_links[COUNT_OF(move_tracepoints)];
    struct ring_buffer *notices;
    notice_visitor *visit;
    void *visit_state;
    struct mapping cpus, slots;
};

bool kernel_bpf_is_built(void)
{
    return true;
}

__attribute__((format(printf, 2, 0))) static int trace_libbpf(enum libbpf_print_level level,
                                                              const char *format, va_list arguments)
{
    struct pool scratch = {0};
    char *rest = level == LIBBPF_WARN ? pool_vprintf(&scratch, format, arguments) : NULL;

    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            trace(TRACE_GROUPS, "%s", line);
    pool_free(&scratch);
    return 0;
}

static uint32_t slot_count(const struct bpf *bpf)
{
    return bpf->request.slots[SLOT_CGROUP] + bpf->request.slots[SLOT_TASK];
}

static uint32_t rest_slot(const struct bpf *bpf)
{
    return slot_count(bpf) - 1;
}

/* Whole cache lines, so that no two CPUs write to one. */
static void size_array(struct bpf_map *map, uint32_t entries, size_t value_size)
{
    bpf_map__set_max_entries(map, entries);
    bpf_map__set_value_size(map, (uint32_t)roundup(value_size, CACHE_LINE_SIZE));
}

static int load(struct bpf *bpf, const struct bpf *replaced)
{
    const struct bpf_request *request = &bpf->request;
    struct attribute *skeleton = bpf->skeleton = attribute__open();
    uint32_t tasks = request->slots[SLOT_TASK], kinds = tasks ? SLOT_KINDS : 1;
    size_t sums_size = request->columns * sizeof(struct event_sums);

    if (!skeleton)
        return -errno;
    skeleton->rodata->settings = (struct program_settings){
        .columns = request->columns,
        .slots = slot_count(bpf),
        .kinds = kinds,
        .by_thread = request->by_thread,
        .serial = replaced ? replaced->skeleton->rodata->settings.serial + 1 : 0,
        .rest_slot = rest_slot(bpf)};
    size_array(skeleton->maps.cpus, request->cpus,
               sizeof(struct cpu_state) + request->columns * sizeof(struct cpu_column));
    size_array(skeleton->maps.cache, request->cpus * kinds * CACHE_ENTRIES,
               sizeof(struct cache_entry) + sums_size);
    size_array(skeleton->maps.slots, 2 * slot_count(bpf), sizeof(struct slot) + sums_size);
    bpf_map__set_max_entries(skeleton->maps.events, request->cpus * request->columns);
    bpf_map__set_max_entries(skeleton->maps.cgroup_slots, request->slots[SLOT_CGROUP]);
    bpf_map__set_max_entries(skeleton->maps.known_cgroups,
                             request->slots[SLOT_CGROUP] + UNCHOSEN_CGROUPS);
    /* No map may be empty, and the rest's slot has no task. */
    bpf_map__set_max_entries(skeleton->maps.task_slots, MAX(tasks, 1));
    bpf_map__set_max_entries(skeleton->maps.known_tasks, MAX(tasks, 2) - 1);
    bpf_map__set_max_entries(skeleton->maps.notices, NOTICES_SIZE);
    bpf_program__set_autoload(skeleton->progs.on_start, tasks > 0);
    bpf_map__set_max_entries(skeleton->maps.in_charge, 1);
    if (replaced && bpf_map__reuse_fd(skeleton->maps.in_charge,
                                      bpf_map__fd(replaced->skeleton->maps.in_charge)))
        return -errno;
    if (attribute__load(skeleton))
        return -errno;
    /* libbpf maps the variables only if its own trial of such a map succeeded. */
    return skeleton->bss && skeleton->rodata ? 0 : -EOPNOTSUPP;
}

static int map_memory(const struct bpf_map *map, struct mapping *mapping)
{
    size_t stride = bpf_map__value_size(map), size = stride * bpf_map__max_entries(map);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    if (memory == MAP_FAILED)
        return -errno;
    *mapping = (struct mapping){memory, size, stride};
    return 0;
}

static void unmap_memory(const struct mapping *mapping)
{
    if (mapping->memory)
        munmap(mapping->memory, mapping->size);
}

static int take_notice(void *state, void *data, size_t size)
{
    struct bpf *bpf = state;
    struct notice notice = {0};

    /* The last byte stays 0, and ends the name. */
    memcpy(&notice, data, MIN(size, sizeof(notice) - 1));
    bpf->visit(bpf->visit_state, &notice);
    return 0;
}

static int push_slot(struct bpf *bpf, uint32_t slot)
{
    const struct bpf_map *stack = slot < bpf->request.slots[SLOT_CGROUP]
                                      ? bpf->skeleton->maps.cgroup_slots
                                      : bpf->skeleton->maps.task_slots;

    return bpf_map_update_elem(bpf_map__fd(stack), NULL, &slot, BPF_ANY);
}

/* The lowest are taken first, so that a small host touches little memory. */
static int push_all_slots(struct bpf *bpf)
{
    uint32_t count = bpf->request.slots[SLOT_TASK] ? rest_slot(bpf) : slot_count(bpf);
    int error = 0;

    while (count > 0 && !error)
        error = push_slot(bpf, --count);
    return error;
}

static int attach(const struct bpf_program *program, struct bpf_link **link)
{
    *link = bpf_program__attach(program);
    return *link ? 0 : -errno;
}

static int start(struct bpf *bpf)
{
    struct attribute *skeleton = bpf->skeleton;
    int error = map_memory(skeleton->maps.cpus, &bpf->cpus);

    error = error ?: map_memory(skeleton->maps.slots, &bpf->slots);
    error = error ?: push_all_slots(bpf);
    if (error)
        return error;
    bpf->notices = ring_buffer__new(kernel_bpf_notices_fd(bpf), take_notice, bpf, NULL);
    if (!bpf->notices)
        return -errno;
    if (bpf->request.slots[SLOT_TASK]) {
        LIBBPF_OPTS(bpf_test_run_opts, options);

        error = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.on_start), &options);
    }
    /* Deaths first, so that none is missed of a cgroup whose birth was seen. */
    error = error ?: attach(skeleton->progs.on_rmdir, &skeleton->links.on_rmdir);
    error = error ?: attach(skeleton->progs.on_mkdir, &skeleton->links.on_mkdir);
    return error ?: attach(skeleton->progs.on_exec, &skeleton->links.on_exec);
}

int kernel_bpf_load(const struct bpf_request *request, const struct bpf *replaced,
                    struct bpf **loaded)
{
    struct bpf *bpf = memory_checked(calloc(1, sizeof(*bpf)));
    int error;

    libbpf_set_print(trace_libbpf);
    bpf->request = *request;
    if ((error = load(bpf, replaced) ?: start(bpf)))
        kernel_bpf_free(bpf);
    else
        *loaded = bpf;
    return error;
}

int kernel_bpf_take_charge(struct bpf *bpf)
{
    uint32_t serial = bpf->skeleton->rodata->settings.serial;

    return bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.in_charge), &(uint32_t){0}, &serial,
                               BPF_ANY);
}

static void detach(struct bpf *bpf)
{
    bpf_link__destroy(bpf->skeleton->links.on_switch);
    bpf->skeleton->links.on_switch = NULL;
    for (size_t i = 0; i < COUNT_OF(bpf->move_links); i++) {
        bpf_link__destroy(bpf->move_links[i]);
        bpf->move_links[i] = NULL;
    }
}

void kernel_bpf_free(struct bpf *bpf)
{
    if (bpf->skeleton)
        detach(bpf);
    ring_buffer__free(bpf->notices);
    unmap_memory(&bpf->cpus);
    unmap_memory(&bpf->slots);
    attribute__destroy(bpf->skeleton);
    free(bpf);
}

static int attach_moves(struct bpf *bpf)
{
    size_t attached = 0;

    for (size_t i = 0; i < COUNT_OF(move_tracepoints) && !bpf->move_links[0]; i++) {
        bpf->move_links[i] =
            bpf_program__attach_raw_tracepoint(bpf->skeleton->progs.on_move, move_tracepoints[i]);
        if (!bpf->move_links[i] && errno != ENOENT)
            return -errno;
        if (bpf->move_links[i])
            attached++;
    }
    /* Every kernel has the last one, which is not enough. */
    return bpf->move_links[0] || attached > 1 ? 0 : -ENOENT;
}

int kernel_bpf_attach(struct bpf *bpf, bool is_attached)
{
    struct attribute *skeleton = bpf->skeleton;
    int error = 0;

    if (is_attached && !skeleton->links.on_switch)
        error = attach(skeleton->progs.on_switch, &skeleton->links.on_switch) ?: attach_moves(bpf);
    if (!is_attached || error)
        detach(bpf);
    return error;
}

int kernel_bpf_set_event(struct bpf *bpf, int cpu, unsigned column, int fd)
{
    uint32_t key = (uint32_t)cpu * bpf->request.columns + column;
    int events = bpf_map__fd(bpf->skeleton->maps.events);

    if (fd < 0)
        return bpf_map_delete_elem(events, &key);
    return bpf_map_update_elem(events, &key, &fd, BPF_ANY);
}

int kernel_bpf_flush(struct bpf *bpf, struct flush_request request)
{
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &request, .ctx_size_in = sizeof(request));

    if (request.action != FLUSH_OFFLINE) {
        options.flags = BPF_F_TEST_RUN_ON_CPU;
        options.cpu = (uint32_t)request.cpu;
    }
    return bpf_prog_test_run_opts(bpf_program__fd(bpf->skeleton->progs.on_flush), &options);
}

struct cpu_state *kernel_bpf_cpu(struct bpf *bpf, int cpu)
{
    return (void *)(bpf->cpus.memory + (size_t)cpu * bpf->cpus.stride);
}

struct slot *kernel_bpf_slot(struct bpf *bpf, unsigned generation, uint32_t slot)
{
    return (void *)(bpf->slots.memory +
                    ((size_t)generation * slot_count(bpf) + slot) * bpf->slots.stride);
}

volatile struct program_variables *kernel_bpf_variables(struct bpf *bpf)
{
    return &bpf->skeleton->bss->variables;
}

int kernel_bpf_notices_fd(const struct bpf *bpf)
{
    return bpf_map__fd(bpf->skeleton->maps.notices);
}

void kernel_bpf_read_notices(struct bpf *bpf, notice_visitor *visit, void *state)
{
    bpf->visit = visit;
    bpf->visit_state = state;
    ring_buffer__consume(bpf->notices);
}

static int known_fd(const struct bpf *bpf, enum slot_kind kind)
{
    return bpf_map__fd(kind == SLOT_CGROUP ? bpf->skeleton->maps.known_cgroups
                                           : bpf->skeleton->maps.known_tasks);
}

uint32_t kernel_bpf_add_cgroup(struct bpf *bpf, uint64_t id, bool is_known)
{
    struct known known = {0};

    if (bpf_map_lookup_and_delete_elem(bpf_map__fd(bpf->skeleton->maps.cgroup_slots), NULL,
                                       &known.slot) < 0)
        return NO_SLOT;
    if (!bpf_map_update_elem(known_fd(bpf, SLOT_CGROUP), &id, &known,
                             is_known ? BPF_EXIST : BPF_NOEXIST))
        return known.slot;
    push_slot(bpf, known.slot);
    return NO_SLOT;
}

void kernel_bpf_skip_cgroup(struct bpf *bpf, uint64_t id)
{
    bpf_map_update_elem(known_fd(bpf, SLOT_CGROUP), &id, &(struct known){.slot = NO_SLOT},
                        BPF_EXIST);
}

bool kernel_bpf_knows(struct bpf *bpf, enum slot_kind kind, uint64_t id)
{
    return bpf_map_lookup_elem(known_fd(bpf, kind), &id, &(struct known){0}) != -ENOENT;
}

void kernel_bpf_forget(struct bpf *bpf, enum slot_kind kind, uint64_t id)
{
    bpf_map_delete_elem(known_fd(bpf, kind), &id);
}

void kernel_bpf_free_slot(struct bpf *bpf, uint32_t slot)
{
    push_slot(bpf, slot);
}
