/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The least that any agent must do to serve the os bundle and -e COUNT copies of the software event
 * -k NUMBER on every CPU: one read() for each group, into value sets that are laid out once. It has
 * no profile, no scaling and no check of health.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "metrics/pcp.h"

#define CPU_INDOM pmInDom_build(PERFEVENT_DOMAIN, 0)

enum {
    GROUP_MAX = 256, /* as in the agent */
    EVENTS_MAX = 10 * GROUP_MAX,
    OUTPUTS = 4,
    ITEMS = 1024, /* in a cluster of PMIDs; a metric's index is its cluster and item */
    /* The first two are fixed by the namespace file. */
    VERSION = 0,
    ACTIVE,
    BUNDLE_ACTIVE,
    FIRST_OUTPUT,
    FIRST_TOTAL = FIRST_OUTPUT + OUTPUTS,
    FIRST_EVENT = FIRST_TOTAL + OUTPUTS, /* a value and a duty cycle for each */
    METRICS_MAX = FIRST_EVENT + 2 * EVENTS_MAX
};

struct group_reading {
    uint64_t members, enabled, running, counts[GROUP_MAX];
};

static const struct {
    const char *name;
    int event;
} outputs[OUTPUTS] = {
    {"context_switches", PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"migrations", PERF_COUNT_SW_CPU_MIGRATIONS},
    {"page_faults", PERF_COUNT_SW_PAGE_FAULTS},
    {"major_faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ},
};

static int events, kind, cpus, metrics, *leaders;
static char *names[METRICS_MAX];
static pmDesc descs[METRICS_MAX];
static pmValueSet *sets[METRICS_MAX];
static pmdaResult *reply;

static void *zeroed(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        err(EXIT_FAILURE, "calloc");
    return memory;
}

__attribute__((format(printf, 1, 2))) static char *formatted(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        err(EXIT_FAILURE, "vasprintf");
    va_end(arguments);
    return text;
}

static pmValue *value_at(pmValueSet *set, int position)
{
    return (pmValue *)((char *)set + offsetof(pmValueSet, vlist)) + position;
}

static int index_of(pmID pmid)
{
    return (int)(pmid & ((1 << 22) - 1));
}

static pmValueSet *add_metric(char *name, int type, bool per_cpu)
{
    pmID pmid = pmID_build(PERFEVENT_DOMAIN, (unsigned)metrics / ITEMS, (unsigned)metrics % ITEMS);
    int count = per_cpu ? cpus : 1;
    pmValueSet *set = zeroed(sizeof(*set) + (size_t)count * sizeof(pmValue));

    set->pmid = pmid;
    set->numval = count;
    set->valfmt = type == PM_TYPE_32 ? PM_VAL_INSITU : PM_VAL_DPTR;
    for (int i = 0; i < count; i++) {
        value_at(set, i)->inst = per_cpu ? i : (int)PM_IN_NULL;
        if (set->valfmt == PM_VAL_DPTR) {
            pmValueBlock *block = zeroed(PM_VAL_HDR_SIZE + sizeof(uint64_t));

            block->vtype = (unsigned)type & 0xff;
            block->vlen = PM_VAL_HDR_SIZE + sizeof(uint64_t);
            value_at(set, i)->value.pval = block;
        }
    }
    names[metrics] = name;
    descs[metrics] = (pmDesc){.pmid = pmid,
                              .type = type,
                              .indom = per_cpu ? CPU_INDOM : PM_INDOM_NULL,
                              .sem = type == PM_TYPE_64 ? PM_SEM_COUNTER : PM_SEM_INSTANT};
    return sets[metrics++] = set;
}

static void add_metrics(void)
{
    add_metric("perfevent.version", PM_TYPE_32, false);
    add_metric("perfevent.active", PM_TYPE_32, false)->vlist->value.lval =
        (events + OUTPUTS) * cpus;
    add_metric("perfevent.bundle.active", PM_TYPE_32, false)->vlist->value.lval = OUTPUTS;
    for (int i = 0; i < OUTPUTS; i++)
        add_metric(formatted("perfevent.bundle.os.%s", outputs[i].name), PM_TYPE_64, true);
    for (int i = 0; i < OUTPUTS; i++)
        add_metric(formatted("perfevent.bundle.os.total.%s", outputs[i].name), PM_TYPE_64, false);
    for (int i = 0; i < events; i++) {
        add_metric(formatted("perfevent.hwcounters.soft.ev%04d.value", i), PM_TYPE_64, true);
        add_metric(formatted("perfevent.hwcounters.soft.ev%04d.dutycycle", i), PM_TYPE_DOUBLE,
                   true);
    }
    reply = zeroed(sizeof(*reply) + sizeof(sets));
}

/* Returns the group's leader; -1 starts a group. */
static int open_event(int event, int tag, int cpu, int leader)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = (uint64_t)event,
        .config1 = (uint64_t)tag,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = leader < 0,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, leader, 0);

    if (fd < 0)
        err(EXIT_FAILURE, "perf_event_open on cpu%d", cpu);
    return leader < 0 ? fd : leader;
}

