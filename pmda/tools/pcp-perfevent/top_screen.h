/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The terminal, through ncurses. It is restored however the program ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum key {
    NO_KEY, /* the time has come, or the window has changed */
    QUIT,
    OPEN,
    BACK,
    ALL_PROCESSES,
    UP,
    DOWN,
    PAGE_UP,
    PAGE_DOWN,
    FIRST,
    LAST,
    SORT_LEFT,
    SORT_RIGHT,
    REVERSE,
    WHOLE_PATHS,
    EARLIER,
    LATER
};

enum look {
    LOOK_PLAIN,
    LOOK_BOLD,
    LOOK_DIM,
    LOOK_REVERSED
};

/* False if the terminal is of an unknown kind. */
bool screen_open(void);
void screen_close(void);

/* Begins a new picture, and gives its size. */
void screen_clear(size_t *height, size_t *width);
/* The text is sanitized, and fits. */
void screen_put(size_t line, const char *text, enum look look);
void screen_highlight(size_t line, size_t from, size_t width);
/* Shows the picture, and waits for a key until that time on the monotonic clock, or NEVER. */
enum key screen_await_key(uint64_t until);
