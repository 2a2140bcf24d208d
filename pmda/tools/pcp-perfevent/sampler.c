/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/sampler_private.h"

#include <err.h>
#include <limits.h>
#include <sys/param.h>

/* -T alone makes one sample of its period, and with -t it says how many there are. */
static void divide(struct sampler *sampler, int64_t length)
{
    if (!sampler->interval)
        sampler->interval = length;
    else if (!sampler->invocation->samples)
        sampler->wanted = (int)MIN((length - 1) / sampler->interval + 1, INT_MAX);
}

/* Where the samples that are wanted are expected to lie. */
static struct time_span expected_span(const struct sampler *sampler)
{
    const struct time_span asked = sampler->asked;

    if (!asked.start)
        return (struct time_span){sampler->logged.end, sampler->logged.end};
    return (struct time_span){asked.start, asked.end < INT64_MAX ? asked.end : asked.start};
}

static void open_archive(struct sampler *sampler)
{
    const pmOptions *options = sampler->invocation->pcp;
    struct time_span window;

    sampler->archives = archive_list_read(sampler->pool, sampler->archive);
    sampler->logged = sampler->archives.logged;
    window = archive_window(sampler->invocation, sampler->logged);
    sampler->asked.end = INT64_MAX;
    if (options->start_optarg || options->origin_optarg || options->finish_optarg)
        sampler->asked.start = window.start;
    /* A start after the logging is reported when no sample is found. */
    if (options->finish_optarg && window.start < sampler->logged.end) {
        if (window.end <= window.start)
            errx(EXIT_USAGE, PERIOD_ENDS_TOO_SOON);
        sampler->asked.end = window.end;
        divide(sampler, window.end - window.start);
    }
    archive_list_open_around(sampler->pool, &sampler->archives, expected_span(sampler));
}

static void open_live(struct sampler *sampler)
{
    int64_t length;

    sampler->context = client_require_agent(sampler->invocation);
    length = period_live_length(sampler->invocation);
    sampler->has_live_period = length && !sampler->interval;
    if (length)
        divide(sampler, length);
    sampler->interval = sampler->interval ?: (int64_t)SECOND;
}

void sampler_open(struct sampler *sampler, struct invocation *invocation)
{
    *sampler = (struct sampler){.invocation = invocation,
                                .pool = &invocation->pool,
                                .archive = invocation->archive,
                                .wanted = invocation->samples ?: 1,
                                .interval = invocation->interval};
    if (sampler->archive)
        open_archive(sampler);
    else
        open_live(sampler);
    sampler->host = client_host(sampler->pool);
}

void sampler_close(struct sampler *sampler)
{
    pool_free(&sampler->sample_pool);
    pool_free(&sampler->earlier_pool);
    pool_free(&sampler->member_pool);
    if (sampler->archive)
        archive_list_close(&sampler->archives);
    else
        pmDestroyContext(sampler->context);
}

const struct watched *sampler_watch(struct sampler *sampler, const char *name, enum watch_role role)
{
    struct watched *metric;
    pmDesc desc;

    if (!client_describe(name, &desc))
        return NULL;
    if (!(metric = table_get(&sampler->by_pmid, &desc.pmid, sizeof(pmID)))) {
        metric = pool_new(sampler->pool, struct watched);
        *metric = (struct watched){pool_copy(sampler->pool, name), .desc = desc};
        list_add(sampler->pool, &sampler->metrics, metric);
        table_put_text(sampler->pool, &sampler->by_name, metric->name, metric);
        list_add(sampler->pool, &sampler->pmids, desc.pmid);
        table_put(sampler->pool, &sampler->by_pmid, &metric->desc.pmid, sizeof(pmID), metric);
    }
    sampler->has_counters |= desc.sem == PM_SEM_COUNTER;
    sampler->leads_with_counter |= desc.sem == PM_SEM_COUNTER && role == WATCH_LEADING;
    metric->is_leading |= role == WATCH_LEADING;
    return metric;
}

static void fetch(struct sampler *sampler)
{
    pmResult *result;
    int error = pmFetch((int)sampler->pmids.count, sampler->pmids.at, &result);

    if (error < 0)
        errx(EXIT_FAILURE, "cannot fetch from %s (%s); see that pmcd still runs", sampler->host,
             pmErrStr(error));
    sampler_begin_sample(sampler);
    sampler->time = pcp_time_to_ns(result->timestamp);
    sampler_take_result(sampler, result);
    sampler_end_sample(sampler);
    pmFreeResult(result);
}

uint64_t sampler_due(struct sampler *sampler)
{
    /* A formula covers the time since it was last fetched. */
    if (!sampler->due) {
        fetch(sampler);
        sampler->due = (int64_t)clock_now() + sampler->interval;
    }
    return (uint64_t)sampler->due;
}

static void next_live(struct sampler *sampler)
{
    if (sampler->has_live_period || sampler->groups.count) {
        sampler_take_period(sampler, (struct time_span){0, sampler->interval});
        return;
    }
    clock_sleep_until(sampler_due(sampler));
    fetch(sampler);
    sampler->due += sampler->interval;
    /* After a stall, catching up would give intervals of next to nothing. */
    if (sampler->due < (int64_t)clock_now() + sampler->interval / 2)
        sampler->due = (int64_t)clock_now() + sampler->interval;
}

bool sampler_next(struct sampler *sampler)
{
    if (sampler->taken == sampler->wanted)
        return false;
    if (!sampler->archive)
        next_live(sampler);
    else if (!sampler_next_logged(sampler))
        return false;
    sampler->taken++;
    return true;
}
