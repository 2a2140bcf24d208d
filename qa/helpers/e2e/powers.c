/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Preloaded into the agent, this logs how some system calls fail once it has begun to serve. Their
 * arguments are such that none can do anything.
 */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static void report(const char *name, long result)
{
    fprintf(stderr, "tried %s: %s\n", name, result < 0 && errno == EPERM ? "refused" : "allowed");
}

int epoll_create1(int flags)
{
    report("exec", syscall(SYS_execve, "", NULL, NULL));
    report("mount", syscall(SYS_mount, "", "", "", 0L, NULL));
    report("trace", syscall(SYS_ptrace, (long)PTRACE_CONT, 0L, 0L, 0L));
    report("setns", syscall(SYS_setns, -1, 0));
    report("unshare", syscall(SYS_unshare, 0));
    /* The flags come first on most architectures, and second on s390. */
    report("clone", syscall(SYS_clone, (long)(CLONE_NEWNS | CLONE_FS),
                            (long)(CLONE_NEWNS | CLONE_FS), 0L, 0L, 0L));
    return (int)syscall(SYS_epoll_create1, flags);
}
