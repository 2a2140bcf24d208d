/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/table_event.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

enum {
    EXTENDED_SELECT_SHIFT = 8,
    UMASK_LOW_BYTE = 0xff
};

/* These fields of a record become terms, unless they are 0. */
static const char *const term_fields[][2] = {
    {"CounterMask", "cmask"},       {"Invert", "inv"},        {"EdgeDetect", "edge"},
    {"AnyThread", "any"},           {"PortMask", "ch_mask"},  {"FCMask", "fc_mask"},
    {"NodeType", "type"},           {"RdWrMask", "rdwrmask"}, {"EnAllCores", "enallcores"},
    {"EnAllSlices", "enallslices"}, {"SliceId", "sliceid"},   {"ThreadMask", "threadmask"},
};

/* The term that takes MSRValue, by MSRIndex. */
static const struct {
    uint64_t first, last;
    const char *term;
} registers[] = {
    {0x1a6, 0x1a7, "offcore_rsp"},
    {0x3e0, 0x3e3,
     "config1"}, /* the off-module response, whose term is named differently by kernels */
    {0x3f6, 0x3f6, "ldlat"},
    {0x3f7, 0x3f7, "frontend"},
};

/* Intel gives these no code, or one that Linux does not put on their fixed counter. */
static const char *const fixed_counter_events[][2] = {
    {"inst_retired.any", "event=0xc0"},
    {"inst_retired.any_p", "event=0xc0"},
    {"cpu_clk_unhalted.core", "event=0x3c"},
    {"cpu_clk_unhalted.thread", "event=0x3c"},
    {"cpu_clk_unhalted.thread_any", "event=0x3c,any=0x1"},
    {"cpu_clk_unhalted.ref", "event=0x0,umask=0x3"},
};

struct converter {
    struct pool scratch;
    const struct table_record *record;
    text_list terms;
    const char *fault; /* the first reason why the terms would be wrong */
};

static const char *field(const struct converter *converter, const char *key)
{
    return table_record_field(converter->record, key);
}

/* 0 if the field is absent. Where it lists several numbers, any will do. */
static uint64_t number(struct converter *converter, const char *key)
{
    const char *text = field(converter, key) ?: "0";
    uint64_t value = 0;
    const char *end = text_scan_number(text + strspn(text, BLANKS), &value);
    const char *next = end ? end + strspn(end, BLANKS) : NULL;
    bool is_number = next && (!*next || *next == ',');

    if (!is_number && !converter->fault)
        converter->fault =
            pool_printf(&converter->scratch, "its %s, '%.40s', is not a number", key, text);
    return value;
}

static void add_term(struct converter *converter, const char *name, uint64_t value)
{
    list_add(&converter->scratch, &converter->terms,
             pool_printf(&converter->scratch, "%s=0x%" PRIx64, name, value));
}

static void add_code(struct converter *converter)
{
    uint64_t umask = number(converter, "UMask");

    if (field(converter, "ConfigCode"))
        add_term(converter, "config", number(converter, "ConfigCode"));
    else if (field(converter, "EventidCode"))
        add_term(converter, "eventid", number(converter, "EventidCode"));
    else
        add_term(converter, "event",
                 number(converter, "EventCode") | number(converter, "ExtSel")
                                                      << EXTENDED_SELECT_SHIFT);
    /* Some I/O events repeat their port masks in the upper bits, where the kernel has no umask. */
    if (number(converter, "PortMask") || number(converter, "FCMask"))
        umask &= UMASK_LOW_BYTE;
    if (umask)
        add_term(converter, "umask", umask);
}

static void add_register(struct converter *converter)
{
    uint64_t index = number(converter, "MSRIndex"), value = number(converter, "MSRValue");

    for (size_t i = 0; i < COUNT_OF(registers); i++) {
        if (index >= registers[i].first && index <= registers[i].last) {
            add_term(converter, registers[i].term, value);
            return;
        }
    }
    if (index || value)
        converter->fault = pool_printf(
            &converter->scratch, "it needs the register 0x%" PRIx64 ", which is unknown", index);
}

