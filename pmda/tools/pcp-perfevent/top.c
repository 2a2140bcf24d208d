/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `top`: ranks cgroups, processes or threads in each sample, or says why it cannot. */
#include <err.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "tools/pcp-perfevent/output.h"
#include "tools/pcp-perfevent/top_browser.h"
#include "tools/pcp-perfevent/top_json.h"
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

static struct scope scope_of(struct invocation *invocation)
{
    struct scope scope = {ROWS_CGROUPS, .cgroup = option_cgroup(invocation)};

    if (invocation->pid)
        scope.pid = option_count("--pid", invocation->pid);
    if (invocation->threads || scope.pid)
        scope.kind = ROWS_THREADS;
    else if (invocation->processes || scope.cgroup)
        scope.kind = ROWS_PROCESSES;
    return scope;
}

static void print_table(struct pool *pool, const struct ranking *ranking, size_t rows)
{
    size_t width = SIZE_MAX;
    struct table_text text;

    if (is_on_terminal()) {
        struct winsize window = {0};
        size_t height;

        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
        width = window.ws_col ?: USUAL_WIDTH;
        height = window.ws_row ?: USUAL_HEIGHT;
        /* The cursor needs the last line, or the title would scroll away. */
        rows = MIN(rows, height - MIN(height, HEADING_LINES + ranking->sums.count + 1));
    }
    if (ranking->listing->sampler.taken > 1)
        putchar('\n');
    text = layout_table(pool, ranking, 0, rows, width);
    list_each (line, &text.lines)
        puts(*line);
}

/* False if nothing could be ranked. */
static bool print_sample(const struct listing *listing, size_t most_rows)
{
    struct pool scratch = {0};
    struct ranking ranking = ranking_make(&scratch, listing);
    size_t rows = MIN(ranking.rows.count, most_rows);

    if (listing->invocation.json)
        ranking_print_json(&ranking, rows);
    else
        print_table(&scratch, &ranking, rows);
    output_flush();
    list_each (note, &ranking.notes)
        warnx("%s", *note);
    pool_free(&scratch);
    return ranking.has_values;
}

/* Live, -T says when to end. */
static bool is_interactive(const struct invocation *invocation)
{
    if (invocation->samples || invocation->json ||
        (invocation->pcp->finish_optarg && !invocation->archive))
        return false;
    return is_on_terminal() && isatty(STDIN_FILENO);
}

int command_top(struct invocation *invocation)
{
    size_t most_rows = invocation->rows ? (size_t)option_count("-n", invocation->rows) : SIZE_MAX;
    struct listing listing;
    const char *why_not = listing_open(&listing, invocation, scope_of(invocation), NULL);
    bool has_ranked = false;

    if (why_not)
        errx(EXIT_FAILURE, "%s", why_not);
    setlocale(LC_CTYPE, "");
    /* The first sample is found before the screen opens, which would hide a complaint. */
    if (invocation->archive)
        listing_next(&listing);
    if (is_interactive(invocation) && screen_open()) {
        browse(&listing, most_rows);
        screen_close();
        has_ranked = true;
    } else {
        if (!invocation->archive)
            listing_next(&listing);
        do
            has_ranked |= print_sample(&listing, most_rows);
        while (listing_next(&listing));
    }
    listing_close(&listing);
    return has_ranked ? EXIT_SUCCESS : EXIT_FAILURE;
}