/* In the order in which fetch() reads them: on each CPU the events, and then the bundle's. */
static void open_groups(void)
{
    int total = events + OUTPUTS, groups = 0;
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    leaders = zeroed((size_t)cpus * (EVENTS_MAX / GROUP_MAX + 1) * sizeof(*leaders));
    for (int cpu = 0; cpu < cpus; cpu++)
        for (int first = 0; first < total; first += GROUP_MAX, groups++)
            for (int i = first; i < MIN(total, first + GROUP_MAX); i++)
                leaders[groups] = open_event(i < events ? kind : outputs[i - events].event, i, cpu,
                                             i > first ? leaders[groups] : -1);
    while (groups--)
        if (ioctl(leaders[groups], PERF_EVENT_IOC_ENABLE, 0) < 0)
            err(EXIT_FAILURE, "enabling a group");
}

static void put(int metric, int position, const void *number)
{
    memcpy((char *)value_at(sets[metric], position)->value.pval + PM_VAL_HDR_SIZE, number,
           sizeof(uint64_t));
}

static int fetch(int count, pmID *pmids, pmdaResult **result, pmdaExt *pmda)
{
    pmValueSet **chosen = (pmValueSet **)((char *)reply + offsetof(pmdaResult, vset));
    uint64_t totals[OUTPUTS] = {0};
    struct group_reading group;
    const int *leader = leaders;
    bool wants_duties = false;

    (void)pmda;
    if (count > METRICS_MAX)
        return PM_ERR_TOOBIG;
    for (int i = 0; i < count; i++) {
        int metric = index_of(pmids[i]);

        if (metric >= metrics)
            return PM_ERR_PMID;
        chosen[i] = sets[metric];
        wants_duties |= (metric > FIRST_EVENT) & (metric - FIRST_EVENT);
    }
    for (int cpu = 0; cpu < cpus; cpu++) {
        for (int first = 0; first < events + OUTPUTS; first += GROUP_MAX) {
            double duty;

            if (read(*leader++, &group, sizeof(group)) < 0)
                return -errno;
            duty = (double)group.running / (double)group.enabled;
            for (int i = 0; i < (int)group.members; i++) {
                int event = first + i;

                if (event >= events) {
                    put(FIRST_OUTPUT + event - events, cpu, &group.counts[i]);
                    totals[event - events] += group.counts[i];
                    continue;
                }
                put(FIRST_EVENT + 2 * event, cpu, &group.counts[i]);
                if (wants_duties)
                    put(FIRST_EVENT + 2 * event + 1, cpu, &duty);
            }
        }
    }
    for (int i = 0; i < OUTPUTS; i++)
        put(FIRST_TOTAL + i, 0, &totals[i]);
    reply->numpmid = count;
    *result = reply;
    return 0;
}

static void keep_result(pmdaResult *result)
{
    (void)result;
}

/* The other callbacks serve clients as they start, which is in no figure. */

static int pmid_of(const char *name, pmID *pmid, pmdaExt *pmda)
{
    (void)pmda;
    for (int metric = 0; metric < metrics; metric++) {
        if (strcmp(name, names[metric]) == 0) {
            *pmid = descs[metric].pmid;
            return 0;
        }
    }
    return PM_ERR_NAME;
}

static int desc_of(pmID pmid, pmDesc *desc, pmdaExt *pmda)
{
    (void)pmda;
    if (index_of(pmid) >= metrics)
        return PM_ERR_PMID;
    *desc = descs[index_of(pmid)];
    return 0;
}

static int name_of(pmID pmid, char ***list, pmdaExt *pmda)
{
    (void)pmda;
    if (index_of(pmid) >= metrics)
        return PM_ERR_PMID;
    *list = zeroed(sizeof(**list));
    **list = names[index_of(pmid)];
    return 1;
}

/* Only for a leaf, since the benchmark names each metric. */
static int children_of(const char *name, int traverse, char ***list, int **status, pmdaExt *pmda)
{
    pmID pmid;
    int error = pmid_of(name, &pmid, pmda);

    (void)status;
    return error || !traverse ? error : name_of(pmid, list, pmda);
}

int main(int argc, char **argv)
{
    pmdaOptions options = {.short_options = "d:e:k:l:"};
    pmdaMetric version = {.m_desc = {.type = PM_TYPE_32, .indom = PM_INDOM_NULL}};
    pmdaInterface dispatch = {0};
    static pmdaIndom indom;

    pmdaDaemon(&dispatch, PMDA_INTERFACE_7, "floor", PERFEVENT_DOMAIN, "floor.log", NULL);
    for (int option; (option = pmdaGetOptions(argc, argv, &options, &dispatch)) != EOF;)
        *(option == 'e' ? &events : &kind) = (int)strtol(options.optarg, NULL, 10);
    if (events < 1 || events > EVENTS_MAX)
        errx(EXIT_FAILURE, "-e takes 1 to %d events", EVENTS_MAX);
    indom.it_numinst = cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
    indom.it_set = zeroed((size_t)cpus * sizeof(*indom.it_set));
    for (int cpu = 0; cpu < cpus; cpu++)
        indom.it_set[cpu] = (pmdaInstid){cpu, formatted("cpu%d", cpu)};

    pmdaOpenLog(&dispatch);
    dispatch.version.seven.fetch = fetch;
    dispatch.version.seven.pmid = pmid_of;
    dispatch.version.seven.desc = desc_of;
    dispatch.version.seven.name = name_of;
    dispatch.version.seven.children = children_of;
    pmdaSetResultCallBack(&dispatch, keep_result);
    pmdaInit(&dispatch, &indom, 1, &version, 1);
    pmdaConnect(&dispatch);
    add_metrics();
    open_groups();
    pmdaMain(&dispatch);
    return EXIT_SUCCESS;
}
