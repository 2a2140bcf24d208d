/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Feeds the records of the archives, or of pmcd, to period_samples.c and period_sums.c. */
#include "tools/pcp-perfevent/period.h"

#include <err.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/archive.h"
#include "tools/pcp-perfevent/interrupt.h"
#include "tools/pcp-perfevent/period_sums.h"
#include "tools/pcp-perfevent/progress.h"

const char *period_method_name(enum period_method method)
{
    static const char *const names[] = {[METHOD_EXACT] = "exact",
                                        [METHOD_ESTIMATE] = "estimate",
                                        [METHOD_PARTIAL] = "partial",
                                        [METHOD_MEAN] = "mean",
                                        [METHOD_UNCHECKED] = "unchecked"};

    return names[method];
}

/* `span` may be NULL, for the one that -S and -T give. */
static void choose_span(struct invocation *invocation, const struct time_span *span,
                        struct time_span logged, int64_t margin, struct period *period)
{
    struct time_span asked = span ? *span : archive_window(invocation, logged);
    struct pool *pool = &invocation->pool;

    asked.start = MAX(asked.start, logged.start);
    if (asked.start >= logged.end || asked.end <= logged.start)
        errx(EXIT_FAILURE, "the logging runs from %s to %s; give -S and -T within that",
             client_format_time(pool, logged.start), client_format_time(pool, logged.end));
    if (asked.end <= asked.start)
        errx(EXIT_USAGE, PERIOD_ENDS_TOO_SOON);
    period->span = period->asked = asked;
    if (margin) {
        period->span.start = MAX(asked.start - margin, logged.start);
        period->span.end = MIN(asked.end, logged.end - margin) + margin;
    }
}

static void take_record(struct sums *sums, pmResult *record)
{
    if (samples_would_end(&sums->samples, record))
        sums_add_sampling(sums);
    samples_take(&sums->samples, record);
    pmFreeResult(record);
}

/* From the current context, whose archive ends at `end`. */
static void read_archive(int64_t end, struct period *period, struct sums *sums,
                         struct progress *progress)
{
    const struct time_span span = period->span;

    /* libpcp shows only the labels that were logged before its current time. */
    archive_seek(PM_MODE_BACK, end);
    sums_begin_source(sums);
    period->may_hide_pauses |= !sums->samples.active && !sums->samples.interval;
    archive_seek(PM_MODE_FORW, span.start - PCP_TIME_NANOSECONDS);
    for (int64_t time = 0; time <= span.end;) {
        pmResult *record = archive_read();

        if (!record)
            break;
        time = pcp_time_to_ns(record->timestamp);
        progress_show(progress, (double)(time - span.start) / (double)(span.end - span.start));
        if (time >= span.start && time <= span.end)
            take_record(sums, record);
        else
            pmFreeResult(record);
    }
    sums_add_sampling(sums);
}

/*
 * Each gets a context of its own. In a shared one they would need equal ids, one's help text would
 * hide another's, and libpcp would keep all their instance domains in memory.
 */
static void read_archives(struct invocation *invocation, const struct period_request *request,
                          struct period *period, struct sums *sums)
{
    struct progress progress = progress_begin("Reading the archives");
    struct archive_list own = {0}, *archives = request->archives ?: &own;

    if (!request->archives)
        own = archive_list_read(&invocation->pool, invocation->archive);
    period->host = archives->host;
    choose_span(invocation, request->span, archives->logged,
                request->observer ? request->observer->margin : 0, period);
    list_each (member, &archives->members) {
        /* Its end is exact only once it has been opened. */
        if (archive_member_reaches(member, period->span) && archive_list_open(archives, member) &&
            archive_member_reaches(member, period->span))
            read_archive(member->span.end, period, sums, &progress);
    }
    archive_list_close(&own);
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
        read_archives(invocation, request, &period, &sums);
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
