/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/job_search.h"

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/archive_index.h"

enum {
    TYPE_INDOM_V2 = 2,
    TYPE_INDOM = 5,
    TYPE_INDOM_DELTA = 6,
    PROC_DOMAIN = 3,
    OPEN_FILES = 8,      /* are unpacked side by side */
    PIPE_SIZE = 1 << 20, /* takes all of a usual file */
    RECORD_SIZE_MAX = 1 << 28,
    WORD = sizeof(uint32_t)
};

static const struct {
    const char *suffix, *program;
} packers[] = {{"", NULL},     {".xz", "xz"},  {".zst", "zstd"},  {".lzma", "xz"}, {".gz", "gzip"},
               {".z", "gzip"}, {".Z", "gzip"}, {".bz2", "bzip2"}, {".bz", "bzip2"}};

struct meta_file {
    int fd;         /* -1 if it could not be opened */
    pid_t unpacker; /* 0 if it needs none */
};

/* A record of an instance domain. Its arrays are in network order. */
struct indom_record {
    int64_t time;
    uint32_t indom, count;
    bool is_delta;
    const uint32_t *ids, *offsets; /* a delta's offset is -1 for an instance that has gone */
    const char *names, *end;       /* strings one after another, with a NUL at `end` */
};

struct search {
    struct pool *pool;
    const struct job_id *id;
    struct job_archive found;
    struct table instances;
    uint32_t last_indom, last_id; /* of the last match, as the file has them */
};

static void note_instance(struct search *search, const char *instance, int64_t time)
{
    struct job_archive *found = &search->found;
    bool is_new = table_add_text(search->pool, &search->instances, instance);

    if (is_new && *instance == '/')
        list_add(search->pool, &found->paths, pool_copy(search->pool, instance));
    else if (is_new)
        list_add(search->pool, &found->named, {(int)strtol(instance, NULL, 10), time});
    found->listed.start = MIN(found->listed.start, time);
    found->listed.end = MAX(found->listed.end, time);
}

static void follow(struct search *search, const struct indom_record *record, const char *name)
{
    for (uint32_t i = 0; i < record->count; i++) {
        if (ntohl(record->offsets[i]) == (uint32_t)(name - record->names)) {
            search->last_indom = record->indom;
            search->last_id = record->ids[i];
            search->found.gone_at = INT64_MAX;
        }
    }
}

static bool drops(const struct indom_record *record, uint32_t id)
{
    for (uint32_t i = 0; i < record->count; i++)
        if (record->ids[i] == id)
            return record->offsets[i] == UINT32_MAX;
    return !record->is_delta;
}

static void search_indom(struct search *search, const struct indom_record *record)
{
    const char *names = record->names;

    if (search->instances.count && search->found.gone_at == INT64_MAX &&
        record->indom == search->last_indom && drops(record, search->last_id))
        search->found.gone_at = record->time;
    list_each (substring, &search->id->substrings) {
        for (const char *at = names;
             (at = memmem(at, (size_t)(record->end - at), *substring, strlen(*substring)));
             at += strlen(at)) {
            const char *before = memrchr(names, '\0', (size_t)(at - names));
            const char *name = before ? before + 1 : names;

            if (job_id_matches(search->id, name) || job_id_matches_name(search->id, name)) {
                note_instance(search, name, record->time);
                follow(search, record, name);
            }
        }
    }
}

/* After its type, an instance domain has a time, its id, a count, two words each, and the names. */
static void search_record(struct search *search, const uint32_t *words, size_t size)
{
    uint32_t type = ntohl(words[0]);
    size_t count_at = type == TYPE_INDOM_V2 ? 4 : 5;
    uint64_t names_at;
    uint32_t count;
    int64_t time;

    if ((type != TYPE_INDOM_V2 && type != TYPE_INDOM && type != TYPE_INDOM_DELTA) ||
        size < (count_at + 1) * WORD)
        return;
    time = archive_time_at(words + 1, type == TYPE_INDOM_V2) / (int64_t)SECOND * (int64_t)SECOND;
    count = ntohl(words[count_at]);
    names_at = (count_at + 1 + 2 * (uint64_t)count) * WORD;
    /* The proc agent's instances look like the names of cgroups. */
    if (names_at <= size && pmInDom_domain(ntohl(words[count_at - 1])) != PROC_DOMAIN)
        search_indom(search, &(struct indom_record){
                                 time, words[count_at - 1], count, type == TYPE_INDOM_DELTA,
                                 words + count_at + 1, words + count_at + 1 + count,
                                 (const char *)words + names_at, (const char *)words + size});
}

