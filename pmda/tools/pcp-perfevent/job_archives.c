/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/job_archives.h"

#include <err.h>
#include <sys/param.h>

#include "metrics/builtin.h"
#include "tools/pcp-perfevent/archive.h"
#include "tools/pcp-perfevent/job_search.h"
#include "tools/pcp-perfevent/progress.h"

#define DAY ((int64_t)SECOND * 24 * 3600)

/* What an archive says of a path at or near its end. */
struct last_sample {
    int64_t time; /* 0 if it was not found */
    double start, coverage;
    double booted; /* when the machine was, or else later, in seconds; NAN if it is not known */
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
                                    number_in(result_set(result, 1), id), NAN};
    pmFreeResult(result);
    return last;
}

/* From the first sample at about that time or after it, which may follow a later boot. */
static double boot_time(int64_t time)
{
    double booted = NAN;
    pmResult *result;
    pmDesc desc;

    archive_seek(PM_MODE_FORW, time - SPREAD_MAX);
    if (!client_describe("kernel.all.uptime", &desc) || pmFetch(1, &desc.pmid, &result) < 0)
        return NAN;
    if (result->numpmid == 1 && result_set(result, 0)->numval == 1)
        booted = (double)pcp_time_to_ns(result->timestamp) / SECOND -
                 client_real(result_set(result, 0), result_set(result, 0)->vlist, desc.type);
    pmFreeResult(result);
    return booted;
}

/* pmlogger may log an instance's removal only when another comes, so this looks further back. */
static struct last_sample find_last_sample(const struct runs *runs, struct time_span span)
{
    if (runs->paths->count != 1 || !runs->start || !runs->coverage)
        return (struct last_sample){0};
    for (int64_t back = 0; span.end - back > span.start; back = 2 * back + SPREAD_MAX) {
        struct last_sample last = sample_before(runs, span.end - back);

        if (isnan(last.coverage))
            continue;
        last.booted = isnan(last.start) ? boot_time(last.time) : NAN;
        return last;
    }
    return (struct last_sample){0};
}

/* Totals only grow, so the samples in between say nothing more of a run that has lost no work. */
static bool may_skip_to(const struct runs *runs, const struct last_sample *last)
{
    const struct run *run = last->time ? table_get_text(&runs->latest, runs->paths->at[0]) : NULL;

    if (!run || !(last->coverage >= run->coverage))
        return false;
    /* A unit that starts before the agent has no start time, after any boot. */
    if (isnan(last->start))
        return isnan(run->start) && last->booted < (double)run->sampled.end / SECOND;
    return last->start == run->start;
}

static void read_samples(struct runs *runs, const struct job_archive *archive,
                         struct last_sample last, struct time_span window)
{
    bool goes_on = true;

    archive_seek(PM_MODE_FORW, MAX(window.start, archive->listed.start - SPREAD_MAX) - 1);
    for (pmResult *record; goes_on && (record = archive_read());) {
        int64_t time = pcp_time_to_ns(record->timestamp);

        if (time >= window.start && time <= window.end)
            runs_take(runs, record);
        goes_on = time <= window.end && !is_exhausted(runs, archive, time);
        pmFreeResult(record);
        if (time < last.time - 2 * SPREAD_MAX && may_skip_to(runs, &last)) {
            archive_seek(PM_MODE_FORW, last.time - SPREAD_MAX);
            last.time = 0;
        }
    }
    runs_end_source(runs);
}

/*
 * Reads the current context, and returns whether its last sample continues the latest run. If so it
 * reads only that sample. If not, it reads nothing where `only_last` is set.
 */
static bool read_archive(struct runs *runs, struct job_archive *archive, struct time_span span,
                         struct time_span window, bool only_last)
{
    int64_t from = MAX(window.start, archive->listed.start - SPREAD_MAX);
    int64_t until = MIN(MIN(span.end, window.end), archive->gone_at - 1);
    struct last_sample last;
    bool continues_run;

