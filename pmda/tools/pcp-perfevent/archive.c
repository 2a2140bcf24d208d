/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/archive.h"

#include <err.h>
#include <sys/param.h>

/*
 * libpcp moves such a start up to the archive's, and then counts -T from there. It also takes the
 * day or the year that a time lacks from there, so an earlier origin must be as near as will do.
 */
struct time_span archive_window(const struct invocation *invocation, struct time_span logged)
{
    static const int64_t hours_back[] = {1, INT64_C(300) * 24, INT64_C(200) * 365 * 24};
    const struct time_span window = client_window(invocation, logged);

    for (size_t i = 0; i < COUNT_OF(hours_back) && window.start == logged.start; i++) {
        int64_t origin = MAX(logged.start - hours_back[i] * 3600 * (int64_t)SECOND, 0);
        struct time_span earlier =
            client_window(invocation, (struct time_span){origin, logged.end});

        if (earlier.start != origin)
            return earlier;
    }
    return window;
}

void archive_seek(int mode, int64_t time)
{
    pcp_time when = pcp_time_from_ns(MAX(time, 0));
    int error = pmSetMode(mode, &when, 0);

    if (error < 0)
        errx(EXIT_FAILURE, "cannot move in the archive (%s); try pmlogcheck", pmErrStr(error));
}

/* Unlike pmFetch, pmFetchArchive tells a metric that had no value from one that is elsewhere. */
pmResult *archive_read(void)
{
    pmResult *record;
    int error = pmFetchArchive(&record);

    /* A crash leaves the last record cut short. */
    if (error < 0 && error != PM_ERR_EOL && error != PM_ERR_LOGREC)
        errx(EXIT_FAILURE, "cannot read the archive (%s); try pmlogcheck", pmErrStr(error));
    return error < 0 ? NULL : record;
}

static bool record_has(const pmResult *record, pmID pmid)
{
    for (int i = 0; i < record->numpmid; i++)
        if (result_set(record, i)->pmid == pmid)
            return true;
    return false;
}

/* How far it is to the metric's next or previous record, if that is less than `limit`. */
static int64_t distance_to_repeat(pmID pmid, int mode, int64_t time, int64_t limit)
{
    archive_seek(mode, time);
    for (pmResult *record; (record = archive_read());) {
        int64_t distance = llabs(pcp_time_to_ns(record->timestamp) - time);
        bool repeats = distance && record_has(record, pmid);

        pmFreeResult(record);
        if (repeats || distance >= limit)
            return MIN(distance, limit);
    }
    return limit;
}

/* A sampling reaches half way to the next one, so that none borrows from its neighbours. */
static struct sampling sampling_around(pmID pmid, int64_t time)
{
    int64_t period = distance_to_repeat(pmid, PM_MODE_BACK, time, 2 * SPREAD_MAX);

    period = distance_to_repeat(pmid, PM_MODE_FORW, time, period);
    return (struct sampling){.time = time, .first = time - period / 2, .last = time + period / 2};
}

bool archive_find_sampling(const struct table *pmids, int mode, int64_t from,
                           struct sampling *sampling)
{
    /* A seek to the very time of an entry in the index can land after the record of that time. */
    archive_seek(mode, mode == PM_MODE_FORW ? from - PCP_TIME_NANOSECONDS : from);
    for (pmResult *record; (record = archive_read());) {
        int64_t time = pcp_time_to_ns(record->timestamp);
        pmID found = PM_ID_NULL;

        for (int i = 0; i < record->numpmid && found == PM_ID_NULL; i++)
            if (table_get(pmids, &result_set(record, i)->pmid, sizeof(pmID)))
                found = result_set(record, i)->pmid;
        pmFreeResult(record);
        /* Before PCP 7 a seek is only exact to the microsecond. */
        if (found != PM_ID_NULL && (mode == PM_MODE_BACK || time >= from)) {
            *sampling = sampling_around(found, time);
            return true;
        }
    }
    return false;
}

/* pmlogger and libpcp mark a gap with a record that has no metrics. */
bool archive_has_gap(int64_t from, int64_t to)
{
    archive_seek(PM_MODE_FORW, from);
    for (pmResult *record; (record = archive_read());) {
        bool is_past = pcp_time_to_ns(record->timestamp) >= to, is_mark = !record->numpmid;

        pmFreeResult(record);
        if (is_past || is_mark)
            return !is_past;
    }
    return false;
}
