/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Preloaded into the agent, it makes one call fail. The test says which through the file that
 * PERFEVENT_FAULT names, which both have mapped; injection.py has the same layout.
 */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum kind {
    KIND_NONE,
    KIND_ALLOCATE,
    KIND_OPEN,
    KIND_READ,
    KIND_IOCTL,
    KIND_SAVE
};

struct fault {
    int kind;
    int victim; /* which call of that kind, from 1 */
    int error;  /* its errno, or 0 for SIGKILL */
    int calls;
    char subject[256];
};

static struct fault *fault;

#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        next ?: (next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                              \
    })

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("PERFEVENT_FAULT");
    int fd;

    if (!path || strcmp(program_invocation_short_name, "pmdaperfevent") != 0)
        return;
    fd = open(path, O_RDWR);
    fault = mmap(NULL, sizeof(*fault), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static bool fails(enum kind kind, const char *subject)
{
    if (!fault || fault->kind != (int)kind || ++fault->calls != fault->victim)
        return false;
    strncpy(fault->subject, subject, sizeof(fault->subject) - 1);
    if (!fault->error)
        raise(SIGKILL);
    errno = fault->error;
    return true;
}

/* The subject is the caller: a library's function, or the agent itself. */
static bool allocation_fails(const void *caller)
{
    Dl_info place;

    if (!fails(KIND_ALLOCATE, "an allocation"))
        return false;
    if (dladdr(caller, &place))
        snprintf(fault->subject, sizeof(fault->subject), "%s:%s", basename(place.dli_fname),
                 place.dli_sname ?: "");
    errno = fault->error;
    return true;
}

void *malloc(size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : NEXT(calloc)(count, size);
}

void *realloc(void *memory, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : NEXT(realloc)(memory, size);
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

int scandir64(const char *path, struct dirent64 ***files, int (*keep)(const struct dirent64 *),
              int (*compare)(const struct dirent64 **, const struct dirent64 **))
{
    return fails(KIND_OPEN, path) ? -1 : NEXT(scandir64)(path, files, keep, compare);
}

int inotify_init1(int flags)
{
    return fails(KIND_OPEN, __func__) ? -1 : NEXT(inotify_init1)(flags);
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
    return NEXT(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

/* The standard input is pmcd, whose loss is tested by itself. */
ssize_t read(int fd, void *buffer, size_t size)
{
    return fd != STDIN_FILENO && fails(KIND_READ, __func__) ? -1 : NEXT(read)(fd, buffer, size);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    long argument;

    va_start(arguments, request);
    argument = va_arg(arguments, long);
    va_end(arguments);
    return fails(KIND_IOCTL, __func__) ? -1 : NEXT(ioctl)(fd, request, argument);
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