    add_named_paths(runs->sums.pool, archive);
    /* libpcp shows only the labels that were logged before its current time. */
    archive_seek(PM_MODE_BACK, MIN(span.end, archive->listed.end + SPREAD_MAX));
    runs_begin_source(runs, &archive->paths);
    last = find_last_sample(runs, (struct time_span){from, until});
    continues_run = may_skip_to(runs, &last);
    if (continues_run)
        window.start = MAX(window.start, last.time - SPREAD_MAX);
    if (continues_run || !only_last)
        read_samples(runs, archive, last, window);
    return continues_run;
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

/* No later than the time of -S, given the last archive that has the job. It opens nothing. */
static int64_t earliest_start(const struct invocation *invocation, const struct job_archive *last)
{
    struct invocation in_any_zone = *invocation;
    pmOptions options = *invocation->pcp;

    options.tzflag = 0;
    options.finish_optarg = NULL;
    in_any_zone.pcp = &options;
    /* A time that needs the first archive, as +1hour and @14:30 do, then falls in 1970. */
    return client_window(&in_any_zone, (struct time_span){0, last->listed.end}).start -
           (invocation->pcp->tzflag ? 2 * DAY : 0);
}

/* With -S it goes from the last member back, and stops at those that end before that time. */
static job_archive_list find_archives(struct invocation *invocation, const struct job_id *id)
{
    struct pool *pool = &invocation->pool;
    archive_member_list left = archive_set_by_time(pool, invocation->archive);
    bool has_start = invocation->pcp->start_optarg || invocation->pcp->origin_optarg;
    job_archive_list archives = {0};

    for (size_t batch = has_start ? 1 : left.count; left.count; batch *= 2) {
        int64_t start = archives.count ? earliest_start(invocation, list_last(&archives)) : 0;
        archive_member_list some = {0};

        for (; left.count && some.count < batch; left.count--)
            if (list_last(&left)->span.end >= start)
                list_add(pool, &some, *list_last(&left));
        job_search(pool, &some, id, &archives);
    }
    return archives;
}

static bool have_same_cgroup(const struct job_archive *a, const struct job_archive *b)
{
    if (a->named.count != b->named.count || a->named.count > 1)
        return false;
    if (a->named.count && a->named.at[0].id != b->named.at[0].id)
        return false;
    if (a->paths.count && b->paths.count && strcmp(a->paths.at[0], b->paths.at[0]) != 0)
        return false;
    return a->paths.count <= 1 && b->paths.count <= 1;
}

/* The furthest archive, up to `most` after `next`, to which one cgroup's run might go on. */
static size_t furthest_alike(const job_archive_list *archives, size_t next, size_t most,
                             struct time_span window)
{
    size_t found = next;

    while (found < next + most && found + 1 < archives->count &&
           archives->at[found + 1].listed.start <= window.end &&
           have_same_cgroup(&archives->at[found], &archives->at[found + 1]))
        found++;
    return found;
}

/* As read_archive(). */
static bool open_and_read(struct runs *runs, struct job_report *report, struct job_archive *archive,
                          struct time_span window, bool only_last)
{
    struct time_span span;
    int context = client_open_archive(archive->name, &span);
    bool continues_run;

    if (context < 0)
        return false;
    archive_set_check_host(&report->host, client_host(report->pool));
    continues_run = span.end > window.start && read_archive(runs, archive, span, window, only_last);
    pmDestroyContext(context);
    return continues_run;
}

/* While a run goes on from day to day, ever more days are passed over: 0, 1, 3, 7 and so on. */
void job_read_archives(struct invocation *invocation, const struct job_id *id, struct runs *runs,
                       struct job_report *report)
{
    struct progress progress = progress_begin("Reading the archives");
    const job_archive_list archives = find_archives(invocation, id);
    struct time_span window;
    size_t next = 0, to_pass = 0;

    if (!archives.count)
        return;
    window = window_of(invocation, &archives);
    while (next < archives.count && archives.at[next].listed.start <= window.end) {
        size_t tried = furthest_alike(&archives, next, to_pass, window);
        bool is_ahead = tried > next;
        bool continues_run = open_and_read(runs, report, &archives.at[tried], window, is_ahead);

        if (continues_run || !is_ahead)
            next = tried + 1;
        to_pass = continues_run ? MIN(2 * to_pass + 1, archives.count) : 0;
        progress_show(&progress, (double)next / (double)archives.count);
    }
    progress_end(&progress);
}
