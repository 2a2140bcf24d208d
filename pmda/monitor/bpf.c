/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/bpf.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "common/pool.h"
#include "common/trace.h"

#define EMBED(name)                                                                                \
    __asm__(".pushsection .rodata\n.balign 8\n" #name ": .incbin \"" BPF_OBJECTS "/" #name         \
            ".o\"\n" #name "_end:\n.popsection");                                                  \
    extern const char(name)[] __attribute__((visibility("hidden")));                               \
    extern const char name##_end[] __attribute__((visibility("hidden")))

EMBED(with_btf);
EMBED(without_btf);

enum {
    /* PERF_COUNT_SW_CGROUP_SWITCHES came in Linux 5.13, so the headers may lack it. */
    CGROUP_SWITCHES = 11,
    CACHE_LINE_SIZE = 64
};

struct mapping {
    char *memory;
    size_t size, stride;
};

struct bpf {
    struct bpf_request request;
    struct bpf_object *object;
    struct bpf_link *move_link;
    struct ring_buffer *news;
    bpf_news_visitor *visit;
    void *visit_state;
    struct mapping cpus, rows, variables;
    int on_switch, on_fetch, events, known, free_rows, news_fd;
    int switch_fds[]; /* by CPU; -1 where it is not attached */
};

bool kernel_bpf_is_built(void)
{
    return true;
}

__attribute__((format(printf, 2, 0))) static int trace_libbpf(enum libbpf_print_level level,
                                                              const char *format, va_list arguments)
{
    struct pool scratch = {0};

    for (char *rest = level == LIBBPF_WARN ? pool_vprintf(&scratch, format, arguments) : NULL,
              *line;
         (line = strsep(&rest, "\n"));)
        if (*line)
            trace(TRACE_GROUPS, "%s", line);
    pool_free(&scratch);
    return 0;
}

static struct bpf_map *map_called(const struct bpf *bpf, const char *name)
{
    return bpf_object__find_map_by_name(bpf->object, name);
}

static struct bpf_program *program_called(const struct bpf *bpf, const char *name)
{
    return bpf_object__find_program_by_name(bpf->object, name);
}

static void set_size(struct bpf *bpf, const char *name, size_t entries, size_t header_size)
{
    size_t size = header_size + bpf->request.columns * sizeof(struct event_reading);

    bpf_map__set_max_entries(map_called(bpf, name), (uint32_t)entries);
    if (header_size)
        bpf_map__set_value_size(map_called(bpf, name), (uint32_t)roundup(size, CACHE_LINE_SIZE));
}

static int map_memory(struct bpf *bpf, const char *name, struct mapping *mapping)
{
    const struct bpf_map *map = map_called(bpf, name);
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

static struct cpu_state *state_of(const struct bpf *bpf, int cpu)
{
    return (void *)(bpf->cpus.memory + (size_t)cpu * bpf->cpus.stride);
}

static int take_news(void *state, void *data, size_t size)
{
    struct bpf *bpf = state;
    struct cgroup_news news = {0};

    memcpy(&news, data, MIN(size, offsetof(struct cgroup_news, name) + CGROUP_NAME_SIZE - 1));
    bpf->visit(bpf->visit_state, &news);
    return 0;
}

static int load(struct bpf *bpf, struct bpf_features features)
{
    const struct bpf_request *request = &bpf->request;
    const struct program_settings settings = {request->columns, request->rows, request->is_v1,
                                              features.follows_moves};
    const char *start = features.has_names ? with_btf : without_btf;
    const char *end = features.has_names ? with_btf_end : without_btf_end;
    LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "perfevent");

    if (!(bpf->object = bpf_object__open_mem(start, (uintptr_t)end - (uintptr_t)start, &options)))
        return -errno;
    set_size(bpf, "events", (size_t)request->cpus * request->columns, 0);
    set_size(bpf, "cpus", request->cpus, sizeof(struct cpu_state));
    set_size(bpf, "cache", (size_t)request->cpus * CACHE_ENTRIES, sizeof(struct cache_entry));
    set_size(bpf, "rows", (size_t)2 * request->rows, sizeof(struct cgroup_row));
    set_size(bpf, "free_rows", request->rows, 0);
    set_size(bpf, "known", request->rows, 0);
    set_size(bpf, "news", NEWS_SIZE, 0);
    if (features.has_names)
        bpf_program__set_autoload(program_called(bpf, "on_move"), features.follows_moves);
    return bpf_map__set_initial_value(map_called(bpf, ".rodata"), &settings, sizeof(settings))
               ?: bpf_object__load(bpf->object);
}

static int start(struct bpf *bpf, struct bpf_features features)
{
    int error = map_memory(bpf, "cpus", &bpf->cpus) ?: map_memory(bpf, "rows", &bpf->rows)
                    ?: map_memory(bpf, ".bss", &bpf->variables);

    if (error)
        return error;
    bpf->on_switch = bpf_program__fd(program_called(bpf, "on_switch"));
    bpf->on_fetch = bpf_program__fd(program_called(bpf, "on_fetch"));
    bpf->events = bpf_map__fd(map_called(bpf, "events"));
    bpf->known = bpf_map__fd(map_called(bpf, "known"));
    bpf->free_rows = bpf_map__fd(map_called(bpf, "free_rows"));
    bpf->news_fd = bpf_map__fd(map_called(bpf, "news"));
    if (!(bpf->news = ring_buffer__new(bpf->news_fd, take_news, bpf, NULL)))
        return -errno;
    /* The lowest are taken first, so that a small host touches little memory. */
    for (uint32_t row = bpf->request.rows; row-- > 0;)
        if ((error = bpf_map_update_elem(bpf->free_rows, NULL, &row, BPF_ANY)))
            return error;
    if (features.follows_moves &&
        !(bpf->move_link = bpf_program__attach(program_called(bpf, "on_move"))))
        return -errno;
    return 0;
}

static int open_switch_event(int cpu)
{
    struct perf_event_attr attr = {.size = PERF_ATTR_SIZE_VER0,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = CGROUP_SWITCHES,
                                   .sample_period = 1};
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

int kernel_bpf_load(const struct bpf_request *request, struct bpf **loaded,
                    struct bpf_features *features)
{
    static const struct bpf_features choices[] = {{true, true}, {true, false}, {false, false}};
    int error = -ENOSYS;

    libbpf_set_print(trace_libbpf);
    for (size_t i = !request->may_run_anywhere; i < COUNT_OF(choices) - request->is_v1; i++) {
        struct bpf *bpf = memory_checked(calloc(1, sizeof(*bpf) + request->cpus * sizeof(int)));

        bpf->request = *request;
        memset(bpf->switch_fds, -1, request->cpus * sizeof(int));
        if (!(error = load(bpf, choices[i]) ?: start(bpf, choices[i]))) {
            *loaded = bpf;
            *features = choices[i];
            return 0;
        }
        kernel_bpf_free(bpf);
    }
    return error;
}

void kernel_bpf_free(struct bpf *bpf)
{
    if (!bpf)
        return;
    for (unsigned cpu = 0; cpu < bpf->request.cpus; cpu++)
        if (bpf->switch_fds[cpu] >= 0)
            close(bpf->switch_fds[cpu]);
    bpf_link__destroy(bpf->move_link);
    ring_buffer__free(bpf->news);
    unmap_memory(&bpf->cpus);
    unmap_memory(&bpf->rows);
    unmap_memory(&bpf->variables);
    bpf_object__close(bpf->object);
    free(bpf);
}

int kernel_bpf_attach(struct bpf *bpf, int cpu)
{
    struct cpu_state *state = state_of(bpf, cpu);
    int fd = open_switch_event(cpu), old = bpf->switch_fds[cpu];

    if (fd < 0)
        return fd;
    for (unsigned column = 0; old < 0 && column < bpf->request.columns; column++)
        state->last[column].enabled_ns = NO_READING;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf->on_switch) < 0) {
        int error = errno;

        close(fd);
        return -error;
    }
    __atomic_store_n(&state->is_attached, true, __ATOMIC_RELEASE);
    bpf->switch_fds[cpu] = fd;
    if (old >= 0)
        close(old);
    return 0;
}

