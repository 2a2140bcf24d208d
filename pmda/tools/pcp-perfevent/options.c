/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/options.h"

#include <err.h>
#include <limits.h>

#include "common/text.h"

#define TIMED "summary job top topdown report"
#define SAMPLED "top topdown"

enum {
    FORM_WIDTH = 22,
    FIRST_LONG = UCHAR_MAX + 1 /* getopt gives a long option as this plus its place in the table */
};

/* libpcp's override() has no argument to pass these in. */
static struct invocation given;
static const char *given_interval, *given_samples, *command_name;

/* libpcp also reads -D, -S, -s, -T, -t, -Z and -z. */
static const struct option_row {
    const char *commands, *name, *argument, *purpose;
    const char **text;
    bool *flag;
} rows[] = {
    {TIMED, "-a", "ARCHIVE", "read an archive, or a directory of them", .text = &given.archive},
    {"status summary job top topdown rewrite", "-h", "HOST", "ask the agent of another host",
     .text = &given.host},
    {TIMED, "-S", "TIME", "begin at a time, such as @14:30, +10min or -1hour", .text = NULL},
    {"summary job report", "-T", "TIME", "end at a time, or so long after the start", .text = NULL},
    {SAMPLED, "-T", "TIME", "show the period up to a time, or of a length such as 10min",
     .text = NULL},
    {"summary", "-t", "INTERVAL", "live, sample this often; the default is 1 second",
     .text = &given_interval},
    {SAMPLED, "-t", "INTERVAL", "make each sample a period of this length",
     .text = &given_interval},
    {SAMPLED, "-s", "SAMPLES", "show this many samples, and end", .text = &given_samples},
    {TIMED, "-Z", "ZONE", "take and show times in this time zone", .text = NULL},
    {TIMED, "-z", NULL, "take and show times in the host's time zone", .text = NULL},

    {"check", "-C", NULL, "name events as the stock agent's -C does", .flag = &given.old_names},
    {"check", "-D", "DEBUG", "set PCP's debugging options, such as appl0", .text = NULL},
    {"check", "-n", NULL, "make a dry run, which opens no events", .flag = &given.dry_run},
    {"check", "-v", NULL, "add the encoding of each event", .flag = &given.verbose},
    {"status", "-v", NULL, "give each event a line of its own", .flag = &given.verbose},

    {"summary", "-b", "BY", "split by instance, cgroup, process, socket, node, core...",
     .text = &given.by},
    {"summary", "--csv", NULL, "print CSV", .flag = &given.csv},

    {"job", "-o", "FILE", "append the report to a file", .text = &given.output},
    {"job", "--epilog", NULL, "give up after 5 seconds, and always exit with 0", .text = NULL},

    {"top", "-n", "ROWS", "show at most this many rows", .text = &given.rows},
    {"top", "-r", NULL, "rank the lowest first", .flag = &given.lowest_first},
    {"top", "-w", NULL, "show cgroups by their whole paths", .flag = &given.whole_paths},
    {"top", "--processes", NULL, "rank processes", .flag = &given.processes},
    {"top", "--threads", NULL, "rank threads", .flag = &given.threads},
    {"top", "--cgroup", "PATH", "rank the processes in and below a cgroup", .text = &given.cgroup},
    {"top", "--pid", "PID", "rank the threads of a process", .text = &given.pid},

    {"topdown", "-C", "CPUS", "only these CPUs: 3, 0-7,16, socket0, node1, cpu_atom...",
     .text = &given.cpu},
    {"topdown", "--cgroup", "PATH", "only the work of a cgroup, unit, container or job",
     .text = &given.cgroup},
    {"topdown", "--pid", "PID", "only the work of a process", .text = &given.pid},
    {"topdown", "--drill", NULL, "count level after level under the bottleneck; needs root",
     .flag = &given.drill},
    {"topdown", "-l", "LEVEL", "go no deeper than this level", .text = &given.level},

    {"report", "--baseline", "ARCHIVE", "compare with another archive", .text = &given.baseline},
    {"report", "--baseline-start", "TIME", "compare with the period that begins then",
     .text = &given.baseline_start},
    {"report", "--baseline-finish", "TIME", "the end of that period",
     .text = &given.baseline_finish},
    {"report", "--html", "FILE", "write the report as one self-contained page",
     .text = &given.html},

    {"list check status summary job top topdown report", "--json", NULL, "print JSON",
     .flag = &given.json},
};

