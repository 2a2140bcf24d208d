/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/width.h"

enum {
    ESCAPE = 27,
    DELETE = 127,
    REDRAW = 'L' & 0x1f,
    ESCAPE_DELAY_MS = 100
};

static SCREEN *screen;
/* An error's message would vanish with the screen, so stderr is a file until that has closed. */
static int real_stderr = -1;

static void hold_messages(void)
{
    int file = memfd_create("messages", MFD_CLOEXEC);

    if (file < 0)
        return;
    real_stderr = dup(STDERR_FILENO);
    if (real_stderr >= 0)
        dup2(file, STDERR_FILENO);
    close(file);
}

static void release_messages(void)
{
    char text[BUFSIZ];
    ssize_t size;

    if (real_stderr < 0)
        return;
    lseek(STDERR_FILENO, 0, SEEK_SET);
    while ((size = read(STDERR_FILENO, text, sizeof(text))) > 0)
        if (write(real_stderr, text, (size_t)size) != size)
            break;
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    real_stderr = -1;
}

/* A signal that is handled during a fetch makes libpcp drop its connection. */
static void mask_terminal_signals(int how)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGWINCH);
    sigaddset(&signals, SIGTSTP);
    sigprocmask(how, &signals, NULL);
}

/* ncurses itself restores the terminal at SIGINT, SIGTERM and SIGTSTP. */
bool screen_open(void)
{
    /* ncurses would keep to these when the window changes. */
    unsetenv("LINES");
    unsetenv("COLUMNS");
    if (!(screen = newterm(NULL, stdout, stdin)))
        return false;
    atexit(screen_close);
    hold_messages();
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    mask_terminal_signals(SIG_BLOCK);
    return true;
}

void screen_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
    release_messages();
}

void screen_clear(size_t *height, size_t *width)
{
    erase();
    *height = (size_t)LINES;
    *width = (size_t)COLS;
}

void screen_put(size_t line, const char *text, enum look look)
{
    static const attr_t attributes[] = {[LOOK_PLAIN] = A_NORMAL,
                                        [LOOK_BOLD] = A_BOLD,
                                        [LOOK_DIM] = A_DIM,
                                        [LOOK_REVERSED] = A_REVERSE};

    if (move((int)line, 0) == ERR)
        return;
    for (size_t size; *text; text += size) {
        wchar_t character = width_character(text);

        size = text_character_size(text) ?: 1;
        /* As many question marks as the layout has allowed columns. */
        if (character)
            addnwstr(&character, 1);
        else
            addstr(size > 2 ? "??" : "?");
    }
    mvchgat((int)line, 0, -1, attributes[look], 0, NULL);
}

void screen_highlight(size_t line, size_t from, size_t width)
{
    mvchgat((int)line, (int)from, (int)width, A_REVERSE, 0, NULL);
}

static enum key key_of(int code)
{
    static const int codes[][4] = {[QUIT] = {'q', 'Q'},
                                   [OPEN] = {'\n', '\r', KEY_ENTER},
                                   [BACK] = {ESCAPE, KEY_BACKSPACE, DELETE, '\b'},
                                   [ALL_PROCESSES] = {'p'},
                                   [UP] = {KEY_UP, 'k'},
                                   [DOWN] = {KEY_DOWN, 'j'},
                                   [PAGE_UP] = {KEY_PPAGE},
                                   [PAGE_DOWN] = {KEY_NPAGE},
                                   [FIRST] = {KEY_HOME},
                                   [LAST] = {KEY_END},
                                   [SORT_LEFT] = {KEY_LEFT, '<'},
                                   [SORT_RIGHT] = {KEY_RIGHT, '>'},
                                   [REVERSE] = {'r'},
                                   [WHOLE_PATHS] = {'w'},
                                   [EARLIER] = {'['},
                                   [LATER] = {']'}};

    for (size_t key = 0; key < COUNT_OF(codes); key++)
        for (size_t i = 0; i < COUNT_OF(codes[key]); i++)
            if (code > 0 && codes[key][i] == code)
                return (enum key)key;
    return NO_KEY;
}

enum key screen_await_key(uint64_t until)
{
    uint64_t left = until - MIN(until, clock_now());
    int code;

    timeout((int)MIN(left / MILLISECOND + 1, (uint64_t)INT_MAX));
    mask_terminal_signals(SIG_UNBLOCK);
    code = getch();
    mask_terminal_signals(SIG_BLOCK);
    /* The terminal has hung up, and SIGHUP is ignored. */
    if (code == ERR && !isatty(STDIN_FILENO))
        return QUIT;
    if (code == REDRAW)
        clearok(curscr, true);
    return key_of(code);
}
