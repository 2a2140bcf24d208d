/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `summary`: chooses the metrics of a period, and prints them as a table, CSV or JSON. */
#include <err.h>
#include <fnmatch.h>
#include <math.h>
#include <sys/param.h>

#include "common/text.h"
#include "metrics/catalog.h"
#include "tools/pcp-perfevent/json.h"
#include "tools/pcp-perfevent/period.h"
#include "tools/pcp-perfevent/si_prefix.h"

#define TOTALS "@(@(bundle|ratio).*.total|metric.total).*"

static const char *const footnotes[] = {
    [METHOD_ESTIMATE] = "the counters were multiplexed, so their counts are scaled",
    [METHOD_PARTIAL] = "some of the work was not counted, or came before the first sample",
    [METHOD_MEAN] =
        "the time-weighted mean of the formula's samples, as the counters cannot give it",
    [METHOD_UNCHECKED] =
        "a mean of samples that may be from version 1.0.0, which scaled some formulas wrongly"};

struct choice {
    const struct invocation *invocation;
    const char *subtrees; /* a pattern for what -b chooses, below "perfevent." */
    bool *has_matched;    /* for each operand */
};

/* Whether the word is one or more whole parts of the name. */
static bool has_parts(const char *name, const char *word)
{
    for (const char *part = name; part; part = text_after(strchr(part, '.') ?: "", ".")) {
        const char *rest = text_after(part, word);

        if (rest && (!*rest || *rest == '.'))
            return true;
    }
    return false;
}

static bool is_chosen(void *state, const char *metric)
{
    struct choice *choice = state;
    const char *rest = metric + strlen(ROOT ".");
    bool is_total = fnmatch(TOTALS, rest, FNM_EXTMATCH) == 0;
    bool is_in_scope = choice->subtrees
                           ? !is_total && fnmatch(choice->subtrees, rest, FNM_EXTMATCH) == 0
                           : is_total;
    bool is_named = false;

    for (int i = 0; i < choice->invocation->operand_count; i++) {
        const char *word = choice->invocation->operands[i];

        if ((is_in_scope || text_after(word, ROOT ".")) && has_parts(metric, word))
            is_named = choice->has_matched[i] = true;
    }
    return choice->invocation->operand_count ? is_named : is_in_scope;
}

static const char *subtrees_for(struct pool *pool, const char *by)
{
    if (!by)
        return NULL;
    if (strcmp(by, "instance") == 0)
        return "@(bundle|ratio|metric|hwcounters|derived).*";
    if (strcmp(by, "cgroup") == 0 || strcmp(by, "process") == 0)
        return pool_printf(pool, "%s.*", by);
    for (int i = 0; i < AGGREGATIONS; i++)
        if (strcmp(by, aggregation_name((enum aggregation)i)) == 0)
            return pool_printf(pool, "by.%s.*", by);
    errx(EXIT_USAGE,
         "-b cannot be '%s'; give instance, cgroup, process, or a value of [agent] per, such as "
         "socket",
         by);
}

static const char *cure_for(const char *subtrees)
{
    if (text_after(subtrees, "by."))
        return "add that unit to [agent] per";
    if (text_after(subtrees, "process."))
        return "add a [processes] section, and for an archive log perfevent.process";
    return "try another -b, such as instance or cgroup";
}

static double share_of(const struct period *period, double seconds)
{
    return seconds > 0 ? fmin(seconds * 1e9 / (double)(period->span.end - period->span.start), 1)
                       : 0;
}

static void put_field(const char *text)
{
    if (!text[strcspn(text, ",\"\r\n")]) {
        printf("%s,", text);
        return;
    }
    putchar('"');
    for (; *text; text++)
        printf(*text == '"' ? "\"%c" : "%c", *text);
    fputs("\",", stdout);
}

static void print_csv(struct pool *pool, const struct period *period)
{
    bool is_terminal = isatty(STDOUT_FILENO);

    puts("metric,instance,value,unit,count,method,seconds,measured");
    list_each (value, &period->values) {
        put_field(text_sanitize(pool_copy(pool, value->metric)));
        put_field(is_terminal ? text_sanitize(pool_copy(pool, value->instance)) : value->instance);
        put_field(isnan(value->value) ? "" : pool_printf(pool, "%.15g", value->value));
        put_field(value->unit);
        put_field(isnan(value->count) ? "" : pool_printf(pool, "%.17g", value->count));
        put_field(value->seconds > 0 ? period_method_name(value->method) : "");
        printf("%.6f,%.6f\n", value->seconds, share_of(period, value->seconds));
    }
}

