/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/archive_index.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"

#define WORD ((off_t)sizeof(uint32_t))

enum {
    MAGIC = 0x50052600, /* the version is added to it */
    LABEL_LENGTH = 0,
    LABEL_MAGIC = 1,
    LABEL_TIME = 3,
    LABEL_WORDS_MAX = 202,
    ENTRY_WORDS_MAX = 8
};

/* Sizes and places in words. An entry begins with its time, and ends with the values' offset. */
static const struct layout {
    uint32_t version;
    off_t label_words, host_at, host_words;
    off_t entry_words, volume_at;
} layouts[] = {{2, 33, 6, 16, 5, 2}, {3, LABEL_WORDS_MAX, 9, 64, ENTRY_WORDS_MAX, 3}};

int64_t archive_time_at(const uint32_t *words, bool is_version_2)
{
    if (is_version_2)
        return ntohl(words[0]) * (int64_t)SECOND + ntohl(words[1]) * INT64_C(1000);
    /* The order of a 64-bit time's halves depends on the writer, and the upper one is 0. */
    return ntohl(words[0] | words[1]) * (int64_t)SECOND + ntohl(words[2]);
}

static bool read_words(int fd, uint32_t *words, off_t count, off_t offset)
{
    return pread(fd, words, (size_t)(count * WORD), offset) == count * WORD;
}

/* pmlogger makes an entry for the last record as it ends, so a crashed or running one has none. */
static bool goes_on_after(const char *volume, uint32_t offset)
{
    int fd = open(volume, O_RDONLY | O_CLOEXEC);
    uint32_t last_length;
    bool ends_there;
    off_t size;

    /* It is compressed, and so no longer written. */
    if (fd < 0)
        return false;
    size = lseek(fd, 0, SEEK_END);
    ends_there = read_words(fd, &last_length, 1, size - WORD) &&
                 (offset == size || offset == size - ntohl(last_length));
    close(fd);
    return !ends_there;
}

/* NULL if the file has no label that is known. */
static const struct layout *read_label(int fd, uint32_t *label)
{
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
        if (read_words(fd, label, layout->label_words, 0) &&
            ntohl(label[LABEL_MAGIC]) == MAGIC + layout->version &&
            ntohl(label[LABEL_LENGTH]) == layout->label_words * WORD)
            return layout;
    return NULL;
}

static bool read_last_entry(int fd, const struct layout *layout, uint32_t *entry)
{
    off_t entry_size = layout->entry_words * WORD, size = lseek(fd, 0, SEEK_END);
    off_t of_entries = size - layout->label_words * WORD;

    return of_entries > 0 && of_entries % entry_size == 0 &&
           read_words(fd, entry, layout->entry_words, size - entry_size);
}

static bool read_index(struct pool *pool, int fd, const char *archive, struct archive_index *index)
{
    uint32_t label[LABEL_WORDS_MAX], entry[ENTRY_WORDS_MAX];
    const struct layout *layout = read_label(fd, label);
    const char *host, *volume;

    if (!layout || !read_last_entry(fd, layout, entry))
        return false;
    host = (const char *)&label[layout->host_at];
    index->host =
        text_sanitize(pool_slice(pool, host, strnlen(host, (size_t)(layout->host_words * WORD))));
    index->start = archive_time_at(&label[LABEL_TIME], layout->version == 2);
    index->last_entry = archive_time_at(entry, layout->version == 2);
    volume = pool_printf(pool, "%s.%u", archive, ntohl(entry[layout->volume_at]));
    if (goes_on_after(volume, ntohl(entry[layout->entry_words - 1])))
        index->last_entry = INT64_MAX;
    return true;
}

bool archive_index_read(struct pool *pool, const char *archive, struct archive_index *index)
{
    int fd = open(pool_printf(pool, "%s.index", archive), O_RDONLY | O_CLOEXEC);
    bool is_read;

    if (fd < 0)
        return false;
    is_read = read_index(pool, fd, archive, index);
    close(fd);
    return is_read;
}
