#include "common/pool.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every block is its own allocation, so that the sanitizers see its bounds. */
union pool_block {
    union pool_block *next;
    long double alignment;
};

void *memory_checked(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    union pool_block *block;
    size_t bytes;
    int overflow = __builtin_mul_overflow(count, size, &bytes) ||
                   __builtin_add_overflow(bytes, sizeof(*block), &bytes);

    block = memory_checked(overflow ? NULL : calloc(1, bytes));
    block->next = pool->blocks;
    pool->blocks = block;
    pool->bytes += bytes + sizeof(*block);
    return block + 1;
}

char *pool_slice(struct pool *pool, const char *text, size_t length)
{
    return memcpy(pool_alloc(pool, length + 1, 1), text, length);
}

char *pool_copy(struct pool *pool, const char *text)
{
    return pool_slice(pool, text, strlen(text));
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
