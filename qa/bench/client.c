/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * client HOST NAMES [INSTANCE]
 *
 * A PMAPI client of the metrics that the file NAMES lists. It answers each line of its input:
 *     fetch COUNT PERIOD_US    with the median and the longest latency in ns, and the last
 *                              fetch's number of values
 *     describe COUNT 0         with the same, for looking up one metric's name, descriptor, labels
 *                              and help, taking metrics from all over the list
 */
#include <pcp/pmapi.h>
#include <stdbool.h>
#include <sys/param.h>

#include "common/clock.h"

/* pmcd hangs up on a request of more than 64 KiB, and a metric takes 4 bytes. */
enum {
    REQUEST_MAX = 16000
};

static char **names;
static pmID *pmids;
static int metrics;

static int checked(int status, const char *what)
{
    if (status < 0) {
        fprintf(stderr, "client: %s: %s\n", what, pmErrStr(status));
        exit(EXIT_FAILURE);
    }
    return status;
}

static void *resized(void *array, size_t count, size_t size)
{
    array = reallocarray(array, count, size);
    checked(array ? 0 : -ENOMEM, "allocating");
    return array;
}

static void look_up(const char *path)
{
    FILE *file = fopen(path, "re");
    char name[MAXPATHLEN];

    checked(file ? 0 : -errno, path);
    for (; fgets(name, sizeof(name), file); metrics++) {
        names = resized(names, (size_t)metrics + 1, sizeof(*names));
        pmids = resized(pmids, (size_t)metrics + 1, sizeof(*pmids));
        names[metrics] = strndup(name, strcspn(name, "\n"));
        checked(pmLookupName(1, (const char **)&names[metrics], &pmids[metrics]), names[metrics]);
    }
    fclose(file);
    checked(metrics ? 0 : PM_ERR_TOOSMALL, path);
}

static void ask_only_for(const char *instance)
{
    pmDesc desc;

    for (int i = 0; i < metrics; i++) {
        checked(pmLookupDesc(pmids[i], &desc), names[i]);
        checked(pmDelProfile(desc.indom, 0, NULL), names[i]);
        checked(pmAddProfile(desc.indom, 1,
                             &(int){checked(pmLookupInDom(desc.indom, instance), instance)}),
                names[i]);
    }
}

static int fetch(uint64_t *latency)
{
    int values = 0;

    *latency = 0;
    for (int first = 0; first < metrics; first += REQUEST_MAX) {
        uint64_t began = clock_now();
        pmResult *result;

        checked(pmFetch(MIN(metrics - first, REQUEST_MAX), pmids + first, &result), "fetching");
        *latency += clock_now() - began;
        for (int i = 0; i < result->numpmid; i++)
            values += checked(result->vset[i]->numval, names[first + i]);
        pmFreeResult(result);
    }
    return values;
}

static int describe(size_t metric, uint64_t *latency)
{
    uint64_t began = clock_now();
    const char *name = names[metric];
    pmLabelSet *labels = NULL;
    char *help = NULL;
    pmDesc desc;
    pmID pmid;
    int sets;

    checked(pmLookupName(1, &name, &pmid), name);
    checked(pmLookupDesc(pmid, &desc), name);
    sets = checked(pmLookupLabels(pmid, &labels), name);
    checked(pmLookupText(pmid, PM_TEXT_ONELINE, &help), name);
    *latency = clock_now() - began;
    pmFreeLabelSets(labels, sets);
    free(help);
    return 0;
}

static int by_size(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static void repeat(bool fetching, size_t count, uint64_t period_ns)
{
    uint64_t *latencies = resized(NULL, count, sizeof(*latencies)), began = clock_now();
    int values = 0;

    for (size_t i = 0; i < count; i++) {
        values =
            fetching ? fetch(&latencies[i]) : describe(i * (size_t)metrics / count, &latencies[i]);
        if (period_ns)
            clock_sleep_until(began + (i + 1) * period_ns);
    }
    qsort(latencies, count, sizeof(*latencies), by_size);
    printf("%" PRIu64 " %" PRIu64 " %d\n", latencies[count / 2], latencies[count - 1], values);
    fflush(stdout);
    free(latencies);
}

int main(int argc, char **argv)
{
    char line[80], *rest;

    checked(argc < 3 ? -EINVAL : 0, "usage: client HOST NAMES [INSTANCE]");
    checked(pmNewContext(PM_CONTEXT_HOST, argv[1]), argv[1]);
    look_up(argv[2]);
    if (argc > 3)
        ask_only_for(argv[3]);
    while (fgets(line, sizeof(line), stdin)) {
        size_t count = strtoul(line + strcspn(line, " "), &rest, 10);

        checked(count ? 0 : -EINVAL, line);
        repeat(line[0] == 'f', count, strtoull(rest, NULL, 10) * 1000);
    }
    return EXIT_SUCCESS;
}
