/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `job`: feeds the samples of one job's cgroups, live or from archives, to job_runs.c. */
#include <err.h>
#include <sys/param.h>

#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/archive.h"
#include "tools/pcp-perfevent/job_print.h"
#include "tools/pcp-perfevent/job_search.h"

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

/* Whether the archive has nothing more of its paths, from the time of its last record on. */
static bool is_exhausted(const struct runs *runs, const struct job_archive *archive, int64_t time)
{
    if (time <= archive->listed.end + SPREAD_MAX)
        return false;
    list_each (metric, &runs->sums.metrics) {
        if (!(*metric)->own)
            continue;
        list_each (path, &archive->paths)
            if (pmLookupInDom((*metric)->own->desc.indom, *path) >= 0)
                return false;
        break;
    }
    return true;
}

static void add_path(struct pool *pool, text_list *paths, const char *path)
{
    list_each (known, paths)
        if (strcmp(*known, path) == 0)
            return;
    list_add(pool, paths, pool_copy(pool, path));
}

/* The search gives the second in which a name came, and a short job may have gone by its end. */
static void add_named_paths(struct pool *pool, struct job_archive *archive)
{
    pmDesc desc;
    char *path;

    if (!archive->named.count || !client_describe(STATUS "cgroup.start_time", &desc))
        return;
    list_each (named, &archive->named) {
        archive_seek(PM_MODE_FORW, named->time + (int64_t)SECOND);
        if (pmNameInDom(desc.indom, named->id, &path) >= 0 ||
            pmNameInDomArchive(desc.indom, named->id, &path) >= 0) {
            add_path(pool, &archive->paths, path);
            free(path);
        }
    }
}

static void read_archive(struct runs *runs, struct job_archive *archive, struct time_span span,
                         struct time_span window)
{
    bool goes_on = true;

    add_named_paths(runs->sums.pool, archive);
    /* libpcp shows only the labels that were logged before its current time. */
    archive_seek(PM_MODE_BACK, MIN(span.end, archive->listed.end + SPREAD_MAX));
    runs_begin_source(runs, &archive->paths);

    archive_seek(PM_MODE_FORW, MAX(window.start, archive->listed.start - SPREAD_MAX) - 1);
    for (pmResult *record; goes_on && (record = archive_read());) {
        int64_t time = pcp_time_to_ns(record->timestamp);

        if (time >= window.start && time <= window.end)
            runs_take(runs, record);
        goes_on = time <= window.end && !is_exhausted(runs, archive, time);
        pmFreeResult(record);
    }
    runs_end_source(runs);
}

/*
 * A time such as -1day counts back from the end of the last archive that has the job. Opening one
 * that is compressed takes a while, so it is done only if some option needs it.
 */
static struct time_span window_of(struct invocation *invocation, const job_archive_list *archives)
{
    const pmOptions *options = invocation->pcp;
    struct time_span whole = {archives->at[0].listed.start, INT32_MAX * SECOND}, span, window;
    int context = -1;

    if (options->start_optarg || options->origin_optarg || options->finish_optarg ||
        options->tzflag) {
        if ((context = client_open_archive(list_last(archives)->name, &span)) < 0)
            exit(EXIT_FAILURE);
        whole = (struct time_span){MIN(whole.start, span.start), span.end};
    }
    window = client_window(invocation, whole);
    pmDestroyContext(context);
    return (struct time_span){window.start, options->finish_optarg ? window.end : INT64_MAX};
}

static void read_archives(struct invocation *invocation, const struct job_id *id, struct runs *runs,
                          struct job_report *report)
{
    const job_archive_list archives = job_search(report->pool, invocation->archive, id);
    struct time_span window, span;

    if (!archives.count)
        return;
    window = window_of(invocation, &archives);
    list_each (archive, &archives) {
        int context;

        if (archive->listed.start > window.end ||
            (context = client_open_archive(archive->name, &span)) < 0)
            continue;
        if (report->host && strcmp(client_host(report->pool), report->host) != 0)
            errx(EXIT_FAILURE, "the archives are of %s and of %s; name those of one host",
                 report->host, client_host(report->pool));
        report->host = client_host(report->pool);
        if (span.end > window.start)
            read_archive(runs, archive, span, window);
        pmDestroyContext(context);
    }
}

/* One write, so that the reports of jobs that end together are not mixed up. */
static void append_to(const char *file)
{
    static char buffer[OUTPUT_BUFFER_SIZE];

    if (!freopen(file, "ae", stdout))
        err(EXIT_FAILURE, "cannot append to %s", file);
    setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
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
        read_archives(invocation, &id, &runs, &report);
    else
        read_live(invocation, &id, &runs, &report);
    samples_free(&runs.sums.samples);
    if (!runs.all.count)
        errx(EXIT_FAILURE, "%s no cgroup of '%s'; %s",
             report.is_live ? "the agent counts" : "the samples have",
             text_sanitize(pool_copy(pool, id.text)),
             report.is_live ? "if it ended a while ago use -a, or else add it to [cgroups]"
                            : "see that [cgroups] chose it, and that perfevent.cgroup was logged");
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
