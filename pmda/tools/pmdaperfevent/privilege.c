/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/privilege.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "machine/paranoid.h"
#include "metrics/pcp.h"
#include "tools/pmdaperfevent/syscall_filter.h"

/* These came with Linux 5.8. Older kernels do not grant them, so CAP_SYS_ADMIN is kept there. */
#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#define CAP_BPF 39
#endif

#define BIT(capability) ((uint64_t)1 << (capability))

static uint64_t permitted(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {{0}};

    syscall(SYS_capget, &header, held);
    return (uint64_t)held[1].permitted << 32 | held[0].permitted;
}

static void keep_only(uint64_t capabilities)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    uint32_t low = (uint32_t)capabilities, high = (uint32_t)(capabilities >> 32);
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = low, .permitted = low}, {.effective = high, .permitted = high}};

    if (syscall(SYS_capset, &header, kept) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) {
        pmNotifyErr(LOG_CRIT, "cannot give up root's capabilities: %s", strerror(errno));
        exit(EXIT_FAILURE);
    }
}

void privilege_drop(const char *user, bool keeps_bpf)
{
    uint64_t held = permitted(), wanted = BIT(CAP_PERFMON) | (keeps_bpf ? BIT(CAP_BPF) : 0);
    int error;

    if (geteuid() != 0)
        return;
    if (perf_event_paranoid() >= PARANOID_NEEDS_SYS_ADMIN || !(held & BIT(CAP_PERFMON)))
        wanted = BIT(CAP_SYS_ADMIN);
    prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0);
    /* It logs the reason and exits if there is no such user. */
    pmSetProcessIdentity(user);
    if (geteuid() == 0)
        return;
    keep_only(held & wanted);
    if (held & wanted & BIT(CAP_SYS_ADMIN) && (error = syscall_filter_install()))
        pmNotifyErr(LOG_WARNING,
                    "cannot filter system calls (%s), so the agent has all the powers of "
                    "CAP_SYS_ADMIN; use a kernel with CONFIG_SECCOMP_FILTER",
                    strerror(-error));
}