static const char *terms_of(struct converter *converter, const char *name)
{
    const char *filter = field(converter, "Filter");

    for (size_t i = 0; i < COUNT_OF(fixed_counter_events); i++)
        if (strcmp(name, fixed_counter_events[i][0]) == 0)
            return fixed_counter_events[i][1];
    if (field(converter, "ArchStdEvent") && !converter->record->standard)
        converter->fault = "the architecture's own tables lack its ArchStdEvent";
    add_code(converter);
    for (size_t i = 0; i < COUNT_OF(term_fields); i++) {
        uint64_t value = number(converter, term_fields[i][0]);

        if (value)
            add_term(converter, term_fields[i][1], value);
    }
    if (filter && *filter)
        list_add(&converter->scratch, &converter->terms, filter);
    add_register(converter);
    return text_join(&converter->scratch, &converter->terms, ",", SIZE_MAX);
}

static char *line_of(struct converter *converter, const char *key)
{
    return table_record_line(&converter->scratch, converter->record, key);
}

static void describe(struct converter *converter, struct table_event *event)
{
    struct pool *pool = &converter->scratch;
    const char *brief = line_of(converter, "BriefDescription");
    const char *full = line_of(converter, "PublicDescription");
    const char *errata = line_of(converter, "Errata");
    text_list lines = {0};

    event->deprecated = strcmp(field(converter, "Deprecated") ?: "0", "0") != 0;
    event->alias.summary = brief ?: full;
    if (brief && full && strcmp(brief, full) != 0)
        list_add(pool, &lines, full);
    if (errata)
        list_add(pool, &lines, pool_printf(pool, "Errata: %s.", errata));
    if (event->deprecated)
        list_add(pool, &lines, "The vendor has deprecated this name.");
    event->alias.description = lines.count ? text_join(pool, &lines, "\n", SIZE_MAX) : NULL;
}

/* "64Bytes" */
static void set_scale(struct converter *converter, struct alias *alias)
{
    char *text = line_of(converter, "ScaleUnit"), *unit;

    if (!text)
        return;
    alias->scale = strtod(text, &unit);
    if (!isnormal(alias->scale) || alias->scale < 0)
        alias->scale = NAN;
    alias->scale_text = pool_slice(&converter->scratch, text, (size_t)(unit - text));
    alias->unit = *unit ? unit : NULL;
}

struct table_event *table_event_make(struct pool *pool, const struct table_record *record)
{
    struct converter converter = {.record = record};
    struct table_event event = {.alias = {.origin = record->path, .from_table = true},
                                .compat = field(&converter, "Compat")};
    struct table_event *made = NULL;

    event.alias.name = text_lower(line_of(&converter, "EventName"));
    if (!event.alias.name && !line_of(&converter, "MetricName"))
        event.alias.name = text_lower(line_of(&converter, "ArchStdEvent"));
    if (event.alias.name) {
        event.unit = table_record_unit(&converter.scratch, record);
        event.alias.terms = terms_of(&converter, event.alias.name);
        event.alias.fault = converter.fault;
        describe(&converter, &event);
        set_scale(&converter, &event.alias);
        made = table_event_copy(pool, &event);
    }
    pool_free(&converter.scratch);
    return made;
}

struct table_event *table_event_copy(struct pool *pool, const struct table_event *event)
{
    struct table_event *copy = memcpy(pool_new(pool, struct table_event), event, sizeof(*event));
    struct alias *alias = &copy->alias;
    const char **texts[] = {&alias->name,    &alias->origin,      &alias->terms,      &alias->fault,
                            &alias->summary, &alias->description, &alias->scale_text, &alias->unit,
                            &copy->unit,     &copy->compat};

    pool_copy_each(pool, texts, COUNT_OF(texts));
    return copy;
}
