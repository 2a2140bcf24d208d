/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The down-sampling of the report's page, and its size, on random histories. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "common/clock.h"
#include "tools/pcp-perfevent/page_columns.h"
#include "tools/pcp-perfevent/report_html.h"

#define MINUTE (60 * (int64_t)SECOND)
#define WEEK_OF_MINUTES 10080

/* The tool's headers clash with the collector's, so unit/fixture.h cannot be used. */
#define TEST(name) static void name(void **unused __attribute__((unused)))

static struct pool pool;

/* These two replace client.c, which needs most of the tool. */
int64_t client_utc_offset(int64_t time __attribute__((unused)))
{
    return 0;
}

const char *client_zone_name(struct pool *names, int64_t time __attribute__((unused)))
{
    return pool_copy(names, "UTC");
}

static uint64_t random_below(uint64_t bound)
{
    static unsigned short seed[3];

    return (uint64_t)nrand48(seed) % bound;
}

/* About one interval in `gap_odds` follows a gap. */
static struct history random_history(size_t count, uint64_t gap_odds)
{
    struct history history = {.host = "db1", .interval = MINUTE};
    int64_t time = history.span.start = 30000000 * MINUTE;

    for (size_t i = 0; i < count; i++) {
        if (!random_below(gap_odds))
            time += (1 + (int64_t)random_below(30)) * MINUTE;
        list_add(&pool, &history.intervals, {time, time + MINUTE});
        time += MINUTE;
    }
    history.span.end = time;
    return history;
}

static page_spans random_findings(const struct history *history, size_t count, size_t longest)
{
    page_spans findings = {0};

    while (findings.count < count) {
        size_t first = random_below(history->intervals.count - longest);

        list_add(&pool, &findings,
                 {history->intervals.at[first].start,
                  history->intervals.at[first + random_below(longest)].end});
    }
    return findings;
}

/* Of any magnitude, and often zero or absent. */
static struct timeline random_timeline(size_t count)
{
    struct timeline timeline = {0};

    while (timeline.values.count < count) {
        float value = ldexpf((float)random_below(100000), (int)random_below(60) - 40);

        list_add(&pool, &timeline.values, random_below(2) ? value : (random_below(4) ? NAN : 0));
    }
    return timeline;
}

static void assert_unpacks_to(const char **text, float expected)
{
    const char *digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint32_t bits = 0;
    float value;

    for (int i = 0; i < 3; i++)
        bits = bits << 6 | (uint32_t)(strchr(digits, *(*text)++) - digits);
    bits <<= 13;
    memcpy(&value, &bits, sizeof(value));
    assert_true(isnan(expected) ? isnan(value) : fabsf(value - expected) <= expected / 2048);
}

TEST(each_column_keeps_its_extremes_and_absent_stays_absent)
{
    for (int round = 0; round < 200; round++) {
        size_t count = 100 + random_below(2000), most = 20 + random_below(1000), next = 0;
        struct history history = random_history(count, 2 + random_below(500));
        page_spans findings = random_findings(&history, random_below(40), 90);
        page_columns columns = page_columns_choose(&pool, &history, &findings, most);
        const float *values = random_timeline(count).values.at;
        const char *text = page_columns_pack(&pool, &columns, values);

        assert_true(strlen(text) <= 3 * (most + 2));
        list_each (column, &columns) {
            float low = NAN, high = NAN;

            assert_int_equal(column->first, next);
            for (; next < column->end; next++) {
                low = fminf(low, values[next]);
                high = fmaxf(high, values[next]);
            }
            assert_unpacks_to(&text, low);
            if (column->end - column->first > 1)
                assert_unpacks_to(&text, high);
        }
        assert_int_equal(next, count);
        assert_string_equal(text, "");
    }
}

TEST(a_series_with_no_possible_value_is_left_out)
{
    const float values[] = {NAN, INFINITY, -1};
    struct history history = random_history(COUNT_OF(values), UINT32_MAX);
    page_columns columns = page_columns_choose(&pool, &history, &(page_spans){0}, 100);

    assert_null(page_columns_pack(&pool, &columns, values));
}

TEST(short_findings_keep_every_sample_and_no_column_spans_a_gap)
{
    for (int round = 0; round < 20; round++) {
        struct history history = random_history(WEEK_OF_MINUTES, 500);
        page_spans findings = random_findings(&history, 5, 30);
        page_columns columns = page_columns_choose(&pool, &history, &findings, 1800);

        list_each (column, &columns) {
            int64_t start = history.intervals.at[column->first].start;
            int64_t end = history.intervals.at[column->end - 1].end;

            assert_int_equal(end - start, (int64_t)(column->end - column->first) * MINUTE);
            list_each (finding, &findings)
                if (start < finding->end && end > finding->start)
                    assert_int_equal(end - start, MINUTE);
        }
    }
}

static void add_rows(struct history *history, enum history_kind kind, int count,
                     struct timeline timeline)
{
    for (int i = 0; i < count; i++) {
        struct history_row *row = pool_new(&pool, struct history_row);

        row->instance = row->name = pool_printf(&pool, "row%d", i);
        for (int measure = 0; measure < ROW_MEASURES; measure++)
            row->timelines[measure] = timeline;
        list_add(&pool, &history->rows[kind].list, row);
        table_put_text(&pool, &history->rows[kind].by_instance, row->instance, row);
    }
}

static void add_finding(json_object *findings, struct time_span span, size_t culprit)
{
    json_object *finding = json_append_object(findings), *grew = json_put_array(finding, "grew");

    json_put_real(finding, "start", (double)span.start / SECOND);
    json_put_real(finding, "end", (double)span.end / SECOND);
    for (int i = 0; i < 2; i++) {
        json_object *named = json_append_object(grew);

        json_put_text(named, "type", i ? "process" : "cgroup");
        json_put_text(named, "instance", pool_printf(&pool, "row%zu", culprit));
    }
}

TEST(a_week_of_192_cpus_with_every_measure_is_under_5_MB)
{
    char *path = pool_printf(&pool, "%s/page.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    struct history history = random_history(WEEK_OF_MINUTES, 100);
    struct timeline timeline = random_timeline(WEEK_OF_MINUTES);
    page_spans spans = random_findings(&history, 50, 300);
    json_object *report = json_object_new_object(), *findings = json_put_array(report, "findings");
    struct stat status;

    for (int measure = 0; measure < MEASURES; measure++)
        history.machine[measure] = timeline;
    for (enum history_kind kind = 0; kind < HISTORY_KINDS; kind++)
        add_rows(&history, kind, kind == HISTORY_CPUS ? 192 : 32, timeline);
    for (size_t i = 0; i < spans.count; i++)
        add_finding(findings, spans.at[i], i);
    assert_int_equal(close(mkstemp(path)), 0);
    assert_true(report_html_write(path, &history, NULL, report));
    json_object_put(report);
    assert_int_equal(stat(path, &status), 0);
    unlink(path);
    assert_true(status.st_size > 2000000 && status.st_size < 5000000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_column_keeps_its_extremes_and_absent_stays_absent),
        cmocka_unit_test(a_series_with_no_possible_value_is_left_out),
        cmocka_unit_test(short_findings_keep_every_sample_and_no_column_spans_a_gap),
        cmocka_unit_test(a_week_of_192_cpus_with_every_measure_is_under_5_MB),
    };

    return cmocka_run_group_tests_name("page", tests, NULL, NULL);
}
