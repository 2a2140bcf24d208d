/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What KVM does to AMD's core counters, without running a guest. */
#include "lab.h"

/* Of the work. Change it only while no event is open. */
static unsigned guest_percent;

static void enable_host_only_bit(void *unused)
{
    amd_pmu_enable_virt();
}

/* The driver masks the host-only bit until KVM says that it runs guests. */
static int set_guest_percent(const char *text, const struct kernel_param *parameter)
{
    on_each_cpu(enable_host_only_bit, NULL, true);
    return param_set_uint(text, parameter);
}

static const struct kernel_param_ops guest_ops = {.set = set_guest_percent, .get = param_get_uint};
module_param_cb(guest_percent, &guest_ops, &guest_percent, 0644);

/* With neither bit, or both, a counter counts everything. */
unsigned amd_percent_counted(u64 select)
{
    switch (select & (AMD64_EVENTSEL_HOSTONLY | AMD64_EVENTSEL_GUESTONLY)) {
    case AMD64_EVENTSEL_HOSTONLY:
        return 100 - guest_percent;
    case AMD64_EVENTSEL_GUESTONLY:
        return guest_percent;
    default:
        return 100;
    }
}

/* As in Linux 7.2, but tests write it, and it does nothing. */
#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "kvm_amd."
static bool enable_mediated_pmu;
module_param(enable_mediated_pmu, bool, 0644);
