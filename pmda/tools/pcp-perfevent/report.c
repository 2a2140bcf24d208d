/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `report`: finds or compares periods, as JSON from which the text and the page are made. */
#include <err.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/findings.h"
#include "tools/pcp-perfevent/report_html.h"
#include "tools/pcp-perfevent/report_json.h"
#include "tools/pcp-perfevent/report_omissions.h"
#include "tools/pcp-perfevent/report_print.h"
#include "tools/pcp-perfevent/report_text.h"
#include "tools/pcp-perfevent/report_time.h"

enum {
    SEARCHED_MIN = 8 /* intervals */
};

/* What is usual, and what comes each day, is learnt outside the period that the user asks about. */
#define CONTEXT_TIME ((int64_t)SECOND * 3 * 24 * 3600)

static void put_shift(json_object *object, const struct shift *shift)
{
    json_put_text(object, "key", shift->measure->key);
    json_put_text(object, "label", shift->measure->label);
    json_put_text(object, "unit", shift->measure->unit);
    json_put_real(object, "usual", shift->usual);
    json_put_real(object, "value", shift->value);
}

static void append_rows(json_object *array, const row_shift_list *rows, enum history_kind kind)
{
    list_each (row, rows) {
        json_object *object = json_append_object(array);
        struct shift shift = row->shift;

        /* It was not among the busiest, which is not to say that it did nothing. */
        if (kind == HISTORY_PROCESSES && shift.usual == 0)
            shift.usual = NAN;
        json_put_text(object, "type", kind == HISTORY_CGROUPS ? "cgroup" : "process");
        json_put_text(object, "instance", row->row->instance);
        json_put_text(object, "name", row->row->name);
        put_shift(object, &shift);
    }
}

static void put_contrast(struct pool *pool, json_object *finding, const struct contrast *contrast,
                         const char *when, text_list remarks)
{
    text_list sentences = text_of_contrast(pool, contrast);
    bool is_trouble = contrast->load > 0 || contrast->speed < 0;
    const char *culprit = is_trouble && contrast->grew.count && !contrast->is_between_hosts
                              ? pool_printf(pool, " (%s)", contrast->grew.at[0].row->name)
                              : "";
    json_object *moved, *grew;

    list_each (remark, &remarks)
        list_add(pool, &sentences, *remark);
    json_put_text(finding, "kind", contrast_kind(contrast));
    json_put_text(finding, "title",
                  pool_printf(pool, "%s: %s%s", when, contrast_kind(contrast), culprit));
    json_put_texts(finding, "text", &sentences);
    json_put_real(finding, "relative_cpi", contrast->relative_cpi);
    moved = json_put_array(finding, "moved");
    for (enum history_measure measure = 0; measure < MEASURES; measure++)
        if (contrast->machine[measure].measure)
            put_shift(json_append_object(moved), &contrast->machine[measure]);
    grew = json_put_array(finding, "grew");
    append_rows(grew, &contrast->grew, HISTORY_CGROUPS);
    append_rows(grew, &contrast->processes, HISTORY_PROCESSES);
    append_rows(json_put_array(finding, "shrank"), &contrast->shrank, HISTORY_CGROUPS);
    append_rows(json_put_array(finding, "suffered"), &contrast->suffered, HISTORY_CGROUPS);
}

static const char *time_of(struct pool *pool, const struct history *history,
                           const struct finding *finding)
{
    struct time_span span = history_span(history, finding->range);
    bool is_cut_short = finding->range.first == 0 || finding->range.end == history->intervals.count;

    if (finding->repetition == DAILY)
        return pool_printf(pool, "On %d days at about %s", finding->days,
                           text_of_hours(pool, history, span));
    if (finding->repetition == FREQUENT)
        return pool_printf(pool, "%zu times, such as %s", finding->times.count,
                           text_of_span(pool, history, span));
    return pool_printf(pool, "%s, %s%s", text_of_span(pool, history, span),
                       is_cut_short ? "at least " : "",
                       text_of_duration(pool, span.end - span.start));
}

