/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From version 59 on, inih calls its reader again when a line has no newline, and throws away what
 * it gets. This holds every test's reader to that contract, whichever version is installed.
 */
#include "unit/fixture.h"

#include <ini.h>

int __real_ini_parse_stream(ini_reader reader, void *stream, ini_handler handler, void *user);
int __wrap_ini_parse_stream(ini_reader reader, void *stream, ini_handler handler, void *user);

struct checked_stream {
    ini_reader reader;
    void *stream;
};

static char *read_checked(char *buffer, int size, void *state)
{
    const struct checked_stream *checked = state;
    char *line = checked->reader(buffer, size, checked->stream);

    if (line)
        assert_string_equal(line + strcspn(line, "\n"), "\n");
    return line;
}

int __wrap_ini_parse_stream(ini_reader reader, void *stream, ini_handler handler, void *user)
{
    return __real_ini_parse_stream(read_checked, &(struct checked_stream){reader, stream}, handler,
                                   user);
}
