/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/privilege.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "machine/paranoid.h"
#include "metrics/pcp.h"

/* It came with Linux 5.8. Older kernels do not grant it, so CAP_SYS_ADMIN is kept there. */
#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

void privilege_drop(const char *user)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {{0}},
                                  kept[_LINUX_CAPABILITY_U32S_3] = {{0}};
    unsigned capability = CAP_PERFMON;

    if (geteuid() != 0)
        return;
    syscall(SYS_capget, &header, held);
    if (perf_event_paranoid() >= PARANOID_NEEDS_SYS_ADMIN ||
        !(held[CAP_TO_INDEX(CAP_PERFMON)].permitted & CAP_TO_MASK(CAP_PERFMON)))
        capability = CAP_SYS_ADMIN;
    prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0);
    /* It logs the reason and exits if there is no such user. */
    pmSetProcessIdentity(user);
    if (geteuid() == 0)
        return;
    kept[CAP_TO_INDEX(capability)].effective = kept[CAP_TO_INDEX(capability)].permitted =
        held[CAP_TO_INDEX(capability)].permitted & CAP_TO_MASK(capability);
    if (syscall(SYS_capset, &header, kept) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) {
        pmNotifyErr(LOG_CRIT, "cannot give up root's capabilities: %s", strerror(errno));
        exit(EXIT_FAILURE);
    }
}
