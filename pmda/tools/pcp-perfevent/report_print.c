/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/report_print.h"

#include <stdio.h>
#include <string.h>

#include "tools/pcp-perfevent/width.h"

enum {
    LINE_WIDTH = 76
};

struct paragraph {
    int indent, column;
};

static void add_words(struct paragraph *paragraph, const char *text)
{
    struct pool scratch = {0};

    for (char *rest = pool_copy(&scratch, text), *word; (word = strsep(&rest, " "));) {
        int width = (int)width_of(word);

        if (paragraph->column && paragraph->column + 1 + width > LINE_WIDTH) {
            putchar('\n');
            paragraph->column = 0;
        }
        paragraph->column += printf("%*s", paragraph->column ? 1 : paragraph->indent, "") + width;
        fputs(word, stdout);
    }
    pool_free(&scratch);
}

static const char *text_at(json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key));
}

static void print_paragraph(json_object *sentences)
{
    struct paragraph paragraph = {.indent = 2};

    for (size_t i = 0; i < json_object_array_length(sentences); i++)
        add_words(&paragraph, json_object_get_string(json_object_array_get_idx(sentences, i)));
    if (paragraph.column)
        putchar('\n');
}

static void print_lines(json_object *sentences)
{
    for (size_t i = 0; i < json_object_array_length(sentences); i++) {
        add_words(&(struct paragraph){0},
                  json_object_get_string(json_object_array_get_idx(sentences, i)));
        putchar('\n');
    }
}

static void print_findings(json_object *findings)
{
    for (size_t i = 0; i < json_object_array_length(findings); i++) {
        json_object *finding = json_object_array_get_idx(findings, i);

        printf("\n%s\n", text_at(finding, "title"));
        print_paragraph(json_object_object_get(finding, "text"));
    }
}

void report_print(json_object *report)
{
    json_object *omissions = json_object_object_get(report, "not_measured");

    print_lines(json_object_object_get(report, "text"));
    print_findings(json_object_object_get(report, "findings"));
    print_findings(json_object_object_get(report, "recurring"));
    if (json_object_array_length(omissions))
        putchar('\n');
    print_lines(omissions);
}
