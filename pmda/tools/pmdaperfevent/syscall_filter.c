/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/syscall_filter.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>

#include "common/text.h"

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

/* LeakSanitizer traces its own process at exit. */
#ifdef __SANITIZE_ADDRESS__
#define PTRACE ""
#else
#define PTRACE "ptrace "
#endif

/*
 * A list of the allowed calls would have to know what every libc, NSS module and libpcp does.
 * A name that this libseccomp or architecture lacks is passed over.
 */
static const char refused[] =
    "execve execveat uselib "
    "mount umount umount2 pivot_root chroot open_tree open_tree_attr move_mount mount_setattr "
    "fsopen fsconfig fsmount fspick swapon swapoff quotactl quotactl_fd open_by_handle_at "
    "fanotify_init " PTRACE "process_vm_readv process_vm_writev process_madvise pidfd_getfd kcmp "
    "setns unshare sethostname setdomainname "
    "add_key request_key keyctl syslog lookup_dcookie ioprio_set userfaultfd io_uring_setup "
    "msgctl semctl shmctl setxattr lsetxattr fsetxattr setxattrat";

static int refuse_names(scmp_filter_ctx filter)
{
    struct pool scratch = {0};
    const text_list names = text_split(&scratch, refused, " ");
    int error = 0;

    list_each (name, &names) {
        int number = seccomp_syscall_resolve_name(*name);

        if (number >= 0 && !error)
            error = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), number, 0);
    }
    pool_free(&scratch);
    return error;
}

/* A filter cannot see clone3's flags, and with ENOSYS libc falls back to clone. */
static int refuse_new_namespaces(scmp_filter_ctx filter)
{
    static const unsigned flags[] = {CLONE_NEWNS,   CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC,
                                     CLONE_NEWUSER, CLONE_NEWPID,    CLONE_NEWNET};
    int clone3 = seccomp_syscall_resolve_name("clone3");
    int error = clone3 < 0 ? 0 : seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), clone3, 0);

    for (size_t i = 0; i < COUNT_OF(flags) && !error; i++)
        error = seccomp_rule_add(
            filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
            SCMP_CMP(CLONE_FLAGS_ARGUMENT, SCMP_CMP_MASKED_EQ, flags[i], flags[i]));
    return error;
}

/* TIOCSTI types into a terminal. The kernel ignores the upper half of the request. */
static int refuse_typing(scmp_filter_ctx filter)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                            SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI));
}

int syscall_filter_install(void)
{
    scmp_filter_ctx filter = memory_checked(seccomp_init(SCMP_ACT_ALLOW));
    int error = refuse_names(filter)              ?: refuse_new_namespaces(filter)
                                                  ?: refuse_typing(filter)
                                                  ?: seccomp_load(filter);

    seccomp_release(filter);
    return error;
}
