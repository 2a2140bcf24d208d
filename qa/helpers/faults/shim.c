/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Preloaded into the agent, it makes one call fail, and records the stack of that call and of any
 * crash. It shares a struct fault with the test, in the file that PERFEVENT_FAULT names.
 */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_FRAMES 64
#define STACK_TEXT_SIZE 8192
#define MAX_STACKS 4096
#define CALLS_OF_A_LOOP 2

enum kind {
    KIND_NONE,
    KIND_ALLOCATE,
    KIND_OPEN,
    KIND_READ,
    KIND_IOCTL,
    KIND_SAVE,
    KIND_BPF
};

struct stack {
    uint64_t hash;
    uint64_t request; /* the first in which this stack was seen */
    uint64_t calls;
};

/* injection.py has the same layout. */
struct fault {
    int kind;
    int nth;   /* which call of that kind fails, from 1; 0 for none */
    int error; /* its errno, or 0 for SIGKILL */
    int calls;
    int stack_count;
    struct stack stacks[MAX_STACKS];
    char subject[256];
    char failed_stack[STACK_TEXT_SIZE];
    char crash_stack[STACK_TEXT_SIZE];
};

static struct fault *fault;
/* The number of pmcd's request that is being served, or 0 between requests. */
static uint64_t request;

/* libpcp_pmda's, which reads and answers one request. */
int serve_request(void *dispatch) __asm__("__pmdaMainPDU");

#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        next ?: (next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                              \
    })

/* One line a frame, innermost first: the file, the offset in it, and the symbol if exported. */
static void record_stack(char text[STACK_TEXT_SIZE])
{
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    size_t used = 0;

    for (int i = 0; i < count && used < STACK_TEXT_SIZE; i++) {
        /* A return address may lie past the end of the calling function. */
        const char *address = (const char *)frames[i] - 1;
        Dl_info place;

        if (!dladdr(address, &place))
            place = (Dl_info){.dli_fname = "unknown"};
        used +=
            (size_t)snprintf(text + used, STACK_TEXT_SIZE - used, "%s\t%#tx\t%s\n", place.dli_fname,
                             address - (const char *)place.dli_fbase, place.dli_sname ?: "");
    }
}

static void record_crash(int number)
{
    record_stack(fault->crash_stack);
    raise(number);
}

__attribute__((constructor)) static void attach(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
    const struct sigaction action = {.sa_handler = record_crash, .sa_flags = SA_RESETHAND};
    const char *path = getenv("PERFEVENT_FAULT");
    void *frame;
    int fd;

    if (!path || strcmp(program_invocation_short_name, "pmdaperfevent") != 0)
        return;
    /* The first backtrace loads libgcc, which allocates. */
    backtrace(&frame, 1);
    fd = open(path, O_RDWR);
    fault = mmap(NULL, sizeof(*fault), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    for (size_t i = 0; i < sizeof(crashes) / sizeof(*crashes); i++)
        sigaction(crashes[i], &action, NULL);
}

int serve_request(void *dispatch)
{
    static uint64_t requests;
    int (*next)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "__pmdaMainPDU");
    int result;

    request = ++requests;
    result = next(dispatch);
    request = 0;
    return result;
}

static uint64_t stack_hash(void)
{
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    uint64_t hash = 0;

    for (int i = 0; i < count; i++)
        hash = (hash ^ (uintptr_t)frames[i]) * 0x100000001b3; /* FNV's prime */
    return hash;
}

static struct stack *this_stack(void)
{
    uint64_t hash = stack_hash();

    for (int i = 0; i < fault->stack_count; i++)
        if (fault->stacks[i].hash == hash)
            return &fault->stacks[i];
    if (fault->stack_count == MAX_STACKS)
        abort();
    fault->stacks[fault->stack_count] = (struct stack){.hash = hash, .request = request};
    return &fault->stacks[fault->stack_count++];
}

static bool is_a_repeat(enum kind kind)
{
    struct stack *stack = this_stack();

    /* A test polls, so counting later requests would number the calls differently in every run. */
    if (request && stack->request != request)
        return true;
    /* libbpf's loops make thousands of these, and the first ones stand for all. */
    return (kind == KIND_ALLOCATE || kind == KIND_BPF) && ++stack->calls > CALLS_OF_A_LOOP;
}

