/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/job_archives.h"

#include <err.h>
#include <sys/param.h>

#include "metrics/builtin.h"
#include "tools/pcp-perfevent/archive.h"
#include "tools/pcp-perfevent/job_search.h"

/* What an archive says of a path at or near its end. */
struct last_sample {
    int64_t time; /* 0 if it was not found */
    double start, coverage;
};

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

static double number_in(const pmValueSet *set, int id)
{
    for (const pmValue *value = set->vlist; value - set->vlist < set->numval; value++)
        if (value->inst == id)
            return client_real(set, value, PM_TYPE_DOUBLE);
    return NAN;
}

static struct last_sample sample_before(const struct runs *runs, int64_t time)
{
    struct last_sample last = {.coverage = NAN};
    pmResult *result;
    int id;

    archive_seek(PM_MODE_BACK, time);
    if (pmFetch(2, (pmID[]){runs->start->desc.pmid, runs->coverage->desc.pmid}, &result) < 0)
        return last;
    if (result->numpmid == 2 && result_set(result, 0)->numval >= 0 &&
        (id = pmLookupInDom(runs->start->desc.indom, runs->paths->at[0])) >= 0)
        last = (struct last_sample){pcp_time_to_ns(result->timestamp),
                                    number_in(result_set(result, 0), id),
                                    number_in(result_set(result, 1), id)};
    pmFreeResult(result);
    return last;
}

/* pmlogger may log that an instance has gone only when another comes, so this looks further back.
 */
static struct last_sample find_last_sample(const struct runs *runs, struct time_span span)
{
    if (runs->paths->count != 1 || !runs->start || !runs->coverage)
        return (struct last_sample){0};
    for (int64_t back = 0; span.end - back > span.start; back = 2 * back + SPREAD_MAX) {
        const struct last_sample last = sample_before(runs, span.end - back);

        if (!isnan(last.coverage))
            return last;
    }
    return (struct last_sample){0};
}

/* Totals only grow, so the samples in between say nothing more of a run that has lost no work. */
static bool may_skip_to(const struct runs *runs, const struct last_sample *last, int64_t from)
{
    const struct run *run = last->time ? table_get_text(&runs->latest, runs->paths->at[0]) : NULL;

    if (!run || run->sampled.end < from || !(last->coverage >= run->coverage))
        return false;
    return isnan(last->start) ? isnan(run->start) : last->start == run->start;
}

static void read_archive(struct runs *runs, struct job_archive *archive, struct time_span span,
                         struct time_span window)
{
    int64_t from = MAX(window.start, archive->listed.start - SPREAD_MAX);
    int64_t until = MIN(MIN(span.end, window.end), archive->gone_at - 1);
    struct last_sample last;
    bool goes_on = true;

    add_named_paths(runs->sums.pool, archive);
    /* libpcp shows only the labels that were logged before its current time. */
    archive_seek(PM_MODE_BACK, MIN(span.end, archive->listed.end + SPREAD_MAX));
    runs_begin_source(runs, &archive->paths);
    last = find_last_sample(runs, (struct time_span){from, until});

    archive_seek(PM_MODE_FORW, from - 1);
    for (pmResult *record; goes_on && (record = archive_read());) {
        int64_t time = pcp_time_to_ns(record->timestamp);

        if (time >= window.start && time <= window.end)
            runs_take(runs, record);
        goes_on = time <= window.end && !is_exhausted(runs, archive, time);
        pmFreeResult(record);
        if (time < last.time - 2 * SPREAD_MAX && may_skip_to(runs, &last, MAX(from, span.start))) {
            archive_seek(PM_MODE_FORW, last.time - SPREAD_MAX);
            last.time = 0;
        }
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

void job_read_archives(struct invocation *invocation, const struct job_id *id, struct runs *runs,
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