static void print_json(const struct period *period)
{
    json_object *root = json_object_new_object(), *values;

    json_put_text(root, "host", period->host);
    json_put_real(root, "start", (double)period->span.start / 1e9);
    json_put_real(root, "end", (double)period->span.end / 1e9);
    values = json_put_array(root, "values");
    list_each (value, &period->values) {
        json_object *object = json_append_object(values);

        json_put_text(object, "metric", value->metric);
        json_put_text(object, "instance", *value->instance ? value->instance : NULL);
        json_put_real(object, "value", value->value);
        json_put_text(object, "unit", value->unit);
        json_put_real(object, "count", value->count);
        json_put_text(object, "method",
                      value->seconds > 0 ? period_method_name(value->method) : NULL);
        json_put_real(object, "seconds", value->seconds);
        json_put_real(object, "measured", share_of(period, value->seconds));
    }
    json_print(root);
}

/* Four digits, and powers of 1,000. */
static const char *readable(struct pool *pool, double number)
{
    const char *prefix = " ";

    if (isnan(number))
        return "- ";
    if (fabs(number) >= 9999.5)
        prefix = si_prefix_scale(&number, 999.95);
    return pool_printf(pool, "%.4g%s", number, prefix);
}

/* Rounding must not pass a part for the whole, or for nothing. */
static const char *percentage(struct pool *pool, double share)
{
    return share > 0 && share < 0.001
               ? "<0.1%"
               : pool_printf(pool, "%.1f%%", floor(1000 * share + 0.01) / 10);
}

static void print_table(struct pool *pool, const struct period *period)
{
    int name_width = 0, unit_width = (int)strlen("unit");
    bool has_instances = false, has_method[COUNT_OF(footnotes)] = {0};

    list_each (value, &period->values) {
        name_width = MAX(name_width, (int)(strlen(value->metric) - strlen(ROOT ".")));
        unit_width = MAX(unit_width, (int)strlen(value->unit));
        has_instances |= *value->instance != '\0';
        has_method[value->method] = true;
    }
    printf("%s from %s to %s, %.*f s\n\n", period->host,
           client_format_time(pool, period->span.start), client_format_time(pool, period->span.end),
           period->span.end - period->span.start < INT64_C(100000000000) ? 2 : 0,
           (double)(period->span.end - period->span.start) / 1e9);
    printf("%-*s %10s %-*s %10s measured  %s\n", name_width, "metric", "value ", unit_width, "unit",
           "count ", has_instances ? "method     instance" : "method");
    list_each (value, &period->values)
        puts(text_trim(text_sanitize(pool_printf(
            pool, "%-*s %10s %-*s %10s %8s  %-9s  %s", name_width, value->metric + strlen(ROOT "."),
            readable(pool, value->value), unit_width, value->unit,
            isnan(value->count) ? "" : readable(pool, value->count),
            percentage(pool, share_of(period, value->seconds)),
            value->seconds > 0 ? period_method_name(value->method) : "", value->instance))));
    for (size_t i = 0; i < COUNT_OF(footnotes); i++)
        if (has_method[i] && footnotes[i])
            printf("\n%s: %s\n", period_method_name((enum period_method)i), footnotes[i]);
}

int command_summary(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    struct choice choice = {invocation, subtrees_for(pool, invocation->by),
                            pool_alloc(pool, (size_t)invocation->operand_count, sizeof(bool))};
    struct period period;
    bool has_value = false, uses_counters = false;

    if (invocation->csv && invocation->json)
        errx(EXIT_USAGE, "--csv and --json are two formats; give one of them");
    period = period_read(invocation, is_chosen, &choice);
    for (int i = 0; i < invocation->operand_count; i++)
        if (!choice.has_matched[i])
            errx(EXIT_FAILURE,
                 "no counter or formula %s%s is called '%s'; leave it out to see them all, or try "
                 "another -b",
                 invocation->by ? "by " : "of the machine", invocation->by ?: "",
                 invocation->operands[i]);
    if (!period.values.count)
        errx(EXIT_FAILURE, "%s no counters or formulas %s%s; %s",
             invocation->archive ? "the period has" : "the agent serves",
             invocation->by ? "by " : "of the whole machine", invocation->by ?: "",
             cure_for(choice.subtrees ?: ""));
    if (invocation->json)
        print_json(&period);
    else if (invocation->csv)
        print_csv(pool, &period);
    else
        print_table(pool, &period);
    list_each (value, &period.values) {
        has_value |= value->seconds > 0;
        uses_counters |= value->seconds > 0 && value->method < METHOD_MEAN;
    }
    fflush(stdout);
    if (period.may_hide_pauses && uses_counters)
        warnx("a short pause by perfalloc would have lowered the rates unnoticed; log " ROOT
              ".active too");
    if (!has_value)
        warnx(
            "nothing was measured; give a period with two samples in which the agent was counting");
    return has_value ? EXIT_SUCCESS : EXIT_FAILURE;
}
