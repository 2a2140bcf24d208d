/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * client [-i INSTANCE] [-r RELAY_SOCKET] PMCD_SOCKET NAMES...
 *
 * For each file NAMES, a PMAPI context that fetches the metrics listed there. The contexts take
 * turns, as does a pmlogger that connects to RELAY_SOCKET. Each line of input is answered:
 *     fetch COUNT PERIOD_US    gives every client COUNT turns, with a fetch every PERIOD_US. The
 *                              answer is the median and the longest time in ns that the contexts
 *                              together waited in a turn, and the fewest values that they got.
 *     describe COUNT 0         the same times, for looking up one metric's name, descriptor, labels
 *                              and help, taking metrics from all over the first list
 */
#include <limits.h>
#include <pcp/pmapi.h>
#include <stdbool.h>
#include <sys/param.h>

#include "common/clock.h"
#include "relay.h"

/* pmcd hangs up on a request of more than 64 KiB, and a metric takes 4 bytes. */
enum {
    REQUEST_MAX = 16000
};

struct client {
    int context, metrics;
    char **names;
    pmID *pmids;
};

static struct client *clients;
static int client_count;
static const char *relay_socket;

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

static struct client new_client(const char *host, const char *path)
{
    struct client client = {.context = checked(pmNewContext(PM_CONTEXT_HOST, host), host)};
    FILE *file = fopen(path, "re");
    char name[MAXPATHLEN];

    checked(file ? 0 : -errno, path);
    while (fgets(name, sizeof(name), file)) {
        size_t last = (size_t)client.metrics++;

        client.names = resized(client.names, last + 1, sizeof(*client.names));
        client.pmids = resized(client.pmids, last + 1, sizeof(*client.pmids));
        client.names[last] = strndup(name, strcspn(name, "\n"));
        checked(pmLookupName(1, (const char **)&client.names[last], &client.pmids[last]), name);
    }
    fclose(file);
    checked(client.metrics ? 0 : PM_ERR_TOOSMALL, path);
    return client;
}

static void ask_only_for(const struct client *client, const char *instance)
{
    pmDesc desc;

    for (int i = 0; i < client->metrics; i++) {
        checked(pmLookupDesc(client->pmids[i], &desc), client->names[i]);
        if (desc.indom == PM_INDOM_NULL)
            continue;
        checked(pmDelProfile(desc.indom, 0, NULL), client->names[i]);
        checked(pmAddProfile(desc.indom, 1,
                             &(int){checked(pmLookupInDom(desc.indom, instance), instance)}),
                client->names[i]);
    }
}

static int fetch(const struct client *client, uint64_t *latency)
{
    int values = 0;

    checked(pmUseContext(client->context), "changing context");
    for (int first = 0; first < client->metrics; first += REQUEST_MAX) {
        uint64_t began = clock_now();
        pmResult *result;

        checked(pmFetch(MIN(client->metrics - first, REQUEST_MAX), client->pmids + first, &result),
                "fetching");
        *latency += clock_now() - began;
        for (int i = 0; i < result->numpmid; i++)
            values += checked(result->vset[i]->numval, client->names[first + i]);
        pmFreeResult(result);
    }
    return values;
}

static void wait_period(uint64_t *due, uint64_t period_ns)
{
    if (period_ns)
        clock_sleep_until(*due += period_ns);
}

static int take_turns(uint64_t *due, uint64_t period_ns, uint64_t *latency)
{
    int values = 0;

    if (relay_socket) {
        wait_period(due, period_ns);
        relay_one_fetch();
    }
    for (int i = 0; i < client_count; i++) {
        wait_period(due, period_ns);
        values += fetch(&clients[i], latency);
    }
    return values;
}

static uint64_t describe(const char *name)
{
    uint64_t began = clock_now(), latency;
    pmLabelSet *labels = NULL;
    char *help = NULL;
    pmDesc desc;
    pmID pmid;
    int sets;

    checked(pmLookupName(1, &name, &pmid), name);
    checked(pmLookupDesc(pmid, &desc), name);
    sets = checked(pmLookupLabels(pmid, &labels), name);
    checked(pmLookupText(pmid, PM_TEXT_ONELINE, &help), name);
    latency = clock_now() - began;
    pmFreeLabelSets(labels, sets);
    free(help);
    return latency;
}

static int by_size(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static void repeat(bool fetching, size_t count, uint64_t period_ns)
{
    uint64_t *latencies = resized(NULL, count, sizeof(*latencies)), due = clock_now();
    int fewest = INT_MAX;

    for (size_t i = 0; i < count; i++) {
        int values = 0;

        latencies[i] = 0;
        if (fetching)
            values = take_turns(&due, period_ns, &latencies[i]);
        else
            latencies[i] = describe(clients->names[i * (size_t)clients->metrics / count]);
        fewest = MIN(fewest, values);
    }
    qsort(latencies, count, sizeof(*latencies), by_size);
    printf("%" PRIu64 " %" PRIu64 " %d\n", latencies[count / 2], latencies[count - 1], fewest);
    fflush(stdout);
    free(latencies);
}

int main(int argc, char **argv)
{
    const char *instance = NULL;
    char line[80], host[MAXPATHLEN], *rest;

    for (int option; (option = getopt(argc, argv, "i:r:")) != -1;) {
        checked(option == '?' ? -EINVAL : 0, "options");
        *(option == 'i' ? &instance : &relay_socket) = optarg;
    }
    client_count = argc - optind - 1;
    checked(client_count < 1 ? -EINVAL : 0, "it takes pmcd's socket and files of names");
    snprintf(host, sizeof(host), "unix:%s", argv[optind]);
    clients = resized(NULL, (size_t)client_count, sizeof(*clients));
    for (int i = 0; i < client_count; i++) {
        clients[i] = new_client(host, argv[optind + 1 + i]);
        if (instance)
            ask_only_for(&clients[i], instance);
    }
    if (relay_socket)
        relay_listen(relay_socket, argv[optind]);
    puts("ready");
    fflush(stdout);
    while (fgets(line, sizeof(line), stdin)) {
        size_t count = strtoul(line + strcspn(line, " "), &rest, 10);

        checked(count ? 0 : -EINVAL, line);
        repeat(line[0] == 'f', count, strtoull(rest, NULL, 10) * 1000);
    }
    relay_to_end();
    return EXIT_SUCCESS;
}