static bool fails(enum kind kind, const char *subject)
{
    if (!fault || fault->kind != (int)kind || is_a_repeat(kind))
        return false;
    if (++fault->calls != fault->nth)
        return false;
    strncpy(fault->subject, subject, sizeof(fault->subject) - 1);
    record_stack(fault->failed_stack);
    if (!fault->error)
        raise(SIGKILL);
    errno = fault->error;
    return true;
}

void *malloc(size_t size)
{
    return fails(KIND_ALLOCATE, __func__) ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return fails(KIND_ALLOCATE, __func__) ? NULL : NEXT(calloc)(count, size);
}

void *realloc(void *memory, size_t size)
{
    return fails(KIND_ALLOCATE, __func__) ? NULL : NEXT(realloc)(memory, size);
}

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    mode_t mode;

    va_start(arguments, flags);
    mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (fails(KIND_OPEN, path) || (flags & O_WRONLY && fails(KIND_SAVE, path)))
        return -1;
    return NEXT(open64)(path, flags, mode);
}

/* libpcp's own files are left alone: it exits by design if it cannot open pcp.conf. */
static bool open_fails(const char *path, const void *caller)
{
    Dl_info place;

    return dladdr(caller, &place) && strncmp(basename(place.dli_fname), "libpcp", 6) != 0 &&
           fails(KIND_OPEN, path);
}

FILE *fopen(const char *path, const char *mode)
{
    return open_fails(path, __builtin_return_address(0)) ? NULL : NEXT(fopen)(path, mode);
}

FILE *fopen64(const char *path, const char *mode)
{
    return open_fails(path, __builtin_return_address(0)) ? NULL : NEXT(fopen64)(path, mode);
}

DIR *opendir(const char *path)
{
    return open_fails(path, __builtin_return_address(0)) ? NULL : NEXT(opendir)(path);
}

FILE *setmntent(const char *path, const char *mode)
{
    return fails(KIND_OPEN, path) ? NULL : NEXT(setmntent)(path, mode);
}

int scandir64(const char *path, struct dirent64 ***files, int (*keep)(const struct dirent64 *),
              int (*compare)(const struct dirent64 **, const struct dirent64 **))
{
    return fails(KIND_OPEN, path) ? -1 : NEXT(scandir64)(path, files, keep, compare);
}

int inotify_init1(int flags)
{
    return fails(KIND_OPEN, __func__) ? -1 : NEXT(inotify_init1)(flags);
}

int inotify_add_watch(int fd, const char *path, uint32_t mask)
{
    return fails(KIND_OPEN, path) ? -1 : NEXT(inotify_add_watch)(fd, path, mask);
}

long syscall(long number, ...)
{
    va_list arguments;
    long word[6];

    va_start(arguments, number);
    for (size_t i = 0; i < sizeof(word) / sizeof(*word); i++)
        word[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open && fails(KIND_OPEN, "perf_event_open"))
        return -1;
    if (number == SYS_bpf && fails(KIND_BPF, "bpf"))
        return -1;
    return NEXT(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

/* The standard input is the pipe from pmcd. test_environment.py tests its loss. */
ssize_t read(int fd, void *buffer, size_t size)
{
    return fd != STDIN_FILENO && fails(KIND_READ, __func__) ? -1 : NEXT(read)(fd, buffer, size);
}

int ioctl(int fd, unsigned long command, ...)
{
    va_list arguments;
    long argument;

    va_start(arguments, command);
    argument = va_arg(arguments, long);
    va_end(arguments);
    return fails(KIND_IOCTL, __func__) ? -1 : NEXT(ioctl)(fd, command, argument);
}

FILE *fdopen(int fd, const char *mode)
{
    return fails(KIND_SAVE, __func__) ? NULL : NEXT(fdopen)(fd, mode);
}

int fchmod(int fd, mode_t mode)
{
    return fails(KIND_SAVE, __func__) ? -1 : NEXT(fchmod)(fd, mode);
}

int fsync(int fd)
{
    return fails(KIND_SAVE, __func__) ? -1 : NEXT(fsync)(fd);
}

int rename(const char *from, const char *to)
{
    return fails(KIND_SAVE, __func__) ? -1 : NEXT(rename)(from, to);
}
