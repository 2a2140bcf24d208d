/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/mapfile.h"

#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"
#include "machine/sysfs.h"

enum {
    PATTERN_SIZE_MAX = 1024, /* roughly, once its repeats are written out */
    REPEATS_MAX = 8,
    SYSTEM_DEPTH_MAX = 3, /* as in arm64/arm/cmn/sys */
    MIDR_VERSION = 0x00f0000f
};

enum column {
    COLUMN_PATTERN,
    COLUMN_VERSION,
    COLUMN_DIRECTORY,
    COLUMN_TYPE,
    COLUMNS
};

/* Of "{M,N}", "{M,}" or "{N}". */
static size_t largest_count(const char *brace)
{
    char *end;
    size_t least = strtoul(brace + 1, &end, 10),
           most = *end == ',' ? strtoul(end + 1, NULL, 10) : 0;

    return MIN(MAX(least, most), PATTERN_SIZE_MAX) + 1;
}

/* regcomp() copies what is repeated, so nested repeats and back-references could take for ever. */
static bool is_quick(const char *pattern)
{
    size_t size = strlen(pattern);
    unsigned repeats = 0;

    for (const char *c = pattern; *c && size <= PATTERN_SIZE_MAX; c++) {
        if (*c == '\\' && isalnum((unsigned char)c[1]))
            return false;
        repeats += strchr("+*?{", *c) != NULL;
        if (*c == '+')
            size *= 2;
        else if (*c == '{')
            size *= largest_count(c);
    }
    return size <= PATTERN_SIZE_MAX && repeats <= REPEATS_MAX;
}

enum pattern_match pattern_match(const char *pattern, const char *text)
{
    regmatch_t match;
    regex_t regex;
    bool compiled;
    int error;

    errno = 0;
    compiled = is_quick(pattern) && regcomp(&regex, pattern, REG_EXTENDED) == 0;
    error = compiled ? regexec(&regex, text, 1, &match, 0) : REG_BADPAT;
    /* glibc reports a lack of memory as no match, after which a wider row might match. */
    if (errno == ENOMEM)
        memory_checked(NULL);
    if (!compiled)
        return PATTERN_DAMAGED;
    regfree(&regex);
    return !error && match.rm_so == 0 && !text[match.rm_eo] ? PATTERN_MATCHES : PATTERN_DIFFERS;
}

/* The row's variant and revision are the lowest that its tables describe. */
static enum pattern_match match_midr(const char *pattern, const char *cpuid)
{
    uint64_t lowest, midr;

    if (!text_to_number(pattern, &lowest))
        return PATTERN_DAMAGED;
    if (!text_to_number(cpuid, &midr) || (lowest ^ midr) & ~(uint64_t)MIDR_VERSION)
        return PATTERN_DIFFERS;
    return midr >= lowest ? PATTERN_MATCHES : PATTERN_DIFFERS;
}

static enum pattern_match match_row(struct pool *pool, const char *architecture,
                                    const char *pattern, const char *cpuid)
{
    const char *stepping = strrchr(cpuid, '-');
    enum pattern_match match;

    if (text_ends(architecture, "/arm64"))
        return match_midr(pattern, cpuid);
    match = pattern_match(pattern, cpuid);
    /* Most rows for x86 leave the stepping out. */
    if (match == PATTERN_DIFFERS && stepping && text_ends(architecture, "/x86"))
        return pattern_match(pattern, pool_slice(pool, cpuid, (size_t)(stepping - cpuid)));
    return match;
}

bool mapfile_id_matches(const char *architecture, const char *pattern, const char *cpuid)
{
    struct pool scratch = {0};
    bool matches = match_row(&scratch, architecture, pattern, cpuid) == PATTERN_MATCHES;

    pool_free(&scratch);
    return matches;
}

/* How much of the id the pattern spells out at its start; 0 if it spells another. */
static size_t literal_length(const char *pattern, const char *cpuid)
{
    size_t length = strcspn(pattern, "([.*+?{|\\^$");

    return strncmp(pattern, cpuid, length) == 0 ? length : 0;
}

static const char *search(struct table_reader *reader, struct pool *pool, const char *architecture,
                          const char *cpuid)
{
    struct origin origin = {pool_printf(pool, "%s/mapfile.csv", architecture), 0};
    char *rest = table_file_text(reader, pool, origin.file);
    const char *line_end = rest && strchr(rest, '\n') ? "\n" : "\r";
    size_t damaged_length = 0;

    while (rest) {
        const char *line = text_trim(strsep(&rest, line_end));
        text_list row = text_split(pool, line, ",");
        enum pattern_match match = PATTERN_DAMAGED;
        const char *pattern;

        origin.line++;
        if (*line == '#' || !row.count)
            continue;
        pattern = text_trim((char *)row.at[COLUMN_PATTERN]);
        if (row.count >= COLUMNS)
            match = match_row(pool, architecture, pattern, cpuid);
        if (match == PATTERN_DAMAGED) {
            problem_add(&reader->problems, SEVERITY_WARNING, origin,
                        "the row is damaged, so its CPUs have no tables; write "
                        "PATTERN,VERSION,DIRECTORY,TYPE");
            if (literal_length(pattern, cpuid) > damaged_length)
                damaged_length = literal_length(pattern, cpuid);
        } else if (match == PATTERN_MATCHES) {
            /* A wide row may be for what the damaged one left, as Zen 4's is for all but Zen 3. */
            if (damaged_length && damaged_length >= literal_length(pattern, cpuid))
                return NULL;
            return pool_printf(pool, "%s/%s", architecture,
                               text_trim((char *)row.at[COLUMN_DIRECTORY]));
        }
    }
    return NULL;
}

text_list mapfile_architectures(struct table_reader *reader, struct pool *pool, const char *root)
{
    text_list paths = {0}, architectures = {0};

    if (sysfs_inode(root) || errno != ENOENT)
        paths = table_directory_paths(reader, pool, root);
    list_each (path, &paths)
        if (sysfs_inode(pool_printf(pool, "%s/mapfile.csv", *path)) ||
            (errno != ENOENT && errno != ENOTDIR))
            list_add(pool, &architectures, *path);
    return architectures;
}

/* No two architectures spell ids alike, so the id alone says which it is of. */
struct table_directory mapfile_find(struct table_reader *reader, struct pool *pool,
                                    const text_list *architectures, const char *cpuid)
{
    list_each (architecture, architectures) {
        struct pool scratch = {0};
        const char *path = search(reader, &scratch, *architecture, cpuid);

        path = path ? pool_copy(pool, path) : NULL;
        pool_free(&scratch);
        if (path)
            return (struct table_directory){*architecture, path};
    }
    return (struct table_directory){0};
}

static void find_system(struct table_reader *reader, struct pool *pool,
                        struct table_directory within, int depth, table_directory_list *found)
{
    text_list paths = table_directory_paths(reader, pool, within.path);

    list_each (path, &paths) {
        struct table_directory directory = {within.architecture, *path};

        if (text_ends(*path, "/sys"))
            list_add(pool, found, directory);
        else if (depth < SYSTEM_DEPTH_MAX && !strchr(strrchr(*path, '/'), '.'))
            find_system(reader, pool, directory, depth + 1, found);
    }
}

table_directory_list mapfile_system_directories(struct table_reader *reader, struct pool *pool,
                                                const text_list *architectures)
{
    table_directory_list found = {0};

    list_each (architecture, architectures)
        find_system(reader, pool, (struct table_directory){*architecture, *architecture}, 1,
                    &found);
    return found;
}
