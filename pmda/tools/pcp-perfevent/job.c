/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `job`: feeds the samples of one job's cgroups, live or from archives, to job_runs.c. */
#include <err.h>
#include <math.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/job_archives.h"

enum {
    OUTPUT_BUFFER_SIZE = 1 << 20
};

/* The ids of the cgroups whose names match. The fetch has the agent look for new names. */
static struct table ids_by_name(struct pool *pool, const struct job_id *id)
{
    struct table ids = {0};
    instance_list instances = {0};
    pmDesc desc;

    if (client_text(pool, STATUS "cgroup.named") && client_describe(STATUS "cgroup.named", &desc))
        instances = client_instances(pool, desc.indom);
    list_each (instance, &instances)
        if (job_id_matches_name(id, instance->name))
            table_add(pool, &ids, &instance->id, sizeof(instance->id));
    return ids;
}

/* A fetch then brings only those, though thousands of finished cgroups may be lingering. */
static text_list select_paths(struct pool *pool, const struct job_id *id)
{
    const struct table named = ids_by_name(pool, id);
    text_list paths = {0};
    int *ids, count;
    char **names;
    pmDesc desc;

    if (!client_describe(STATUS "cgroup.start_time", &desc))
        errx(EXIT_FAILURE, "the agent does not say when cgroups start; upgrade it, or use -a");
    if ((count = pmGetInDom(desc.indom, &ids, &names)) <= 0)
        return paths;
    pmDelProfile(desc.indom, 0, NULL);
    for (int i = 0; i < count; i++) {
        if (job_id_matches(id, names[i]) || table_get(&named, &ids[i], sizeof(ids[i]))) {
            list_add(pool, &paths, pool_copy(pool, names[i]));
            pmAddProfile(desc.indom, 1, &ids[i]);
        }
    }
    free(ids);
    free(names);
    return paths;
}

static void read_live(struct invocation *invocation, const struct job_id *id, struct runs *runs,
                      struct job_report *report)
{
    int context = client_require_agent(invocation), error;
    const text_list paths = select_paths(report->pool, id);
    const struct samples *samples = &runs->sums.samples;
    pmResult *result;

    report->host = client_host(report->pool);
    client_window(invocation, (struct time_span){0, INT32_MAX * SECOND});
    if (paths.count) {
        runs_begin_source(runs, &paths);
        if ((error = pmFetch((int)samples->pmids.count, samples->pmids.at, &result)) < 0)
            errx(EXIT_FAILURE, "cannot fetch from %s (%s); see that pmcd still runs", report->host,
                 pmErrStr(error));
        runs_take(runs, result);
        runs_end_source(runs);
        pmFreeResult(result);
    }
    pmDestroyContext(context);
}

/* One write, so that the reports of jobs that end together are not mixed up. */
static void append_to(const char *file)
{
    static char buffer[OUTPUT_BUFFER_SIZE];

    if (!freopen(file, "ae", stdout))
        err(EXIT_FAILURE, "cannot append to %s", file);
    setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
}

static int by_start(const void *a, const void *b)
{
    const struct run *left = *(struct run *const *)a, *right = *(struct run *const *)b;

    return THREE_WAY(left->start, right->start)
               ?: THREE_WAY(left->earlier_runs, right->earlier_runs);
}

/* Slurm gives a requeued job another SLUID, and so its runs are found in any order. */
static void sort_runs(run_list *runs)
{
    list_each (run, runs)
        if (isnan((*run)->start))
            return;
    list_sort(runs, by_start);
}

int command_job(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    const struct job_id id =
        job_id_parse(pool, invocation->operand_count ? invocation->operands[0] : NULL);
    struct runs runs;
    struct job_report report = {pool, NULL, id.text, !invocation->archive, &runs};

    runs_init(&runs, pool);
    if (invocation->archive)
        job_read_archives(invocation, &id, &runs, &report);
    else
        read_live(invocation, &id, &runs, &report);
    samples_free(&runs.sums.samples);
    if (!runs.all.count)
        errx(EXIT_FAILURE, "%s no cgroup of '%s'; %s",
             report.is_live ? "the agent counts" : "the samples have",
             text_sanitize(pool_copy(pool, id.text)),
             report.is_live ? "if it ended a while ago use -a, or else add it to [cgroups]"
                            : "see that [cgroups] chose it, and that perfevent.cgroup was logged");
    sort_runs(&runs.all);
    if (invocation->output)
        append_to(invocation->output);
    if (invocation->json)
        job_print_json(&report);
    else
        job_print_text(&report);
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write the report");
    return EXIT_SUCCESS;
}
