/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `top`: ranks cgroups, processes or threads in each sample, or says why there is nothing to rank.
 */
#include <err.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "common/text.h"
#include "tools/pcp-perfevent/top_browser.h"
#include "tools/pcp-perfevent/top_layout.h"
#include "tools/pcp-perfevent/top_screen.h"

enum {
    USUAL_WIDTH = 80,
    USUAL_HEIGHT = 24
};

static bool is_on_terminal(void)
{
    return isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

/* A shell's completion ends it with a slash. */
static const char *cgroup_of(struct pool *pool, const char *typed)
{
    char *path = pool_copy(pool, typed);

    if (!*path)
        errx(EXIT_USAGE, "--cgroup is empty; give a path such as /system.slice/sshd.service");
    for (char *last = path + strlen(path) - 1; last > path && *last == '/'; last--)
        *last = '\0';
    return text_sanitize(path);
}

static struct scope scope_of(struct invocation *invocation)
{
    struct scope scope = {.kind = ROWS_CGROUPS};

    if (invocation->cgroup)
        scope.cgroup = cgroup_of(&invocation->pool, invocation->cgroup);
    if (invocation->pid)
        scope.pid = option_count("--pid", invocation->pid);
    if (invocation->threads || scope.pid)
        scope.kind = ROWS_THREADS;
    else if (invocation->processes || scope.cgroup)
        scope.kind = ROWS_PROCESSES;
    return scope;
}

/* False if nothing could be ranked. */
static bool print_sample(const struct listing *listing, size_t most_rows)
{
    struct pool scratch = {0};
    struct ranking ranking = ranking_make(&scratch, listing);
    size_t rows = MIN(ranking.rows.count, most_rows), width = SIZE_MAX;
    struct page page;

    if (is_on_terminal()) {
        struct winsize window = {0};
        size_t height;

        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
        width = window.ws_col ?: USUAL_WIDTH;
        height = window.ws_row ?: USUAL_HEIGHT;
        /* The cursor needs the last line, or the title would scroll away. */
        rows = MIN(rows, height - MIN(height, HEADING_LINES + ranking.sums.count + 1));
    }
    page = page_lay_out(&scratch, &ranking, 0, rows, width);
    list_each (line, &page.lines)
        puts(*line);
    if (fflush(stdout) != 0)
        err(EXIT_FAILURE, "cannot write");
    list_each (note, &ranking.notes)
        warnx("%s", *note);
    pool_free(&scratch);
    return ranking.has_values;
}

static bool print_samples(struct listing *listing, size_t most_rows)
{
    bool has_ranked = false;

    for (bool is_first = true; listing_next(listing); is_first = false) {
        if (!is_first)
            putchar('\n');
        has_ranked |= print_sample(listing, most_rows);
    }
    return has_ranked;
}

int command_top(struct invocation *invocation)
{
    size_t most_rows = invocation->rows ? (size_t)option_count("-n", invocation->rows) : SIZE_MAX;
    struct listing listing;
    const char *why_not = listing_open(&listing, invocation, scope_of(invocation), NULL);
    bool has_ranked = true;

    if (why_not)
        errx(EXIT_FAILURE, "%s", why_not);
    setlocale(LC_CTYPE, "");
    if (!invocation->samples && is_on_terminal() && isatty(STDIN_FILENO) && screen_open()) {
        if (invocation->archive)
            listing_next(&listing);
        browse(&listing, most_rows);
        screen_close();
    } else {
        has_ranked = print_samples(&listing, most_rows);
    }
    listing_close(&listing);
    return has_ranked ? EXIT_SUCCESS : EXIT_FAILURE;
}
