/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pcp-perfevent(1): picks the command and reads its options. */
#include <err.h>
#include <limits.h>

#include "common/text.h"
#include "metrics/debug.h"
#include "tools/pcp-perfevent/commands.h"
#include "tools/pcp-perfevent/epilog.h"

#define PURPOSE_COLUMN 36

static const struct command {
    const char *name, *options;
    int least_operands, most_operands;
    int (*run)(struct invocation *invocation);
    const char *synopsis, *purpose;
} commands[] = {
    {"list", "", 0, 1, command_list, "[--json] [PATTERN]",
     "this machine's bundles, metrics and events, ready to paste"},
    {"check", "CD:nv", 0, 1, command_check, "[-Cnv] [-D DEBUG] [--json] [FILE]",
     "try a config file, and show its metrics and groups"},
    {"status", "h:v", 0, 0, command_status, "[-v] [-h HOST] [--json]",
     "whether all is well, and why anything is not counted"},
    {"summary", "a:b:h:S:T:t:Z:z", 0, INT_MAX, command_summary,
     "[-h HOST | -a ARCHIVE] [-S TIME] [-T TIME] [-t INTERVAL] [-b BY] [--csv | --json] "
     "[METRIC...]",
     "the ratios, rates and metrics of a period"},
    {"job", "a:h:o:S:T:Z:z", 0, 1, command_job,
     "[-h HOST | -a ARCHIVE] [-S TIME] [-T TIME] [-o FILE] [--epilog] [--json] [ID]",
     "the totals of one job, unit, container or pod"},
    {"top", "a:h:n:rS:s:t:wZ:z", 0, INT_MAX, command_top,
     "[-h HOST | -a ARCHIVE] [-rw] [-S TIME] [-t INTERVAL] [-s SAMPLES] [-n ROWS]\n"
     "          [--processes | --threads] [--cgroup PATH] [--pid PID] [METRIC...]",
     "cgroups, processes or threads, ranked by a metric"},
    {"topdown", "a:C:h:l:S:s:t:Z:z", 0, 0, command_topdown,
     "[-h HOST | -a ARCHIVE] [-C CPU] [-S TIME] [-t INTERVAL] [-s SAMPLES] [-l LEVEL]",
     "where the pipeline's slots go, as a tree"},
    {"reload", "", 0, 0, command_reload, "", "make the running agent read its config again"},
    {"rewrite", "h:", 1, INT_MAX, command_rewrite, "[-h HOST] ARCHIVE...",
     "rules that let the stock agent's archives merge with ours"},
    {"compare", "", 0, 1, command_compare, "[FILE]",
     "a config's events and metrics beside perf stat's"},
};

static int usage(int status)
{
    FILE *stream = status == EXIT_SUCCESS ? stdout : stderr;

    fprintf(stream, "Usage: pcp perfevent COMMAND\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        int column = fprintf(stream, "  %-8s%s", commands[i].name, commands[i].synopsis);

        if (column >= PURPOSE_COLUMN) {
            fputc('\n', stream);
            column = 0;
        }
        fprintf(stream, "%*s%s\n", PURPOSE_COLUMN - column, "", commands[i].purpose);
    }
    return status;
}

int option_count(const char *option, const char *text)
{
    uint64_t count;

    if (!text_to_number(text, &count) || count < 1 || count > INT_MAX)
        errx(EXIT_USAGE, "%s cannot be '%s'; give a whole number from 1 up", option, text);
    return (int)count;
}

/* The argument of each option on the command line; empty for a flag, and NULL if not given. */
static const char *typed[UCHAR_MAX + 1];

/* Returns whether libpcp is to leave it alone. It would add -a and -h to those of pcp(1). */
static int note_option(int option, pmOptions *options)
{
    typed[(unsigned char)option] = options->optarg ?: "";
    if (option == 'a' || option == 'h')
        options->context = option == 'a' ? PM_CONTEXT_ARCHIVE : PM_CONTEXT_HOST;
    return !strchr("DSsTtZz?", option);
}