/* Says which samples the figures are of, unless they are of the whole finding. */
static text_list remarks_on(struct pool *pool, const struct history *history,
                            const struct finding *finding)
{
    const struct incident *incident = &finding->incident;
    const struct selection *during = &incident->during;
    struct time_span first = history_span(history, during->ranges[0]);
    bool has_start = during->ranges[0].first == incident->range.first;
    bool has_end = during->ranges[during->count - 1].end == incident->range.end;
    const char *part = has_start && has_end ? "first and last" : has_start ? "first" : "last";
    text_list remarks = {0};

    if (finding->repetition == FLAPPING)
        list_add(pool, &remarks,
                 pool_printf(pool, "It came and went %zu times, and the figures are of %s.",
                             finding->times.count,
                             text_of_hours(pool, history, history_span(history, incident->range))));
    else if (during->count > 1 || !has_start || !has_end)
        list_add(pool, &remarks,
                 pool_printf(pool, "The figures are of its %s %s.", part,
                             text_of_duration(pool, first.end - first.start)));
    if (incident->is_gradual)
        list_add(pool, &remarks, "It came on gradually, so its start is rough.");
    return remarks;
}

static void put_findings(struct pool *pool, json_object *report, const struct history *history)
{
    json_object *unusual = json_put_array(report, "findings");
    json_object *recurring = json_put_array(report, "recurring");
    finding_list findings = {0};

    if (history->intervals.count >= SEARCHED_MIN)
        findings = find_findings(pool, history);
    list_each (finding, &findings) {
        json_object *object = json_append_object(finding_is_routine(finding) ? recurring : unusual),
                    *times;

        json_put_span(object, history_span(history, finding->range));
        json_put_flag(object, "ongoing",
                      finding->range.end == history->intervals.count && !history->goes_on);
        put_contrast(pool, object, &finding->contrast, time_of(pool, history, finding),
                     remarks_on(pool, history, finding));
        if (finding->repetition == DAILY)
            json_put_count(object, "days", (uint64_t)finding->days);
        if (finding->repetition == ONCE)
            continue;
        times = json_put_array(object, "times");
        list_each (time, &finding->times)
            json_put_span(json_append_object(times), *time);
    }
}

static const char *host_and_time(struct pool *pool, const struct history *history)
{
    return pool_printf(pool, "%s from %s %s", history->host,
                       text_of_span(pool, history, history->asked),
                       client_zone_name(pool, history->asked.start));
}

static void put_comparison(struct pool *pool, json_object *report, const struct history *history,
                           const struct history *baseline)
{
    const struct selection usual = {baseline, {{0, baseline->intervals.count}}, 1};
    const struct selection period = {history, {{0, history->intervals.count}}, 1};
    struct contrast contrast = contrast_of(pool, &usual, &period);
    json_object *findings = json_put_array(report, "findings"), *finding;

    json_put_array(report, "recurring");
    if (!contrast_kind(&contrast))
        return;
    finding = json_append_object(findings);
    json_put_span(finding, history->span);
    json_put_flag(finding, "ongoing", false);
    put_contrast(pool, finding, &contrast,
                 contrast.is_between_hosts
                     ? pool_printf(pool, "%s against %s", history->host, baseline->host)
                     : "Against the baseline",
                 (text_list){0});
}

static void put_omissions(struct pool *pool, json_object *report, const struct history *history,
                          const struct history *baseline)
{
    text_list sentences = text_of_omissions(pool, history, baseline);

    json_put_gaps(report, history);
    json_put_texts(report, "not_measured", &sentences);
}

static const char *outcome(struct pool *pool, const struct history *history, bool compares,
                           size_t findings, size_t routine)
{
    size_t first = history_interval_at(history, history->asked.start);

    if (compares)
        return findings ? NULL : "Nothing that was measured differs by much.";
    if (history->intervals.count < SEARCHED_MIN)
        return "That is too few samples to find a change in; `pcp perfevent summary` gives their "
               "values.";
    if (findings)
        return pool_printf(pool, "%s.", text_count(pool, findings, "finding"));
    if (first == history->intervals.count ||
        !spans_overlap(history->intervals.at[first], history->asked))
        return "Nothing was measured in it.";
    if (routine)
        return "Nothing was found but routine work.";
    if (history->asked.start > history->span.start || history->asked.end < history->span.end)
        return pool_printf(pool, "Nothing in it differs from the rest of %s.",
                           text_of_span(pool, history, history->span));
    return "Nothing unusual was found.";
}

