/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Words and numbers as people and sysfs write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/pool.h"

#define BLANKS " \t\r\n\v\f"
#define DIGITS "0123456789"

char *text_trim(char *text);
/* If the text begins with a quote, the one that closes it; else, or if there is none, NULL. */
const char *text_closing_quote(const char *text);
/* Drops a pair of quotes that holds the whole text, as some tools put round every value. */
char *text_unquote(char *text);
/* What follows the prefix, whose letter case is ignored; NULL if it is not there. */
const char *text_after(const char *text, const char *prefix);
/* What follows the first space, as the name in "1234 name"; NULL if there is none. */
const char *text_after_space(const char *text);
/* The rest of the first line that begins so, or NULL. It cuts up the text, which may be NULL. */
char *text_line_after(char *text, const char *beginning);
bool text_ends(const char *text, const char *suffix);

/* Equal but for letter case, and for '_' in place of '-'. */
bool text_alike(const char *a, const char *b);
/* Whether some text of one list is alike one of the other. */
bool text_any_alike(const text_list *a, const text_list *b);
/* The one spelling that all alike texts share. */
char *text_fold(struct pool *pool, const char *text);
/* In place. It may be NULL. */
char *text_lower(char *text);
/* A letter, then letters, digits and '_'. */
bool text_is_identifier(const char *text);

/* Splits at any of the separators, except inside quotes, which are dropped. */
text_list text_split(struct pool *pool, const char *text, const char *separators);
/* "a, b, c", cut short with "..." after `most` items. */
char *text_join(struct pool *pool, const text_list *items, const char *separator, size_t most);
/* "1 event" or "2 events" */
char *text_count(struct pool *pool, uint64_t count, const char *noun);

/* Decimal, or hexadecimal after 0x. Returns the end of the number, or NULL. */
const char *text_scan_number(const char *text, uint64_t *number);
bool text_to_number(const char *text, uint64_t *number);
bool text_to_real(const char *text, double *number);

/* The length of the UTF-8 character at `text`, or 0 if the bytes there are not one. */
size_t text_character_size(const char *text);
/* Makes text safe for a terminal or a log line: valid UTF-8 without control characters. */
char *text_sanitize(char *text);
