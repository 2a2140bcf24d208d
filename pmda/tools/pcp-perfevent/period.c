/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Feeds the records of the archives, or of pmcd, to period_samples.c and period_sums.c. */
#include "tools/pcp-perfevent/period.h"

#include <err.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/archive.h"
#include "tools/pcp-perfevent/archive_set.h"
#include "tools/pcp-perfevent/interrupt.h"
#include "tools/pcp-perfevent/period_sums.h"
#include "tools/pcp-perfevent/progress.h"

struct archive {
    const char *name;
    struct time_span span;
    bool is_named;
};

typedef LIST(struct archive) archive_list;

const char *period_method_name(enum period_method method)
{
    static const char *const names[] = {[METHOD_EXACT] = "exact",
                                        [METHOD_ESTIMATE] = "estimate",
                                        [METHOD_PARTIAL] = "partial",
                                        [METHOD_MEAN] = "mean",
                                        [METHOD_UNCHECKED] = "unchecked"};

    return names[method];
}

static int by_start(const void *a, const void *b)
{
    return THREE_WAY(((const struct archive *)a)->span.start,
                     ((const struct archive *)b)->span.start);
}

/*
 * Each gets a context of its own. In a shared one they would need equal ids, one's help text would
 * hide another's, and libpcp would keep all their instance domains in memory.
 */
static archive_list find_archives(struct invocation *invocation, const struct time_span *span,
                                  struct period *period, int64_t margin)
{
    struct pool *pool = &invocation->pool;
    const archive_member_list members = archive_set_members(pool, invocation->archive);
    archive_list archives = {0};
    struct time_span whole = {INT64_MAX, 0};
    int last_context = -1;

    list_each (member, &members)
        list_add(pool, &archives, {member->name, .is_named = member->is_named});
    if (!archives.count)
        errx(EXIT_FAILURE, "%s holds no archive; name pmlogger's directory for one host",
             invocation->archive);
    list_each (archive, &archives) {
        int context = client_open_archive(archive->name, &archive->span);

        if (context < 0 && archive->is_named)
            exit(EXIT_FAILURE);
        /* A crash can leave an empty archive, which must not hide the rest of its directory. */
        if (context < 0)
            continue;
        if (period->host && strcmp(client_host(pool), period->host) != 0)
            errx(EXIT_FAILURE, "the archives are of %s and of %s; name those of one host",
                 period->host, client_host(pool));
        period->host = client_host(pool);
        whole = (struct time_span){MIN(whole.start, archive->span.start),
                                   MAX(whole.end, archive->span.end)};
        pmDestroyContext(last_context);
        last_context = context;
    }
    /* -z needs a context. */
    if (pmUseContext(last_context) < 0)
        exit(EXIT_FAILURE);
    period->span = span ? *span : archive_window(invocation, whole);
    period->span.start = MAX(period->span.start, whole.start);
    pmDestroyContext(last_context);
    if (period->span.start >= whole.end || period->span.end <= whole.start)
        errx(EXIT_FAILURE, "the logging runs from %s to %s; give -S and -T within that",
             client_format_time(pool, whole.start), client_format_time(pool, whole.end));
    if (period->span.end <= period->span.start)
        errx(EXIT_USAGE, PERIOD_ENDS_TOO_SOON);
    period->asked = period->span;
    if (margin)
        period->span = (struct time_span){MAX(period->span.start - margin, whole.start),
                                          MIN(period->span.end + margin, whole.end)};
    list_sort(&archives, by_start);
    return archives;
}

static void take_record(struct sums *sums, pmResult *record)
{
    if (samples_would_end(&sums->samples, record))
        sums_add_sampling(sums);
    samples_take(&sums->samples, record);
    pmFreeResult(record);
}

static void read_archives(struct invocation *invocation, const struct time_span *span,
                          struct period *period, struct sums *sums)
{
    struct progress progress = progress_begin("Reading the archives");
    archive_list archives =
        find_archives(invocation, span, period, sums->observer ? sums->observer->margin : 0);

