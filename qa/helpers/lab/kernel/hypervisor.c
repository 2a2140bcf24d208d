/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PowerVM as the hv_24x7 and hv_gpci drivers see it: three calls and a system parameter. */
#include "lab.h"

#include <asm/hvcall.h>
#include <asm/papr-sysparm.h>
#include <linux/delay.h>
#include <linux/unaligned.h>

#define GPCI_CAPABILITIES 0x40
#define GPCI_VERSION 8
#define GPCI_FIELDS 16

static bool powervm;
module_param(powervm, bool, 0444);

/* Every call fails. */
static bool failing;
module_param(failing, bool, 0644);

/* How long a call takes. */
static unsigned call_us;
module_param(call_us, uint, 0644);

/* The partition may collect performance information. */
static bool privileged = true;
module_param(privileged, bool, 0644);

/* What the counters held at boot. After a migration they are another machine's. */
static unsigned long head_start = BIT_ULL(44);
module_param(head_start, ulong, 0644);

bool lab_is_powervm(void)
{
    return powervm;
}

u64 hypervisor_counter(u64 config, u64 config1)
{
    return head_start + rate_count(rate_of(rate_weight(config, config1), 0), 0, clock_work());
}

/* Every answer but the capabilities is taken to be a row of 64-bit counters. */
static long gpci(struct hv_gpci_request_buffer *buffer)
{
    u64 request = be32_to_cpu(buffer->params.counter_request);
    u64 index = be32_to_cpu(buffer->params.starting_index);

    buffer->params.counter_info_version_out = GPCI_VERSION;
    if (request == GPCI_CAPABILITIES) {
        buffer->bytes[0] = privileged;
        return H_SUCCESS;
    }
    if (!privileged && index != U32_MAX)
        return H_AUTHORITY;
    for (size_t offset = 0; offset < GPCI_FIELDS * sizeof(u64); offset += sizeof(u64))
        put_unaligned_be64(hypervisor_counter(request | index << 32, offset),
                           buffer->bytes + offset);
    return H_SUCCESS;
}

static long dispatch(unsigned long opcode, va_list arguments)
{
    void *first = va_arg(arguments, void *);

    va_arg(arguments, unsigned long); /* its size, or the catalog's version */
    if (opcode == H_GET_PERF_COUNTER_INFO)
        return gpci(first);
    if (opcode == H_GET_24X7_CATALOG_PAGE)
        return hv_24x7_catalog_page(first, va_arg(arguments, unsigned long));
    return hv_24x7_data(first, va_arg(arguments, void *), PAGE_SIZE);
}

long plpar_hcall_norets(unsigned long opcode, ...)
{
    va_list arguments;

    tally_hypervisor_call();
    for (unsigned left = call_us; left; left -= min(left, 1000U))
        udelay(min(left, 1000U));
    if (failing)
        return H_HARDWARE;
    va_start(arguments, opcode);
    long result = dispatch(opcode, arguments);

    va_end(arguments);
    return result;
}

struct papr_sysparm_buf *papr_sysparm_buf_alloc(void)
{
    return kzalloc(sizeof(struct papr_sysparm_buf), GFP_KERNEL);
}

void papr_sysparm_buf_free(struct papr_sysparm_buf *buf)
{
    kfree(buf);
}

/* The drivers ask only for the processor modules, of which there is one type. */
int papr_sysparm_get(papr_sysparm_t param, struct papr_sysparm_buf *buf)
{
    const __be16 modules[] = {cpu_to_be16(1), cpu_to_be16(HV_SOCKETS),
                              cpu_to_be16(HV_CHIPS_PER_SOCKET), cpu_to_be16(HV_CORES_PER_CHIP)};

    buf->len = cpu_to_be16(sizeof(modules));
    memcpy(buf->val, modules, sizeof(modules));
    return 0;
}
