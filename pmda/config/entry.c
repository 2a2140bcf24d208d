/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/entry.h"

#include <ctype.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"

enum {
    OPTIONS_MAX = 32
};

static const char *const placements[] = {
    [PLACEMENT_CPU] = "cpu",
    [PLACEMENT_CPU_RR] = "cpu_rr",
    [PLACEMENT_NODE] = "node",
    [PLACEMENT_NODE_RR] = "node_rr",
};

/* As in stock, the last placement on a line wins. */
static void set_placement(struct entry *entry, enum placement placement)
{
    entry->placed_twice |= entry->placement != PLACEMENT_DEFAULT;
    entry->placement = placement;
}

static bool parse_keyword(struct entry *entry, const char *word)
{
    for (size_t i = PLACEMENT_CPU; i < COUNT_OF(placements); i++) {
        if (text_alike(word, placements[i])) {
            set_placement(entry, (enum placement)i);
            return true;
        }
    }
    if (text_alike(word, "perf_scale"))
        return entry->perf_scale = true;
    if (text_alike(word, "optional"))
        return entry->optional = true;
    return false;
}

static const char *parse_rawcode(struct pool *pool, struct entry *entry, const char *value)
{
    const char *hex = text_after(value, "0x") ? value : pool_printf(pool, "0x%s", value);

    entry->has_rawcode = true;
    if (text_to_number(hex, &entry->rawcode))
        return NULL;
    return pool_printf(pool,
                       "rawcode '%.60s' is not a 64-bit hexadecimal number; write "
                       "rawcode=0x1234",
                       value);
}

static const char *parse_parameter(struct pool *pool, struct entry *entry, const char *word)
{
    size_t length = strcspn(word, ":=");
    struct parameter parameter = {.name = pool_slice(pool, word, length)};
    const char *value = word + length + 1;

    if (text_alike(parameter.name, "rawcode"))
        return parse_rawcode(pool, entry, value);
    if (!*value || !idset_parse(pool, value, &parameter.values))
        return pool_printf(pool,
                           "the value in '%.60s' is not a number or a list; write "
                           "%.30s:1 or %.30s:0-3,8",
                           word, parameter.name, parameter.name);
    list_each (earlier, &entry->parameters)
        if (text_alike(earlier->name, parameter.name))
            return pool_printf(pool, "'%.60s' is given twice; write one list, such as 0-3,8",
                               parameter.name);
    list_add(pool, &entry->parameters, parameter);
    return NULL;
}

static const char *unknown_option(struct pool *pool, const char *word)
{
    struct spelling spelling = spelling_start(word);

    if (isdigit((unsigned char)*word))
        return pool_printf(pool, "'%.60s' is neither a CPU list nor a scale; write 0-3,8 or 0.5",
                           word);
    for (size_t i = PLACEMENT_CPU; i < COUNT_OF(placements); i++)
        spelling_offer(&spelling, placements[i]);
    spelling_offer(&spelling, "perf_scale");
    spelling_offer(&spelling, "optional");
    return pool_printf(
        pool, "unknown option '%.60s'; %s", word,
        spelling_advice(pool, &spelling,
                        "separate events with commas; options are cpu, cpu_rr, node, "
                        "node_rr, a CPU list, NAME:VALUE and a scale"));
}

static const char *parse_option(struct pool *pool, struct entry *entry, const char *word)
{
    const char *cpu = text_after(word, "cpu");
    struct idset cpus;

    if (parse_keyword(entry, word))
        return NULL;
    if (cpu && (cpu += strspn(cpu, "s:="), isdigit((unsigned char)*cpu)))
        return pool_printf(pool, "unknown option '%.60s'; write the CPUs alone, as %.60s", word,
                           cpu);
    if (isalpha((unsigned char)*word) && strpbrk(word, ":="))
        return parse_parameter(pool, entry, word);
    if (idset_parse(pool, word, &cpus)) {
        set_placement(entry, PLACEMENT_LIST);
        entry->cpus = cpus;
        return NULL;
    }
    if (!text_to_real(word, &entry->scale))
        return unknown_option(pool, word);
    entry->has_scale = true;
    if (entry->scale < 0)
        return pool_printf(pool, "'%.60s' is negative; a CPU or a scale must be 0 or more", word);
    return NULL;
}

/* Makes "chip: 0, 2" and "rawcode = 0x1" single words. */
static char *join_option_words(struct pool *pool, const char *options)
{
    char *closed = pool_alloc(pool, strlen(options) + 1, 1), *out = closed;

    while (*options) {
        size_t blanks = strspn(options, BLANKS);

        options += blanks;
        if (blanks && *options && out > closed && !strchr(":=,", out[-1]) &&
            !strchr(":=,", *options))
            *out++ = ' ';
        if (*options)
            *out++ = *options++;
    }
    return closed;
}

/* Sets the entry's text and returns the options. An event pasted from a shell may be in quotes. */
static const char *split_line(struct pool *pool, struct entry *entry, const char *line)
{
    const char *closing = *line && strchr("\"'", *line) ? strchr(line + 1, *line) : NULL;
    size_t length = closing ? (size_t)(closing - line - 1) : spec_extent(line);

    entry->text = pool_slice(pool, closing ? line + 1 : line, length);
    return join_option_words(pool, closing ? closing + 1 : line + length);
}

const char *entry_check_characters(struct pool *pool, const char *line)
{
    for (const unsigned char *c = (const unsigned char *)line; *c; c++)
        if (!isprint(*c) && !isspace(*c))
            return pool_printf(pool,
                               "'%.60s' holds a character that is not plain ASCII (byte "
                               "0x%02x); retype its dashes, quotes and spaces",
                               line, *c);
    return NULL;
}

struct entry *entry_parse(struct pool *pool, struct origin origin, const char *line,
                          const char **error)
{
    struct entry *entry = pool_new(pool, struct entry);
    const char *options = split_line(pool, entry, line);
    text_list words = text_split(pool, options, " ");

    entry->origin = origin;
    entry->scale = 1;
    entry->canonical = pool_printf(pool, "%s %s", entry->text, text_fold(pool, options));
    if ((*error = entry_check_characters(pool, line)) ||
        (*error = spec_parse(pool, entry->text, &entry->specs)))
        return NULL;
    if (words.count > OPTIONS_MAX) {
        *error = pool_printf(pool, "the line has more than %d options; write one event a line",
                             OPTIONS_MAX);
        return NULL;
    }
    list_each (word, &words)
        if ((*error = parse_option(pool, entry, *word)))
            return NULL;
    return entry;
}

struct entry *entry_parse_or_report(struct problems *problems, struct origin origin,
                                    const char *line)
{
    const char *error;
    struct entry *entry = entry_parse(problems->pool, origin, line, &error);

    if (!entry)
        problem_add(problems, SEVERITY_ERROR, origin, "%s", error);
    return entry;
}
