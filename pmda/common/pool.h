/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory that is freed all at once, and the lists that grow in it. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* A zeroed pool is empty and ready. */
struct pool {
    union pool_block *blocks;
    size_t bytes; /* roughly what they take of the heap */
    char *shared; /* the block that small allocations now come from */
    size_t shared_size, shared_used;
};

/*
 * No allocation returns NULL. Out of memory, the program says so and exits: pmcd starts a dead
 * agent again, whereas half a plan could serve wrong numbers.
 */
void *memory_checked(void *memory) __attribute__((returns_nonnull));

void *pool_alloc(struct pool *pool, size_t count, size_t size) __attribute__((returns_nonnull));
char *pool_slice(struct pool *pool, const char *text, size_t length);
char *pool_copy(struct pool *pool, const char *text);
/* Points each of the texts that is not NULL at a copy of itself. */
void pool_copy_each(struct pool *pool, const char **const *texts, size_t count);
char *pool_printf(struct pool *pool, const char *format, ...) PRINTF_LIKE(2);
char *pool_vprintf(struct pool *pool, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* Frees a large allocation early. A small one stays until pool_free(). */
void pool_return(struct pool *pool, void *piece, size_t size);
void pool_free(struct pool *pool);

#define pool_new(pool, type) ((type *)pool_alloc(pool, 1, sizeof(type)))

/* A zeroed list is empty and ready. Adding may move the items. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        __typeof__(type) *at;                                                                      \
        size_t count, room;                                                                        \
    }

typedef LIST(const char *) text_list;

void *list_make_room(struct pool *pool, void *items, size_t count, size_t *room, size_t size)
    __attribute__((returns_nonnull));

#define list_add(pool, list, ...)                                                                  \
    do {                                                                                           \
        __typeof__(*(list)->at) added_ = __VA_ARGS__;                                              \
        (list)->at =                                                                               \
            list_make_room(pool, (list)->at, (list)->count, &(list)->room, sizeof(added_));        \
        (list)->at[(list)->count++] = added_;                                                      \
    } while (0)

#define list_drop_first(list, number)                                                              \
    do {                                                                                           \
        (list)->count -= (number);                                                                 \
        if ((number) && (list)->count)                                                             \
            memmove((list)->at, (list)->at + (number), (list)->count * sizeof(*(list)->at));       \
    } while (0)

#define list_last(list) (&(list)->at[(list)->count - 1])

/* NOLINTBEGIN(bugprone-macro-parentheses): item is being declared */
#define list_each(item, list)                                                                      \
    for (__typeof__(*(list)->at) *item = (list)->at; item && item < (list)->at + (list)->count;    \
         item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define list_sort(list, compare)                                                                   \
    ((list)->count ? qsort((list)->at, (list)->count, sizeof(*(list)->at), compare) : (void)0)

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))