static bool is_for(const struct option_row *row, const char *command)
{
    struct pool scratch = {0};
    text_list commands = text_split(&scratch, row->commands, " ");
    bool is_listed = false;

    list_each (each, &commands)
        is_listed |= strcmp(*each, command) == 0;
    pool_free(&scratch);
    return is_listed;
}

static int code_of(const struct option_row *row)
{
    return text_after(row->name, "--") ? FIRST_LONG + (int)(row - rows) : row->name[1];
}

void options_explain(FILE *stream, const char *command)
{
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (is_for(row, command))
            fprintf(stream, "  %s %-*s  %s\n", row->name, FORM_WIDTH - (int)strlen(row->name) - 1,
                    row->argument ?: "", row->purpose);
    fprintf(stream, "  %-*s  print this\n", FORM_WIDTH, "--help");
}

int option_count(const char *option, const char *text)
{
    uint64_t count;

    if (!text_to_number(text, &count) || count < 1 || count > INT_MAX)
        errx(EXIT_USAGE, "%s cannot be '%s'; give a whole number from 1 up", option, text);
    return (int)count;
}

/* A shell's completion ends it with a slash. */
const char *option_cgroup(struct invocation *invocation)
{
    char *path;

    if (!invocation->cgroup)
        return NULL;
    path = pool_copy(&invocation->pool, invocation->cgroup);
    if (!*path)
        errx(EXIT_USAGE, "--cgroup is empty; give a path such as /system.slice/sshd.service");
    for (char *last = path + strlen(path) - 1; last > path && *last == '/'; last--)
        *last = '\0';
    return text_sanitize(path);
}

bool source_is_local(const struct invocation *invocation)
{
    return !invocation->archive &&
           (text_after(invocation->host, "local:") || text_after(invocation->host, "unix:"));
}

/* Returns whether libpcp is to leave it alone. It would add -a and -h to those of pcp(1). */
static int note_option(int code, pmOptions *options)
{
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (code_of(row) != code || !is_for(row, command_name))
            continue;
        if (row->text)
            *row->text = options->optarg;
        if (row->flag)
            *row->flag = true;
    }
    if (code == 'a' || code == 'h')
        options->context = code == 'a' ? PM_CONTEXT_ARCHIVE : PM_CONTEXT_HOST;
    return code >= FIRST_LONG || !strchr("DSsTtZz?", code);
}

/* pcp(1) passes its own options on in the environment, which libpcp reads too. */
static void parse(int argc, char **argv, pmOptions *options)
{
    static pmLongOptions long_options[COUNT_OF(rows) + 1];
    static char letters[2 * COUNT_OF(rows) + 1];
    pmLongOptions *next_long = long_options;
    char *next_letter = letters;

    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!is_for(row, command_name))
            continue;
        if (code_of(row) >= FIRST_LONG) {
            *next_long++ = (pmLongOptions){text_after(row->name, "--"), row->argument != NULL,
                                           .short_opt = code_of(row)};
            continue;
        }
        *next_letter++ = (char)code_of(row);
        if (row->argument)
            *next_letter++ = ':';
    }
    *options = (pmOptions){.version = PMAPI_VERSION,
                           .short_options = letters,
                           .long_options = long_options,
                           .override = note_option,
                           .context = getenv("PCP_ARCHIVE") ? PM_CONTEXT_ARCHIVE : PM_CONTEXT_HOST};
    while (pmGetOptions(argc, argv, options) != EOF)
        continue;
    pmflush();
}

bool options_read(const char *command, int argc, char **argv, struct invocation *invocation)
{
    static pmOptions options;

    command_name = command;
    parse(argc, argv, &options);
    if (options.errors)
        return false;
    if (given.host && given.archive)
        errx(EXIT_USAGE, "-h and -a name two sources; give one of them");
    if (given_interval && (options.interval.tv_sec < 0 || options.interval.tv_sec >= INT_MAX ||
                           pcp_time_to_ns(options.interval) <= 0))
        errx(EXIT_USAGE, "'%s' is not an interval; give one such as 0.5 or 1min", given_interval);
    if (!given.archive && !given.host && options.narchives)
        given.archive = options.archives[0];
    if (!given.host)
        given.host = options.nhosts ? options.hosts[0] : "local:";
    given.pcp = &options;
    given.samples = given_samples ? option_count("-s", given_samples) : options.samples;
    given.interval = pcp_time_to_ns(options.interval);
    given.operand_count = argc - options.optind;
    given.operands = argv + options.optind;
    *invocation = given;
    return true;
}