void kernel_bpf_detach(struct bpf *bpf, int cpu)
{
    /* Closing the event waits for that CPU, so the program has seen this by then. */
    __atomic_store_n(&state_of(bpf, cpu)->is_attached, false, __ATOMIC_RELEASE);
    if (bpf->switch_fds[cpu] >= 0)
        close(bpf->switch_fds[cpu]);
    bpf->switch_fds[cpu] = -1;
}

int kernel_bpf_set_event(struct bpf *bpf, int cpu, unsigned column, int fd)
{
    uint32_t key = (uint32_t)cpu * bpf->request.columns + column;

    if (fd < 0)
        return bpf_map_delete_elem(bpf->events, &key);
    return bpf_map_update_elem(bpf->events, &key, &fd, BPF_ANY);
}

int kernel_bpf_flush(struct bpf *bpf, int cpu, unsigned generation)
{
    const uint64_t arguments[] = {(uint64_t)cpu, generation};
    bool is_attached = bpf->switch_fds[cpu] >= 0;
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof(arguments),
                .flags = is_attached ? BPF_F_TEST_RUN_ON_CPU : 0,
                .cpu = is_attached ? (uint32_t)cpu : 0);

    return bpf_prog_test_run_opts(bpf->on_fetch, &options);
}

const struct cpu_state *kernel_bpf_cpu(const struct bpf *bpf, int cpu)
{
    return state_of(bpf, cpu);
}

struct cgroup_row *kernel_bpf_row(struct bpf *bpf, unsigned generation, uint32_t row)
{
    return (void *)(bpf->rows.memory +
                    ((size_t)generation * bpf->request.rows + row) * bpf->rows.stride);
}

int kernel_bpf_news_fd(const struct bpf *bpf)
{
    return bpf->news_fd;
}

void kernel_bpf_read_news(struct bpf *bpf, bpf_news_visitor *visit, void *state)
{
    bpf->visit = visit;
    bpf->visit_state = state;
    ring_buffer__consume(bpf->news);
}

struct program_variables kernel_bpf_variables(const struct bpf *bpf)
{
    return *(const volatile struct program_variables *)(void *)bpf->variables.memory;
}

uint32_t kernel_bpf_reserve(struct bpf *bpf, uint64_t id)
{
    struct known_cgroup reserved = {0};

    if (bpf_map_lookup_and_delete_elem(bpf->free_rows, NULL, &reserved.row) < 0)
        return NO_ROW;
    if (bpf_map_update_elem(bpf->known, &id, &reserved, BPF_NOEXIST) == 0)
        return reserved.row;
    kernel_bpf_free_row(bpf, reserved.row);
    return NO_ROW;
}

void kernel_bpf_forget(struct bpf *bpf, uint64_t id)
{
    bpf_map_delete_elem(bpf->known, &id);
}

void kernel_bpf_free_row(struct bpf *bpf, uint32_t row)
{
    bpf_map_update_elem(bpf->free_rows, NULL, &row, BPF_ANY);
}
