/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hypervisor's 24x7 catalog and counters, in version 2 of the interface. */
#include "lab.h"

#include "../../powerpc/perf/hv-24x7-catalog.h"
#include "../../powerpc/perf/hv-24x7.h"

#include <asm/hvcall.h>
#include <linux/unaligned.h>

#define CHIPS (HV_SOCKETS * HV_CHIPS_PER_SOCKET)
#define CORES (CHIPS * HV_CORES_PER_CHIP)
#define ELEMENT_SIZE (sizeof(struct hv_24x7_result_element_v2) + sizeof(u64))

#define CHIP HV_PERF_DOMAIN_PHYS_CHIP
#define CONTROLLER(n)                                                                              \
    {"PM_MCS_128B_RD_DATA_BLOCKS_MC" #n "_CHAN01", CHIP, 0x100 + 0x10 * (n), ""},                  \
    {                                                                                              \
        "PM_MCS_64B_WR_DATA_BLOCKS_MC" #n "_CHAN01", CHIP, 0x108 + 0x10 * (n), ""                  \
    }

static const struct catalog_entry {
    const char *name;
    u8 domain;
    u16 offset;
    const char *description;
} catalog[] = {
    {"PM_PB_CYC", CHIP, 0x80, "Cycles of the chip's fabric clock"},
    {"PM_PAU_CYC", CHIP, 0x88, ""},
    CONTROLLER(0),
    CONTROLLER(1),
    CONTROLLER(2),
    CONTROLLER(3),
    {"CPM_CS_32MHZ_CYC", HV_PERF_DOMAIN_PHYS_CORE, 0x20, ""},
    {"HPM_PCYC", HV_PERF_DOMAIN_VCPU_HOME_CORE, 0x28, ""},
};

/* The chip, core or virtual CPU with this number is gone, and its results are empty. */
static int dropped = -1;
module_param(dropped, int, 0644);

/* A text's length comes first, and counts itself. */
static u8 *put_text(u8 *at, const char *text)
{
    size_t length = sizeof(__be16) + ALIGN(strlen(text), 2);

    put_unaligned_be16(length, at);
    strscpy((char *)at + sizeof(__be16), text, length);
    return at + length;
}

static void put_events(u8 *page)
{
    for (const struct catalog_entry *entry = catalog; entry < catalog + ARRAY_SIZE(catalog);
         entry++) {
        struct hv_24x7_event_data *event = (void *)page;
        u8 *texts = page + offsetof(struct hv_24x7_event_data, event_name_len);
        u8 *end = put_text(put_text(put_text(texts, entry->name), entry->description), "");
        size_t length = ALIGN(end - page + sizeof(__be16), 16);

        event->length = cpu_to_be16(length);
        event->domain = entry->domain;
        event->event_group_record_len = cpu_to_be16(0x200);
        event->event_counter_offs = cpu_to_be16(entry->offset);
        page += length;
    }
}

long hv_24x7_catalog_page(void *page, unsigned long index)
{
    memset(page, 0, PAGE_SIZE);
    if (index == 0) {
        *(struct hv_24x7_catalog_page_0 *)page = (struct hv_24x7_catalog_page_0){
            .magic = cpu_to_be32(HV_24X7_CATALOG_MAGIC),
            .length = cpu_to_be32(2),
            .version = cpu_to_be64(1),
            .event_data_offs = cpu_to_be16(1),
            .event_data_len = cpu_to_be16(1),
            .event_entry_count = cpu_to_be16(ARRAY_SIZE(catalog)),
        };
    } else {
        put_events(page);
    }
    return index < 2 ? H_SUCCESS : H_PARAMETER;
}

/* Returns the end of the result, or NULL. Each half of an SMT8 core has an element of its own. */
static void *put_result(const struct hv_24x7_request *request, struct hv_24x7_result *result,
                        const void *limit)
{
    u64 domain = request->performance_domain, index = be16_to_cpu(request->starting_ix);
    u64 config = domain | index << 16 | (u64)be32_to_cpu(request->data_offset) << 32;
    u64 value = hypervisor_counter(config, be16_to_cpu(request->starting_lpar_ix));
    unsigned count = index == dropped ? 0 : request->max_num_thread_groups > 1 ? 2 : 1;
    void *element = result->elements;

    if (index >= (domain == CHIP ? CHIPS : CORES) || element + count * ELEMENT_SIZE > limit)
        return NULL;
    result->results_complete = 1;
    result->num_elements_returned = cpu_to_be16(count);
    result->result_element_data_size = cpu_to_be16(sizeof(u64));
    for (unsigned i = 0; i < count; i++, element += ELEMENT_SIZE)
        put_unaligned_be64((value + i) / count, element + sizeof(struct hv_24x7_result_element_v2));
    return element;
}

long hv_24x7_data(const void *requests, void *results, size_t size)
{
    const struct hv_24x7_request_buffer *question = requests;
    struct hv_24x7_data_result_buffer *answer = results;
    void *next = answer->results;

    answer->interface_version = question->interface_version;
    for (unsigned i = 0; i < question->num_requests; i++) {
        struct hv_24x7_result *result = next;

        next = put_result(&question->requests[i], result, results + size);
        if (!next) {
            answer->failing_request_ix = i;
            return H_PARAMETER;
        }
        result->result_ix = i;
        answer->num_results++;
    }
    return H_SUCCESS;
}
