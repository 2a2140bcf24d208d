/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/pool.h"

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/*
 * Small allocations share a block, which saves their headers and keeps them adjacent in memory.
 * Under the address sanitizer each gets its own block, so that overruns are caught.
 */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define SHARED_PIECE_MAX 0
#else
#define SHARED_PIECE_MAX 512
#endif
#define SHARED_BLOCK_MAX (8 << 10)
/* Allocations this large have a block of their own, which pool_return() can free. */
#define RETURNED_PIECE_MIN 1024

union pool_block {
    union pool_block *next;
    uint64_t alignment;
};

void *memory_checked(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

static void *add_block(struct pool *pool, size_t size)
{
    union pool_block *block = memory_checked(calloc(1, sizeof(*block) + size));

    block->next = pool->blocks;
    pool->blocks = block;
    pool->bytes += size + 2 * sizeof(*block);
    return block + 1;
}

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size) || size > PTRDIFF_MAX)
        return memory_checked(NULL);
    if (!size || size > SHARED_PIECE_MAX)
        return add_block(pool, size);
    size = roundup(size, sizeof(union pool_block));
    if (size > pool->shared_size - pool->shared_used) {
        pool->shared_size = MIN(2 * pool->shared_size + SHARED_PIECE_MAX, SHARED_BLOCK_MAX);
        pool->shared = add_block(pool, pool->shared_size);
        pool->shared_used = 0;
    }
    pool->shared_used += size;
    return pool->shared + pool->shared_used - size;
}

void pool_return(struct pool *pool, void *piece, size_t size)
{
    if (size < RETURNED_PIECE_MIN)
        return;
    for (union pool_block **link = &pool->blocks; *link; link = &(*link)->next) {
        union pool_block *block = *link;

        if (block + 1 == piece) {
            *link = block->next;
            free(block);
            return;
        }
    }
}

char *pool_slice(struct pool *pool, const char *text, size_t length)
{
    return memcpy(pool_alloc(pool, length + 1, 1), text, length);
}

char *pool_copy(struct pool *pool, const char *text)
{
    return pool_slice(pool, text, strlen(text));
}

void pool_copy_each(struct pool *pool, const char **const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*texts[i])
            *texts[i] = pool_copy(pool, *texts[i]);
}

char *pool_vprintf(struct pool *pool, const char *format, va_list arguments)
{
    char *text, *copy;

    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    copy = pool_copy(pool, memory_checked(text));
    free(text);
    return copy;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    text = pool_vprintf(pool, format, arguments);
    va_end(arguments);
    return text;
}

void pool_free(struct pool *pool)
{
    union pool_block *block = pool->blocks;

    /* The pool may itself live in one of its blocks. */
    *pool = (struct pool){0};
    while (block) {
        union pool_block *next = block->next;

        free(block);
        block = next;
    }
}

void *list_make_room(struct pool *pool, void *items, size_t count, size_t *room, size_t size)
{
    void *larger;

    if (count < *room)
        return items;
    *room = count ? count * 2 : 1;
    larger = pool_alloc(pool, *room, size);
    return count ? memcpy(larger, items, count * size) : larger;
}
