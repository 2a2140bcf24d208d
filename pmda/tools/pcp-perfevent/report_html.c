/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/report_html.h"

#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/pcp-perfevent/page_data.h"

#define INCLUDE(file) ".incbin \"pmda/tools/pcp-perfevent/page/" file "\"\n"

/* clang-format off */
__asm__(".pushsection .rodata\n"
        "page_template:" INCLUDE("page.html") ".byte 0\n"
        "page_style:" INCLUDE("page.css") ".byte 0\n"
        "page_script:" INCLUDE("text.js") INCLUDE("timeline.js") INCLUDE("pane.js")
                       INCLUDE("charts.js") INCLUDE("pointer.js") INCLUDE("page.js") ".byte 0\n"
        ".popsection");
/* clang-format on */
extern const char page_template[] __attribute__((visibility("hidden")));
extern const char page_style[] __attribute__((visibility("hidden")));
extern const char page_script[] __attribute__((visibility("hidden")));

/* Returns the rest of the text, after the marker. */
static const char *write_until(FILE *stream, const char *text, const char *marker)
{
    const char *found = strstr(text, marker);

    fwrite(text, 1, (size_t)(found - text), stream);
    return found + strlen(marker);
}

/* Returns 0 or an errno. */
static int write_page(FILE *stream, const char *json)
{
    const char *rest = write_until(stream, page_template, "@STYLE@");

    fputs(page_style, stream);
    rest = write_until(stream, rest, "@DATA@");
    /* HTML looks for "</script" and "<!--" even inside a script's strings. */
    while (strchr(json, '<')) {
        json = write_until(stream, json, "<");
        fputs("\\u003c", stream);
    }
    fputs(json, stream);
    rest = write_until(stream, rest, "@SCRIPT@");
    fputs(page_script, stream);
    fputs(rest, stream);
    return fflush(stream) != 0 || ferror(stream) ? errno : 0;
}

static int write_in_place(const char *path, const char *json)
{
    FILE *stream = fopen(path, "we");
    int error;

    if (!stream)
        return errno;
    error = write_page(stream, json);
    return fclose(stream) != 0 && !error ? errno : error;
}

static int write_and_rename(const char *path, mode_t mode, const char *json)
{
    struct pool scratch = {0};
    char *temporary =
        pool_printf(&scratch, "%s/.report.XXXXXX", dirname(pool_copy(&scratch, path)));
    int fd = mkstemp(temporary), error = errno;

    if (fd >= 0) {
        FILE *stream = memory_checked(fdopen(fd, "w"));

        error = write_page(stream, json);
        /* Some file systems have no modes, and the page is still of use there. */
        fchmod(fd, mode);
        if (!error && (fsync(fd) < 0 || rename(temporary, path) < 0))
            error = errno;
        fclose(stream);
        if (error)
            unlink(temporary);
    }
    pool_free(&scratch);
    return error;
}

static int write_file(const char *path, const char *json)
{
    char target[PATH_MAX];
    struct stat status;

    if (lstat(path, &status) < 0) {
        mode_t mask = umask(0);

        umask(mask);
        return write_and_rename(path, DEFFILEMODE & ~mask, json);
    }
    /* A pipe or a device must not be replaced, and nor must a link, such as /dev/stdout. */
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return write_in_place(path, json);
    if (!realpath(path, target) || access(target, W_OK) < 0)
        return errno;
    return write_and_rename(target, status.st_mode & ACCESSPERMS, json);
}

bool report_html_write(const char *path, const struct history *history,
                       const struct history *baseline, json_object *report)
{
    json_object *data = page_data(history, baseline, report);
    int error;

    /* Otherwise a limit on the size of files would end the program, and leave half a page. */
    signal(SIGXFSZ, SIG_IGN);
    error = write_file(path, json_object_to_json_string_ext(data, JSON_C_TO_STRING_NOSLASHESCAPE));
    if (error)
        warnx("cannot write %s: %s", path, strerror(error));
    json_object_put(data);
    return !error;
}
