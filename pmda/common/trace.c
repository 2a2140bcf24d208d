/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/trace.h"

#include <stdio.h>

#include "common/problem.h"
#include "common/text.h"

struct trace_options trace_options;

void trace_print(enum trace_topic topic, const char *format, ...)
{
    static const char *const names[TRACE_TOPICS] = {"resolve", "plan", "group"};
    char line[PROBLEM_TEXT_MAX];
    int length = snprintf(line, sizeof(line), "%s: ", names[topic]);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line + length, sizeof(line) - (size_t)length, format, arguments);
    va_end(arguments);
    trace_options.write_line(text_sanitize(line));
}
