/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/problem.h"

#include <stdio.h>

#include "common/text.h"

static void keep(struct problems *problems, struct problem problem)
{
    if (table_get_text(&problems->seen, problem.text))
        return;
    problems->count[problem.severity]++;
    if (problems->list.count < PROBLEMS_MAX) {
        char *copy = pool_copy(problems->pool, problem.text);

        table_put_text(problems->pool, &problems->seen, copy, copy);
        problem.text = copy;
        list_add(problems->pool, &problems->list, problem);
    }
}

void problem_add(struct problems *problems, enum severity severity, struct origin origin,
                 const char *format, ...)
{
    char text[PROBLEM_TEXT_MAX];
    va_list arguments;
    int length = origin.line ? snprintf(text, sizeof(text), "%.400s:%d: ", origin.file, origin.line)
                             : snprintf(text, sizeof(text), "%.400s: ", origin.file);

    va_start(arguments, format);
    vsnprintf(text + length, sizeof(text) - (size_t)length, format, arguments);
    va_end(arguments);
    keep(problems, (struct problem){severity, origin.line, text_sanitize(text)});
}

void problems_merge(struct problems *problems, const struct problems *more)
{
    for (int severity = 0; severity < SEVERITIES; severity++)
        problems->count[severity] += more->count[severity];
    list_each (problem, &more->list) {
        problems->count[problem->severity]--;
        keep(problems, *problem);
    }
}

bool problems_allow_hints(const struct problems *problems)
{
    return problems->count[SEVERITY_ERROR] < PROBLEMS_HINTED_MAX;
}

size_t problems_unlisted(const struct problems *problems)
{
    size_t all = 0;

    for (int severity = 0; severity < SEVERITIES; severity++)
        all += problems->count[severity];
    return all - problems->list.count;
}

const char *problem_totals(struct pool *pool, uint64_t errors, uint64_t warnings)
{
    return pool_printf(pool, "%s, %s", text_count(pool, errors, "error"),
                       text_count(pool, warnings, "warning"));
}

const char *severity_name(enum severity severity)
{
    static const char *const names[SEVERITIES] = {"note", "warning", "error"};

    return names[severity];
}
