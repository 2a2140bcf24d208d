/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/entry.h"

#include <ctype.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"

enum {
    OPTIONS_MAX = 32,
    FILTER_SIZE_MAX = 1024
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
        entry->perf_scale = true;
    else if (text_alike(word, "optional"))
        entry->optional = true;
    else
        return false;
    return true;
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

/* "NAME=TEXT" is no parameter. What was meant has another place, if it has one at all. */
static const char *not_a_parameter(struct pool *pool, const struct entry *entry, const char *word,
                                   const char *name, const char *value)
{
    const char *cure = pool_printf(pool,
                                   "remove it, or if the event has such a parameter write "
                                   "%.30s:1 or %.30s:0-3,8",
                                   name, name);
    double scale;

    if (text_alike(name, "cgroup") || text_alike(name, "cgroups"))
        cure = pool_printf(pool,
                           "to count in a cgroup, write 'match = %.200s' and 'events = %.200s' "
                           "under [cgroups]",
                           *value ? value : "/PATH", entry->text);
    else if (text_alike(name, "name"))
        cure = pool_printf(pool, "write the name between slashes, as in cycles/name=%.60s/", value);
    else if (text_alike(name, "scale") && text_to_real(value, &scale))
        cure = pool_printf(pool, "in a [NAME:derived] section, write the scale alone, as %.60s",
                           value);
    return pool_printf(pool, "the value in '%.60s' is not a number or a list; %s", word, cure);
}

static const char *parse_parameter(struct pool *pool, struct entry *entry, const char *word)
{
    size_t length = strcspn(word, ":=");
    struct parameter parameter = {.name = pool_slice(pool, word, length)};
    const char *value = word + length + 1;

    if (text_alike(parameter.name, "rawcode"))
        return parse_rawcode(pool, entry, value);
    if (!*value || !idset_parse(pool, value, &parameter.values))
        return not_a_parameter(pool, entry, word, parameter.name, value);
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

    if (text_alike(word, "or") || strcmp(word, "||") == 0 || strcmp(word, "|") == 0)
        return pool_printf(pool,
                           "'%s' cannot join events on a line; give each event a line that ends "
                           "in 'optional', or in a [NAME:derived] section put a line of || between "
                           "them",
                           word);
    if (isdigit((unsigned char)*word))
        return pool_printf(pool, "'%.60s' is neither a CPU list nor a scale; write 0-3,8 or 0.5",
                           word);
    for (size_t i = PLACEMENT_CPU; i < COUNT_OF(placements); i++)
        spelling_compare(&spelling, placements[i]);
    spelling_compare(&spelling, "perf_scale");
    spelling_compare(&spelling, "optional");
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
    if (cpu)
        cpu += strspn(cpu, "s:=");
    if (cpu && isdigit((unsigned char)*cpu))
        return pool_printf(pool, "unknown option '%.60s'; write the CPUs alone, as %.60s", word,
                           cpu);
    if (isalpha((unsigned char)*word) && strpbrk(word, ":="))
        return parse_parameter(pool, entry, word);
    if (idset_parse(pool, word, &cpus)) {
        set_placement(entry, PLACEMENT_LIST);
        entry->cpus = cpus;
        entry->cpus_text = word;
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

/* Where the filter starts, if the option here is "filter=TEXT" or perf's "--filter TEXT". */
static const char *filter_at(const char *option)
{
    const char *rest = text_after(option, "--filter") ?: text_after(option, "filter");
    size_t blanks = rest ? strspn(rest, BLANKS) : 0;
    bool has_sign = rest && rest[blanks] && strchr("=:", rest[blanks]);

    if (!has_sign && !(blanks && rest[blanks]))
        return NULL;
    rest += blanks + has_sign;
    rest += strspn(rest, BLANKS);
    /* A number is the value of a parameter that is called filter. */
    return isdigit((unsigned char)*rest) ? NULL : rest;
}

/* `end` is at the closing quote, or NULL if that is missing; or else at the next blank. */
static bool is_whole_filter(const char *start, const char *end, bool quoted)
{
    if (quoted)
        return end && end > start + 1 && strchr(BLANKS, end[1]);
    /* Without quotes, "prev_pid == 1" would end before its operator. */
    return end > start && !strspn(end + strspn(end, BLANKS), "=!<>&|~");
}

/* Takes the filter out of the options, before its quotes and blanks are mistaken for theirs. */
static const char *cut_filter(struct pool *pool, char *options, const char **filter)
{
    for (char *option = options; *option; option++) {
        const char *start = NULL, *end;
        bool quoted;

        if (option == options || strchr(BLANKS, option[-1]))
            start = filter_at(option);
        if (!start)
            continue;
        quoted = *start && strchr("\"'", *start);
        end = quoted ? strchr(start + 1, *start) : start + strcspn(start, BLANKS);
        if (*filter)
            return "the line has two filters; join them with && in one";
        if (!is_whole_filter(start, end, quoted))
            return "the filter is empty or not in one piece; write filter='prev_pid == 1', with "
                   "double quotes for any text inside";
        if (end - start - quoted > FILTER_SIZE_MAX)
            return pool_printf(pool, "the filter is longer than %d bytes; shorten it",
                               FILTER_SIZE_MAX);
        *filter = pool_slice(pool, start + quoted, (size_t)(end - start - quoted));
        memset(option, ' ', (size_t)(end + quoted - option));
    }
    return NULL;
}

static const char *give_filter(struct pool *pool, struct entry *entry, const char *filter)
{
    list_each (spec, &entry->specs) {
        if (spec->filter)
            return "the line has two filters; join them with && in one";
        spec->filter = filter;
    }
    entry->canonical = pool_printf(pool, "%s filter=%s", entry->canonical, filter);
    return NULL;
}

/* Sets the entry's text and returns the options. An event pasted from a shell may be in quotes. */
static char *split_line(struct pool *pool, struct entry *entry, const char *line)
{
    const char *closing = text_closing_quote(line);
    size_t length = closing ? (size_t)(closing - line - 1) : spec_extent(line);

    entry->text = pool_slice(pool, closing ? line + 1 : line, length);
    return pool_copy(pool, closing ? closing + 1 : line + length);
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
    char *written = split_line(pool, entry, line);
    const char *filter = NULL, *filter_error = cut_filter(pool, written, &filter);
    const char *options = join_option_words(pool, written);
    text_list words = text_split(pool, options, " ");

    entry->origin = origin;
    entry->scale = 1;
    entry->canonical = pool_printf(pool, "%s %s", entry->text, text_fold(pool, options));
    *error = entry_check_characters(pool, line);
    if (!*error)
        *error = spec_parse(pool, entry->text, &entry->specs) ?: filter_error;
    if (!*error && filter)
        *error = give_filter(pool, entry, filter);
    if (*error)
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