/* pcp(1) passes its own options on in the environment, which libpcp reads too. */
static bool read_options(const struct command *command, int argc, char **argv, pmOptions *options)
{
    /* The letters are only their places in typed[]. */
    static const pmLongOptions all[] = {{"json", .short_opt = 'J'},
                                        {"csv", .short_opt = 'c'},
                                        {"epilog", .short_opt = 'E'},
                                        {"processes", .short_opt = 'P'},
                                        {"threads", .short_opt = 'H'},
                                        {"cgroup", .has_arg = 1, .short_opt = 'G'},
                                        {"pid", .has_arg = 1, .short_opt = 'I'}};
    pmLongOptions long_options[COUNT_OF(all) + 1] = {{0}}, *next = long_options;

    for (size_t i = 0; i < COUNT_OF(all); i++) {
        char option[16];

        snprintf(option, sizeof(option), "--%s", all[i].long_opt);
        if (strstr(command->synopsis, option))
            *next++ = all[i];
    }
    *options = (pmOptions){.version = PMAPI_VERSION,
                           .short_options = command->options,
                           .long_options = long_options,
                           .override = note_option,
                           .context = getenv("PCP_ARCHIVE") ? PM_CONTEXT_ARCHIVE : PM_CONTEXT_HOST};
    while (pmGetOptions(argc, argv, options) != EOF)
        continue;
    options->long_options = NULL;
    pmflush();
    return !options->errors && argc - options->optind >= command->least_operands &&
           argc - options->optind <= command->most_operands;
}

static int run(const struct command *command, int argc, char **argv)
{
    static pmOptions options;
    struct invocation invocation;
    int status;

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0)
            return usage(EXIT_SUCCESS);
        /* Before the options are read, since a mistake in them must not drain a node either. */
        if (strcmp(argv[i], "--epilog") == 0 && command->run == command_job)
            epilog_guard();
    }
    if (!read_options(command, argc, argv, &options))
        return usage(EXIT_USAGE);
    if (typed['h'] && typed['a'])
        errx(EXIT_USAGE, "-h and -a name two sources; give one of them");
    if (typed['t'] && (options.interval.tv_sec < 0 || options.interval.tv_sec >= INT_MAX ||
                       pcp_time_to_ns(options.interval) <= 0))
        errx(EXIT_USAGE, "'%s' is not an interval; give one such as 0.5 or 1min", typed['t']);
    invocation = (struct invocation){
        .pcp = &options,
        .host = typed['h']
                    ?: options.nhosts ? options.hosts[0]
                                      : "local:",
        .archive = typed['a']
                       ?: options.narchives && !typed['h'] ? options.archives[0]
                                                           : NULL,
        .samples = typed['s'] ? option_count("-s", typed['s']) : options.samples,
        .interval = pcp_time_to_ns(options.interval),
        .cpu = typed['C'],
        .level = typed['l'],
        .rows = typed['n'],
        .by = typed['b'],
        .output = typed['o'],
        .cgroup = typed['G'],
        .pid = typed['I'],
        .processes = typed['P'],
        .threads = typed['H'],
        .verbose = typed['v'],
        .dry_run = typed['n'],
        .old_names = typed['C'],
        .lowest_first = typed['r'],
        .whole_paths = typed['w'],
        .json = typed['J'],
        .csv = typed['c'],
        .operand_count = argc - options.optind,
        .operands = argv + options.optind};
    debug_enable_tracing();
    status = command->run(&invocation);
    pool_free(&invocation.pool);
    return fflush(stdout) == 0 ? status : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";

    pmSetProgname(argv[0]);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return run(&commands[i], argc - 1, argv + 1);
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
        return puts("pcp-perfevent " PERFEVENT_VERSION) < 0;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-?") == 0 || strcmp(word, "-h") == 0 ||
        strcmp(word, "help") == 0)
        return usage(EXIT_SUCCESS);
    if (*word)
        fprintf(stderr, "pcp-perfevent: unknown command '%s'\n", word);
    return usage(EXIT_USAGE);
}
