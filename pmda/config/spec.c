/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/spec.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"

enum {
    EVENT_SIZE_MAX = 1024,
    TERMS_MAX = 64,
    MODIFIERS_MAX = 32
};

struct parser {
    struct pool *pool;
    const char *at;
    spec_list *specs;
    int groups;
};

static void skip_blanks(struct parser *parser)
{
    parser->at += strspn(parser->at, BLANKS);
}

/* perf ignores slashes before an event or a group, as in /arm_cmn_0/hnf_cache_miss/. */
static void skip_to_name(struct parser *parser)
{
    parser->at += strspn(parser->at, "/" BLANKS);
}

static char *take_until(struct parser *parser, const char *stops)
{
    size_t length = strcspn(parser->at, stops);

    parser->at += length;
    return pool_slice(parser->pool, parser->at - length, length);
}

/* Past the closing quote, if a quoted text starts here. A filter may hold any character. */
static const char *skip_quoted(const char *text)
{
    const char *closing = text_closing_quote(text);

    return closing ? closing + 1 : text;
}

static char *take_terms(struct parser *parser)
{
    const char *start = parser->at;

    while (*parser->at && *parser->at != '/')
        parser->at = MAX(skip_quoted(parser->at), parser->at + 1);
    return pool_slice(parser->pool, start, (size_t)(parser->at - start));
}

bool spec_is_breakpoint(const char *text)
{
    const char *address = text_after(text, "mem:");

    return address && isdigit((unsigned char)*address);
}

static bool take(struct parser *parser, char wanted)
{
    bool found = *parser->at == wanted;

    parser->at += found;
    return found;
}

static const char *take_modifiers(struct parser *parser)
{
    take(parser, ':');
    return take_until(parser, ",{}" BLANKS);
}

const char *spec_parse_terms(struct pool *pool, const char *text, term_list *terms)
{
    text_list words = text_split(pool, text, ",");

    if (words.count > TERMS_MAX)
        return pool_printf(pool, "an event has more than %d terms; remove some", TERMS_MAX);
    list_each (word, &words) {
        char *value = pool_copy(pool, *word), *name = strsep(&value, "=");
        struct term term = {text_trim(name), value ? text_trim(value) : NULL};

        if (term.value && (!*term.name || !*term.value))
            return pool_printf(pool, "the term '%.60s' is incomplete; write NAME=VALUE", *word);
        if (*term.name)
            list_add(pool, terms, term);
    }
    return NULL;
}

static const char *parse_slashes(struct parser *parser, struct spec *spec)
{
    term_list terms = {0};
    const char *error = spec_parse_terms(parser->pool, take_terms(parser), &terms);

    if (!take(parser, '/'))
        return "a closing '/' is missing; write PMU/TERMS/";
    list_each (term, &terms) {
        if (term->value && text_alike(term->name, "name"))
            spec->label = term->value;
        else if (term->value && text_alike(term->name, "filter") && strchr(spec->head, ':'))
            spec->filter = term->value;
        else
            list_add(parser->pool, &spec->terms, *term);
    }
    spec->slashed = true;
    spec->modifiers = take_modifiers(parser);
    return error;
}

static const char *parse_event(struct parser *parser, int group)
{
    struct spec spec = {.modifiers = "", .group = group, .group_modifiers = ""};
    const char *start, *error = NULL;

    skip_to_name(parser);
    start = parser->at;
    spec.head = take_until(parser, spec_is_breakpoint(start) ? ",{}" BLANKS : ",/{}" BLANKS);
    if (*parser->at == '{')
        return "groups cannot be nested; write {a,b},{c,d}";
    if (!*spec.head)
        return "an event name is missing; write EVENT, PMU/TERMS/ or {a,b}";
    if (take(parser, '/'))
        error = parse_slashes(parser, &spec);
    if (parser->at - start > EVENT_SIZE_MAX)
        return pool_printf(parser->pool, "'%.60s...' is longer than %d bytes; shorten it", start,
                           EVENT_SIZE_MAX);
    spec.text = pool_slice(parser->pool, start, (size_t)(parser->at - start));
    list_add(parser->pool, parser->specs, spec);
    skip_blanks(parser);
    return error;
}

static const char *parse_group(struct parser *parser)
{
    size_t first = parser->specs->count;
    const char *error, *modifiers;

    parser->groups++;
    do {
        if ((error = parse_event(parser, parser->groups)))
            return error;
    } while (take(parser, ','));
    if (!take(parser, '}'))
        return "a ',' or the closing '}' is missing; write {a,b}";
    modifiers = take_modifiers(parser);
    if (strlen(modifiers) > MODIFIERS_MAX)
        return pool_printf(parser->pool,
                           "'%.60s' is too long for a group's modifiers; write {a,b}:u", modifiers);
    for (size_t i = first; i < parser->specs->count; i++)
        parser->specs->at[i].group_modifiers = modifiers;
    skip_blanks(parser);
    return NULL;
}

const char *spec_parse(struct pool *pool, const char *text, spec_list *specs)
{
    struct parser parser = {pool, text, specs, 0};

    do {
        const char *error, *after_name;

        skip_to_name(&parser);
        /* perf lets a group have a name, and ignores it. */
        after_name = parser.at + strcspn(parser.at, ",/{}");
        if (*after_name == '{')
            parser.at = after_name;
        if ((error = take(&parser, '{') ? parse_group(&parser) : parse_event(&parser, 0)))
            return error;
    } while (take(&parser, ',') && *parser.at);
    if (*parser.at)
        return pool_printf(pool, "'%.60s' is out of place; separate events with ','", parser.at);
    return NULL;
}

size_t spec_extent(const char *line)
{
    bool slashed = false, braced = false, after_comma = false, before_name = true;
    const char *c = line;

    for (; *c; c++) {
        if (before_name && *c == '/')
            continue;
        if (!strchr(BLANKS, *c)) {
            after_comma = *c == ',';
            before_name = !slashed && strchr(",{", *c);
        } else if (!slashed && !braced && !after_comma) {
            break;
        }
        if (slashed && skip_quoted(c) > c)
            c = skip_quoted(c) - 1;
        else if (*c == '/' && !spec_is_breakpoint(line))
            slashed = !slashed;
        else if (*c == '{' || *c == '}')
            braced = *c == '{';
    }
    return (size_t)(c - line);
}
