/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The least that any agent must do to serve -e COUNT copies of the software event -k NUMBER on
 * every CPU: one read() per CPU, and a result that is laid out once. It has no profile, no scaling
 * and no check of health.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "metrics/pcp.h"
#include "monitor/kernel.h"

#define EVENT_PREFIX "perfevent.hwcounters.soft.ev"

enum {
    EVENTS_MAX = 256,
    VALUES = 2, /* PMID clusters, in which the item is the event */
    DUTIES = 3
};

static int events, kind, cpus, *leaders;
static pmValueSet *values[EVENTS_MAX], *duties[EVENTS_MAX], version = {.numval = 1};
static pmdaResult *reply;

static void *zeroed(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        err(EXIT_FAILURE, "calloc");
    return memory;
}

static pmValue *value_at(pmValueSet *set, int position)
{
    return (pmValue *)((char *)set + offsetof(pmValueSet, vlist)) + position;
}

static pmValueBlock *new_block(int type)
{
    pmValueBlock *block = zeroed(PM_VAL_HDR_SIZE + sizeof(uint64_t));

    block->vtype = (unsigned)type & 0xff;
    block->vlen = PM_VAL_HDR_SIZE + sizeof(uint64_t);
    return block;
}

static pmValueSet *new_set(int cluster, int event, int type)
{
    pmValueSet *set = zeroed(sizeof(*set) + (size_t)cpus * sizeof(pmValue));

    set->pmid = pmID_build(PERFEVENT_DOMAIN, (unsigned)cluster, (unsigned)event);
    set->numval = cpus;
    set->valfmt = PM_VAL_DPTR;
    for (int cpu = 0; cpu < cpus; cpu++)
        *value_at(set, cpu) = (pmValue){.inst = cpu, .value.pval = new_block(type)};
    return set;
}

static int open_group(int cpu)
{
    int leader = NO_LEADER;

    for (int event = 0; event < events; event++) {
        struct perf_event_attr attr = {
            .size = sizeof(attr),
            .type = PERF_TYPE_SOFTWARE,
            .config = (uint64_t)kind,
            .config1 = (uint64_t)event,
            .read_format =
                PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .disabled = event == 0,
        };
        int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, leader, 0);

        if (fd < 0)
            err(EXIT_FAILURE, "perf_event_open on cpu%d", cpu);
        leader = event ? leader : fd;
    }
    if (kernel_switch(leader, true) < 0)
        err(EXIT_FAILURE, "enabling on cpu%d", cpu);
    return leader;
}

static void put(pmValueSet *set, int cpu, const void *number)
{
    memcpy((char *)value_at(set, cpu)->value.pval + PM_VAL_HDR_SIZE, number, sizeof(uint64_t));
}

static int fetch(int count, pmID *pmids, pmdaResult **result, pmdaExt *pmda)
{
    pmValueSet **sets = (pmValueSet **)((char *)reply + offsetof(pmdaResult, vset));
    uint64_t words[READ_COUNTS + EVENTS_MAX];

    (void)pmda;
    if (count > 2 * EVENTS_MAX)
        return PM_ERR_TOOBIG;
    for (int cpu = 0; cpu < cpus; cpu++) {
        double duty;

        if (read(leaders[cpu], words, sizeof(words)) < 0)
            return -errno;
        duty = (double)words[READ_RUNNING] / (double)words[READ_ENABLED];
        for (int event = 0; event < events; event++) {
            put(values[event], cpu, &words[READ_COUNTS + event]);
            put(duties[event], cpu, &duty);
        }
    }
    for (int i = 0; i < count; i++) {
        unsigned cluster = pmID_cluster(pmids[i]), event = pmID_item(pmids[i]);

        sets[i] = cluster == VALUES ? values[event] : cluster == DUTIES ? duties[event] : &version;
    }
    reply->numpmid = count;
    *result = reply;
    return 0;
}

static int pmid_of(const char *name, pmID *pmid, pmdaExt *pmda)
{
    unsigned long event;
    char *leaf;

    (void)pmda;
    if (strncmp(name, EVENT_PREFIX, strlen(EVENT_PREFIX)) != 0)
        return PM_ERR_NAME;
    event = strtoul(name + strlen(EVENT_PREFIX), &leaf, 10);
    if (event >= (unsigned long)events)
        return PM_ERR_NAME;
    *pmid = (strcmp(leaf, ".value") ? duties : values)[event]->pmid;
    return 0;
}

static void keep_result(pmdaResult *result)
{
    (void)result;
}

int main(int argc, char **argv)
{
    pmdaOptions options = {.short_options = "d:e:k:l:"};
    pmdaMetric version_metric = {.m_desc = {.type = PM_TYPE_U32, .indom = PM_INDOM_NULL}};
    pmdaInterface dispatch = {0};

    pmdaDaemon(&dispatch, PMDA_INTERFACE_7, "floor", PERFEVENT_DOMAIN, "floor.log", NULL);
    for (int option; (option = pmdaGetOptions(argc, argv, &options, &dispatch)) != EOF;)
        *(option == 'e' ? &events : &kind) = (int)strtol(options.optarg, NULL, 10);
    if (events < 1 || events > EVENTS_MAX)
        errx(EXIT_FAILURE, "-e takes 1 to %d events", EVENTS_MAX);
    pmdaOpenLog(&dispatch);
    dispatch.version.seven.fetch = fetch;
    dispatch.version.seven.pmid = pmid_of;
    pmdaSetResultCallBack(&dispatch, keep_result);
    pmdaInit(&dispatch, NULL, 0, &version_metric, 1);
    pmdaConnect(&dispatch);

    kernel_descriptor_limit();
    version.pmid = version_metric.m_desc.pmid;
    version.vlist[0].inst = (int)PM_IN_NULL;
    cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
    leaders = zeroed((size_t)cpus * sizeof(*leaders));
    for (int cpu = 0; cpu < cpus; cpu++)
        leaders[cpu] = open_group(cpu);
    for (int event = 0; event < events; event++) {
        values[event] = new_set(VALUES, event, PM_TYPE_64);
        duties[event] = new_set(DUTIES, event, PM_TYPE_DOUBLE);
    }
    reply = zeroed(sizeof(*reply) + sizeof(values) + sizeof(duties));
    pmdaMain(&dispatch);
    return EXIT_SUCCESS;
}