    list_each (archive, &archives) {
        int context;

        if (archive->span.end <= period->span.start || archive->span.start > period->span.end)
            continue;
        if ((context = client_open_archive(archive->name, &archive->span)) < 0)
            continue;
        /* libpcp shows only the labels that were logged before its current time. */
        archive_seek(PM_MODE_BACK, archive->span.end);
        sums_begin_source(sums);
        period->may_hide_pauses |= !sums->samples.active && !sums->samples.interval;
        archive_seek(PM_MODE_FORW, period->span.start - PCP_TIME_NANOSECONDS);
        for (int64_t time = 0; time <= period->span.end;) {
            pmResult *record = archive_read();

            if (!record)
                break;
            time = pcp_time_to_ns(record->timestamp);
            progress_show(&progress, (double)(time - period->span.start) /
                                         (double)(period->span.end - period->span.start));
            if (time >= period->span.start && time <= period->span.end)
                take_record(sums, record);
            else
                pmFreeResult(record);
        }
        sums_add_sampling(sums);
        pmDestroyContext(context);
    }
    progress_end(&progress);
}

int64_t period_live_length(const struct invocation *invocation)
{
    const pmOptions *options = invocation->pcp;
    int64_t now = time(NULL) * (int64_t)SECOND, length;

    length = client_window(invocation, (struct time_span){now, INT32_MAX * SECOND}).end - now;
    if (!options->finish_optarg)
        return 0;
    /* A time such as -1min counts back from the end, and a live source has none. */
    if (length <= 0 || text_after(options->finish_optarg, "-"))
        errx(EXIT_USAGE, PERIOD_ENDS_TOO_SOON);
    return length;
}

/* From the current context. A length of 0 stands for one step. */
static void read_live(struct invocation *invocation, int64_t length, struct period *period,
                      struct sums *sums)
{
    int64_t step = invocation->interval ?: (int64_t)SECOND;
    sigset_t held;
    uint64_t began;

    length = length ?: step;
    period->host = client_host(&invocation->pool);
    sums_begin_source(sums);
    held = interrupt_hold();
    began = clock_now();
    for (int64_t due = 0; !period->was_interrupted && due < length + step; due += step) {
        pmResult *result;
        int changes;

        period->was_interrupted = !interrupt_sleep_until(began + (uint64_t)MIN(due, length), &held);
        changes = pmFetch((int)sums->samples.pmids.count, sums->samples.pmids.at, &result);
        if (changes < 0)
            errx(EXIT_FAILURE, "cannot fetch from %s (%s); see that pmcd still runs", period->host,
                 pmErrStr(changes));
        period->span.end = pcp_time_to_ns(result->timestamp);
        period->span.start = period->span.start ?: period->span.end;
        /* pmlogger too marks a gap when pmcd has started an agent. */
        if (changes & (PMCD_ADD_AGENT | PMCD_RESTART_AGENT)) {
            sums_add_sampling(sums);
            samples_mark(&sums->samples);
        }
        take_record(sums, result);
    }
    interrupt_release(&held);
    sums_add_sampling(sums);
}

static int by_names(const void *a, const void *b)
{
    const struct period_value *left = a, *right = b;

    return strcmp(left->metric, right->metric) ?: strverscmp(left->instance, right->instance);
}

struct period period_request(struct invocation *invocation, const struct period_request *request)
{
    const struct time_span *span = request->span;
    struct period period = {0};
    struct sums sums = {&invocation->pool,
                        request->wants,
                        request->state,
                        .samples.names_pool = &invocation->pool,
                        .observer = request->observer,
                        .groups = request->groups};

    if (invocation->archive) {
        read_archives(invocation, span, &period, &sums);
    } else if (span) {
        read_live(invocation, span->end - span->start, &period, &sums);
    } else {
        int context = client_require_agent(invocation);

        read_live(invocation, period_live_length(invocation), &period, &sums);
        pmDestroyContext(context);
    }
    sums_finish(&sums, &period);
    list_sort(&period.values, by_names);
    return period;
}

struct period period_observe(struct invocation *invocation, period_filter *wants,
                             const struct period_observer *observer, void *state)
{
    return period_request(invocation, &(struct period_request){wants, state, .observer = observer});
}

struct period period_read(struct invocation *invocation, period_filter *wants, void *state)
{
    return period_observe(invocation, wants, NULL, state);
}
