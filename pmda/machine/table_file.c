/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/table_file.h"

#include <errno.h>
#include <json-c/json.h>
#include <string.h>
#include <sys/param.h>

#include "common/file.h"
#include "common/text.h"
#include "machine/quirks.h"
#include "machine/sysfs.h"

#define CURE "get the tables again with `make tables`"

typedef void element_visitor(void *state, const char *path, struct json_object *element);

struct walk {
    struct pool pool;
    struct table_reader *reader;
    table_visitor *visit;
    void *state;
    /* The standard events, from the top of this directory, are read when first needed. */
    const char *architecture;
    bool has_standards;
    LIST(struct json_object *) standards;
    struct table standards_by_name;
};

static void report_unreadable(struct table_reader *reader, const char *path, int error)
{
    if (sysfs_error_is_transient(error))
        reader->transient_error = error;
    if (error == EFBIG)
        problem_add(&reader->problems, SEVERITY_WARNING, (struct origin){path, 0},
                    "the table is larger than %d MiB, so it is not used; split it",
                    TABLE_FILE_SIZE_MAX >> 20);
    else
        problem_add(&reader->problems, SEVERITY_WARNING, (struct origin){path, 0},
                    "cannot read it (%s), so its events are unknown; %s", strerror(error),
                    error == EACCES ? "make it readable by the agent's user" : CURE);
}

char *table_file_text(struct table_reader *reader, struct pool *pool, const char *path)
{
    char *text;
    long size = file_read(pool, path, 0, TABLE_FILE_SIZE_MAX, &text);

    if (size < 0) {
        report_unreadable(reader, path, (int)-size);
        return NULL;
    }
    if (strlen(text) < (size_t)size) {
        problem_add(&reader->problems, SEVERITY_WARNING, (struct origin){path, 0},
                    "the table holds a NUL byte, so it is not used; save it as UTF-8, or " CURE);
        return NULL;
    }
    return (char *)text_after(text, "\xef\xbb\xbf") ?: text;
}

text_list table_directory_paths(struct table_reader *reader, struct pool *pool,
                                const char *directory)
{
    sysfs_listing files = sysfs_list(pool, "%s", directory);
    text_list paths = {0};

    if (errno && errno != ENOTDIR)
        report_unreadable(reader, directory, errno);
    /* Hidden files are editors' and macOS's copies. */
    list_each (file, &files)
        if (*file->name != '.')
            list_add(pool, &paths, pool_printf(pool, "%s/%s", directory, file->name));
    return paths;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

/* Moves past the character, if it comes next, and past the blanks after it. */
static bool take(const char **at, char wanted)
{
    if (**at != wanted)
        return false;
    *at = skip_blanks(*at + 1);
    return true;
}

static int line_of(const char *text, const char *at)
{
    int line = 1;

    for (; text < at && *text; text++)
        line += *text == '\n';
    return line;
}

/*
 * Gives json-c one element at a time, since the tree of a whole file takes megabytes, of which
 * malloc keeps a part. Returns NULL, or what is wrong at *at.
 */
static const char *parse_array(struct json_tokener *tokener, const char *path, const char **at,
                               element_visitor *visit, void *state)
{
    const char *end = strchr(*at, '\0');

    *at = skip_blanks(*at);
    if (!take(at, '['))
        return "it is not an array";
    while (!take(at, ']')) {
        struct json_object *element;

        /* Short of memory, json-c may drop a field without an error, and give a wrong code. */
        errno = 0;
        element = json_tokener_parse_ex(tokener, *at, (int)(end - *at) + 1);
        if (errno == ENOMEM)
            memory_checked(NULL);
        *at = skip_blanks(MIN(*at + tokener->char_offset, end));
        if (json_tokener_get_error(tokener) != json_tokener_success)
            return json_tokener_error_desc(json_tokener_get_error(tokener));
        visit(state, path, element);
        json_object_put(element);
        json_tokener_reset(tokener);
        if (!take(at, ',') && **at != ']')
            return "a ',' or the closing ']' is missing";
    }
    return **at ? "text follows the array" : NULL;
}

static void visit_file(struct table_reader *reader, const char *path, element_visitor *visit,
                       void *state)
{
    struct json_tokener *tokener = memory_checked(json_tokener_new());
    struct pool scratch = {0};
    const char *text = table_file_text(reader, &scratch, path), *at = text;
    const char *error = text ? parse_array(tokener, path, &at, visit, state) : NULL;

    if (error)
        problem_add(&reader->problems, SEVERITY_WARNING, (struct origin){path, line_of(text, at)},
                    "the table is damaged (%s), so the rest of it is not used; mend it, or " CURE,
                    error);
    json_tokener_free(tokener);
    pool_free(&scratch);
}

static void visit_directory(struct table_reader *reader, const char *directory,
                            element_visitor *visit, void *state)
{
    struct pool scratch = {0};
    text_list paths = table_directory_paths(reader, &scratch, directory);

    list_each (path, &paths)
        if (text_ends(*path, ".json") && !text_ends(*path, "metricgroups.json"))
            visit_file(reader, *path, visit, state);
    pool_free(&scratch);
}

static const char *field_of(struct json_object *object, const char *key)
{
    struct json_object *value;

    if (!json_object_object_get_ex(object, key, &value))
        return NULL;
    return json_object_get_string(value) ?: "null";
}

const char *table_record_field(const struct table_record *record, const char *key)
{
    return field_of(record->own, key) ?: field_of(record->standard, key);
}

char *table_record_line(struct pool *pool, const struct table_record *record, const char *key)
{
    const char *field = table_record_field(record, key);
    char *text;

    if (!field)
        return NULL;
    text = pool_copy(pool, field);
    for (char *blank = text; (blank = strpbrk(blank, BLANKS)); blank++)
        *blank = ' ';
    text = text_sanitize(text_trim(text));
    return *text ? text : NULL;
}

const char *table_record_unit(struct pool *pool, const struct table_record *record)
{
    const char *unit = text_lower(table_record_line(pool, record, "Unit"));

    return unit ? quirks_pmu_of_unit(unit) : NULL;
}

static void keep_standard(void *state, const char *path, struct json_object *element)
{
    struct walk *walk = state;
    const char *name = field_of(element, "EventName") ?: field_of(element, "MetricName");

    (void)path;
    if (!name)
        return;
    list_add(&walk->pool, &walk->standards, json_object_get(element));
    table_put_text(&walk->pool, &walk->standards_by_name, text_fold(&walk->pool, name), element);
}

static void visit_record(void *state, const char *path, struct json_object *element)
{
    struct walk *walk = state;
    struct table_record record = {.path = path, .own = element};
    const char *standard = field_of(element, "ArchStdEvent");

    if (standard && !walk->has_standards) {
        visit_directory(walk->reader, walk->architecture, keep_standard, walk);
        walk->has_standards = true;
    }
    if (standard)
        record.standard =
            table_get_text(&walk->standards_by_name, text_fold(&walk->pool, standard));
    walk->visit(walk->state, &record);
}

void table_files_visit(struct table_reader *reader, const char *architecture, const char *path,
                       table_visitor *visit, void *state)
{
    struct walk walk = {
        .reader = reader, .visit = visit, .state = state, .architecture = architecture};

    if (text_ends(path, ".json"))
        visit_file(reader, path, visit_record, &walk);
    else
        visit_directory(reader, path, visit_record, &walk);
    list_each (standard, &walk.standards)
        json_object_put(*standard);
    pool_free(&walk.pool);
}
