/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/state.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/hash.h"
#include "common/text.h"

#define HEADER "perfevent-ids "
#define FOOTER "end "

enum {
    FORMAT_VERSION = 2,
    STATE_SIZE_MAX = 256 << 20
};

static const char *const kinds[ID_KINDS] = {"metric", "domain", "member", "pin", "descriptor"};

static uint64_t add_to_checksum(uint64_t checksum, const struct id_record *record)
{
    return hash_bytes(checksum + record->number + record->kind, record->name, strlen(record->name));
}

/* Whether the name can be the rest of a line, which is trimmed when it is read. */
static bool is_plain(const char *name)
{
    for (const char *c = name; *c; c++)
        if (iscntrl((unsigned char)*c))
            return false;
    return *name && *name != ' ' && !text_ends(name, " ");
}

/* In place. False unless the text is pairs of hexadecimal digits. */
static bool decode_hex(char *text)
{
    char *end = text;

    for (const char *pair = text; *pair; pair += 2) {
        uint64_t byte;

        if (!pair[1] || !text_to_number((char[]){'0', 'x', pair[0], pair[1], '\0'}, &byte))
            return false;
        *end++ = (char)byte;
    }
    *end = '\0';
    return true;
}

/* "KIND NUMBER NAME", or "KIND NUMBER=HEX" for a name that is not plain. */
static bool read_record(char *line, struct id_record *record)
{
    const char *kind = strsep(&line, " "), *end;
    uint64_t number;
    char *name;

    if (!line || !(end = text_scan_number(line, &number)) || number > UINT32_MAX)
        return false;
    name = line + (end - line) + 1;
    if (*end == '=' ? !decode_hex(name) : *end != ' ' || !is_plain(name))
        return false;
    *record = (struct id_record){.number = (uint32_t)number, .name = name};
    while (record->kind < ID_KINDS && strcmp(kind, kinds[record->kind]) != 0)
        record->kind++;
    return record->kind < ID_KINDS;
}

/* Version 1 wrote a pin as a member. Only a pin's name has a colon. */
static enum id_kind kind_of(const struct id_record *written, uint64_t version)
{
    bool is_old_pin = version < 2 && written->kind == ID_MEMBER && strchr(written->name, ':');

    return is_old_pin ? ID_PIN : written->kind;
}

static void parse(struct state_file *file, struct ids *ids, char *text)
{
    const char *value = text_after(text_trim(strsep(&text, "\n")), HEADER);
    uint64_t version = 0, checksum = 0, stated;
    bool checksum_matches = false;

    file->damaged = !value || !text_to_number(value, &version) || !version;
    file->too_new = !file->damaged && version > FORMAT_VERSION;
    if (file->too_new)
        return;
    while (text) {
        char *line = text_trim(strsep(&text, "\n"));
        struct id_record written;

        if ((value = text_after(line, FOOTER))) {
            checksum_matches = text_to_number(value, &stated) && stated == checksum;
        } else if (read_record(line, &written) &&
                   ids_record(ids, kind_of(&written, version), written.name, written.number)) {
            checksum = add_to_checksum(checksum, &written);
            checksum_matches = false;
        } else if (*line) {
            file->damaged = true;
        }
    }
    file->damaged |= !checksum_matches;
}

void state_load(struct state_file *file, struct ids *ids)
{
    struct pool scratch = {0};
    char *text;
    /* The directory is the pcp user's, who must not be able to point a root agent elsewhere. */
    long size = file_read(&scratch, file->path, O_NOFOLLOW, STATE_SIZE_MAX, &text);

    file->read_error = size < 0 && size != -ENOENT ? (int)-size : 0;
    if (size >= 0) {
        /* A crash can leave a run of NULs, with good lines after it. */
        for (char *nul = text; (nul = memchr(nul, '\0', (size_t)(text + size - nul)));)
            *nul = '?';
        parse(file, ids, text);
    }
    ids->saved = file->damaged ? 0 : ids->records.count;
    pool_free(&scratch);
}

static void write_record(FILE *stream, const struct id_record *record)
{
    fprintf(stream, "%s %" PRIu32, kinds[record->kind], record->number);
    if (is_plain(record->name)) {
        fprintf(stream, " %s\n", record->name);
        return;
    }
    fputc('=', stream);
    for (const char *c = record->name; *c; c++)
        fprintf(stream, "%02x", (unsigned char)*c);
    fputc('\n', stream);
}

static int write_records(const struct ids *ids, int fd)
{
    FILE *stream = fdopen(fd, "w");
    uint64_t checksum = 0;
    int error = 0;

    if (!stream) {
        error = errno;
        close(fd);
        return error;
    }
    fprintf(stream, HEADER "%d\n", FORMAT_VERSION);
    list_each (record, &ids->records) {
        write_record(stream, *record);
        checksum = add_to_checksum(checksum, *record);
    }
    fprintf(stream, FOOTER "0x%016" PRIx64 "\n", checksum);
    if (fflush(stream) != 0 || ferror(stream) || fchmod(fd, 0644) < 0 || fsync(fd) < 0)
        error = errno ?: EIO;
    return fclose(stream) != 0 && !error ? errno : error;
}

void state_save(struct state_file *file, struct ids *ids, bool again)
{
    struct pool scratch = {0};
    const char *temporary, *damaged_copy;
    int fd;

    /* A file that could not be understood may hold what a later start can use. */
    if (file->read_error || file->too_new)
        return;
    if (ids->saved == ids->records.count || (file->attempted == ids->records.count && !again))
        return;
    file->attempted = ids->records.count;
    temporary = pool_printf(&scratch, "%s.new", file->path);
    damaged_copy = pool_printf(&scratch, "%s.damaged", file->path);
    unlink(temporary);
    fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    file->write_error = fd < 0 ? errno : write_records(ids, fd);
    if (!file->write_error && file->damaged && !ids->saved)
        rename(file->path, damaged_copy);
    if (!file->write_error && rename(temporary, file->path) < 0)
        file->write_error = errno;
    if (file->write_error)
        unlink(temporary);
    else
        ids->saved = ids->records.count;
    pool_free(&scratch);
}

void state_report(const struct state_file *file, struct problems *problems)
{
    struct origin origin = {file->path, 0};

    if (file->read_error)
        problem_add(
            problems, SEVERITY_WARNING, origin,
            "cannot read the saved metric ids (%s), so they come from the names alone; make it a "
            "regular file that the agent's user can read, and restart",
            strerror(file->read_error));
    if (file->too_new)
        problem_add(
            problems, SEVERITY_WARNING, origin,
            "the saved metric ids are in a newer format, and are left alone; upgrade the agent, or "
            "remove the file");
    if (file->damaged)
        problem_add(
            problems, SEVERITY_WARNING, origin,
            "the saved metric ids were damaged, and the lost ones come from the names again; if "
            "archives stop merging, restore the file from a backup");
    if (file->write_error)
        problem_add(
            problems, SEVERITY_WARNING, origin,
            "cannot save the metric ids (%s), so a few could change at a restart; give the agent's "
            "user room and the right to write there, and reload",
            strerror(file->write_error));
}