static void put_overview(struct pool *pool, json_object *report, const struct history *history,
                         const struct history *baseline)
{
    size_t findings = json_object_array_length(json_object_object_get(report, "findings"));
    size_t routine = json_object_array_length(json_object_object_get(report, "recurring"));
    const char *last = outcome(pool, history, baseline != NULL, findings, routine);
    text_list sentences = {0};

    list_add(pool, &sentences,
             pool_printf(pool, "%s, sampled every %s.", host_and_time(pool, history),
                         text_of_sampling(pool, history)));
    if (baseline)
        list_add(pool, &sentences,
                 pool_printf(pool, "The baseline is %s.", host_and_time(pool, baseline)));
    if (baseline && baseline->cpus != history->cpus)
        list_add(pool, &sentences,
                 pool_printf(pool, "%s has %.0f CPUs, and the baseline %.0f.", history->host,
                             history->cpus, baseline->cpus));
    if (last)
        list_add(pool, &sentences, last);
    json_put_texts(report, "text", &sentences);
}

/* `baseline` may be NULL. */
static json_object *make_report(struct pool *pool, const struct history *history,
                                const struct history *baseline)
{
    json_object *report = json_object_new_object();

    json_put_text(report, "host", history->host);
    json_put_span(report, history->span);
    json_put_span(json_put_object(report, "period"), history->asked);
    json_put_real(report, "interval", round((double)history->interval / MILLISECOND) / 1000);
    json_put_text(report, "timezone", client_zone_name(pool, history->span.start));
    json_put_real(report, "utc_offset", (double)client_utc_offset(history->span.start) / SECOND);
    if (baseline) {
        json_object *object = json_put_object(report, "baseline");

        json_put_text(object, "host", baseline->host);
        json_put_span(object, baseline->span);
        put_comparison(pool, report, history, baseline);
    } else {
        json_put_text(report, "baseline", NULL);
        put_findings(pool, report, history);
    }
    put_overview(pool, report, history, baseline);
    put_omissions(pool, report, history, baseline);
    return report;
}

static struct history read_measured(struct invocation *invocation, int64_t margin)
{
    struct history history = history_read(invocation, margin);

    if (!history.intervals.count)
        errx(EXIT_FAILURE, "%s has no two samples from %s between which the agent was counting",
             invocation->archive, text_of_span(&invocation->pool, &history, history.span));
    return history;
}

/* Another host's archive is read for the same times, unless the baseline has its own. */
static struct history read_baseline(struct invocation *invocation)
{
    const pmOptions *options = invocation->pcp;
    const char *archive = invocation->archive;
    pmOptions other = *options;
    struct history baseline;

    if (invocation->baseline_start || invocation->baseline_finish) {
        other.start_optarg = (char *)invocation->baseline_start;
        other.finish_optarg = (char *)invocation->baseline_finish;
    }
    invocation->pcp = &other;
    invocation->archive = invocation->baseline ?: archive;
    baseline = read_measured(invocation, 0);
    invocation->pcp = options;
    invocation->archive = archive;
    return baseline;
}

int command_report(struct invocation *invocation)
{
    bool compares =
        invocation->baseline || invocation->baseline_start || invocation->baseline_finish;
    struct history history, baseline;
    int status = EXIT_SUCCESS;
    json_object *report;

    if (!invocation->archive)
        errx(EXIT_USAGE, "report reads archives; give -a, as in -a %s/HOST",
             pmGetConfig("PCP_ARCHIVE_DIR"));
    if (compares)
        baseline = read_baseline(invocation);
    history = read_measured(invocation, compares ? 0 : CONTEXT_TIME);
    if (compares && !invocation->baseline && spans_overlap(history.span, baseline.span))
        errx(EXIT_USAGE, "the baseline overlaps the period; give -S, -T, --baseline-start and "
                         "--baseline-finish");
    report = make_report(&invocation->pool, &history, compares ? &baseline : NULL);
    if (invocation->html &&
        !report_html_write(invocation->html, &history, compares ? &baseline : NULL, report))
        status = EXIT_FAILURE;
    if (invocation->json) {
        json_print(report);
        return status;
    }
    report_print(report);
    json_object_put(report);
    return status;
}