/* A record begins and ends with its length. False if not even the label could be read. */
static bool search_stream(struct search *search, FILE *stream)
{
    uint32_t *words = NULL, length;
    bool has_label = false;

    while (fread(&length, WORD, 1, stream) == 1) {
        size_t size = (size_t)ntohl(length) - 2 * (size_t)WORD;

        if (size < WORD || size > RECORD_SIZE_MAX)
            break;
        words = memory_checked(realloc(words, size + WORD));
        if (fread(words, size + WORD, 1, stream) != 1)
            break;
        ((char *)words)[size] = '\0';
        search_record(search, words, size);
        has_label = true;
    }
    free(words);
    return has_label;
}

/* The pipe that the program unpacks the file into. It closes `file`. */
static int unpack(const char *program, int file, pid_t *child)
{
    const char *words[] = {program, "-dc", NULL};
    posix_spawn_file_actions_t actions;
    int ends[2], error;

    if (pipe2(ends, O_CLOEXEC) < 0)
        err(EXIT_FAILURE, "cannot make a pipe");
    fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    error = posix_spawnp(child, program, &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(file);
    close(ends[1]);
    if (error)
        errx(EXIT_FAILURE, "cannot run %s to unpack an archive (%s); install it", program,
             strerror(error));
    return ends[0];
}

static struct meta_file open_base(const char *base)
{
    struct meta_file meta = {.fd = -1};

    for (size_t i = 0; i < COUNT_OF(packers) && meta.fd < 0; i++) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s.meta%s", base, packers[i].suffix);
        meta.fd = open(path, O_RDONLY | O_CLOEXEC);
        if (meta.fd >= 0 && packers[i].program)
            meta.fd = unpack(packers[i].program, meta.fd, &meta.unpacker);
    }
    return meta;
}

/* An archive may be named by any of its files, such as 20261224.0.xz. */
static struct meta_file open_meta(struct pool *pool, const struct archive_member *member)
{
    char *base = pool_copy(pool, member->name);
    struct meta_file meta = open_base(base);

    if (!member->is_named || access(member->name, F_OK) < 0)
        return meta;
    for (int suffixes = 0; suffixes < 2 && meta.fd < 0; suffixes++) {
        char *dot = strrchr(base, '.');

        if (!dot || strchr(dot, '/'))
            break;
        *dot = '\0';
        meta = open_base(base);
    }
    return meta;
}

/* It closes the file. */
static bool search_file(struct search *search, struct meta_file meta)
{
    FILE *stream = meta.fd < 0 ? NULL : memory_checked(fdopen(meta.fd, "r"));
    bool is_read = stream && search_stream(search, stream);

    if (stream)
        fclose(stream);
    if (meta.unpacker)
        waitpid(meta.unpacker, NULL, 0);
    return is_read;
}

static int by_first_listing(const void *a, const void *b)
{
    const struct job_archive *left = a, *right = b;

    return THREE_WAY(left->listed.start, right->listed.start) ?: strcmp(left->name, right->name);
}

void job_search(struct pool *pool, const archive_member_list *members, const struct job_id *id,
                job_archive_list *archives)
{
    struct meta_file *files = pool_alloc(pool, members->count, sizeof(*files));
    size_t opened = 0;

    for (size_t i = 0; i < members->count; i++) {
        const struct archive_member *member = &members->at[i];
        struct search search = {
            pool, id, .found = {member->name, .listed = {INT64_MAX, 0}, .gone_at = INT64_MAX}};

        for (; opened < MIN(i + OPEN_FILES, members->count); opened++)
            files[opened] = open_meta(pool, &members->at[opened]);
        if (!search_file(&search, files[i])) {
            warnx("cannot read the archive %s; name one that pmlogger wrote", member->name);
            if (member->is_named)
                exit(EXIT_FAILURE);
        }
        if (search.instances.count)
            list_add(pool, archives, search.found);
    }
    list_sort(archives, by_first_listing);
}
