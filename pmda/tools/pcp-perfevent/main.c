/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pcp-perfevent(1): picks the command and reads its options. */
#include <err.h>
#include <getopt.h>
#include <limits.h>

#include "common/text.h"
#include "metrics/debug.h"
#include "metrics/pcp.h"
#include "tools/pcp-perfevent/commands.h"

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
    {"top", "a:h:n:rS:s:t:w", 0, INT_MAX, command_top,
     "[-h HOST | -a ARCHIVE] [-rw] [-S TIME] [-t INTERVAL] [-s SAMPLES] [-n ROWS] [METRIC...]",
     "cgroups, ranked by a counter, ratio or formula"},
    {"topdown", "a:C:h:l:S:s:t:", 0, 0, command_topdown,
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

int option_count(char option, const char *text)
{
    uint64_t count;

    if (!text_to_number(text, &count) || count < 1 || count > INT_MAX)
        errx(EXIT_USAGE, "-%c cannot be '%s'; give a whole number from 1 up", option, text);
    return (int)count;
}

static void take_option(struct invocation *invocation, int option)
{
    switch (option) {
    case 'a':
        invocation->archive = optarg;
        break;
    case 'C': /* a flag of check, and topdown's CPU */
        invocation->old_names = true;
        invocation->cpu = optarg;
        break;
    case 'D':
        if (pmSetDebug(optarg) < 0)
            errx(EXIT_USAGE, "unknown debug option in '%s'; use appl0, appl1 or appl2", optarg);
        break;
    case 'h':
        invocation->host = optarg;
        break;
    case 'J':
        invocation->json = true;
        break;
    case 'l':
        invocation->level = optarg;
        break;
    case 'n': /* a flag of check, and top's rows */
        invocation->dry_run = true;
        invocation->rows = optarg;
        break;
    case 'r':
        invocation->lowest_first = true;
        break;
    case 'S':
        invocation->start = optarg;
        break;
    case 's':
        invocation->samples = optarg;
        break;
    case 't':
        invocation->interval = optarg;
        break;
    case 'v':
        invocation->verbose = true;
        break;
    case 'w':
        invocation->whole_paths = true;
        break;
    default:
        break;
    }
}

/* pcp(1) passes its own options on in the environment. Those of the command come first. */
static void take_environment(struct invocation *invocation)
{
    if (!invocation->host && !invocation->archive)
        invocation->archive = getenv("PCP_ARCHIVE");
    invocation->host = invocation->host ?: getenv("PCP_HOST") ?: "local:";
    invocation->start = invocation->start ?: getenv("PCP_START_TIME") ?: getenv("PCP_ORIGIN_TIME");
    invocation->interval = invocation->interval ?: getenv("PCP_INTERVAL");
    invocation->samples = invocation->samples ?: getenv("PCP_SAMPLES");
}

static int run(const struct command *command, int argc, char **argv)
{
    static const struct option long_options[] = {
        {"json", no_argument, NULL, 'J'}, {"help", no_argument, NULL, 'H'}, {0}};
    const struct option *its_options = long_options + !strstr(command->synopsis, "--json");
    struct invocation invocation = {0};
    int status;

    for (int option;
         (option = getopt_long(argc, argv, command->options, its_options, NULL)) != -1;) {
        if (option == '?' || option == 'H')
            return usage(option == 'H' ? EXIT_SUCCESS : EXIT_USAGE);
        take_option(&invocation, option);
    }
    if (invocation.host && invocation.archive)
        errx(EXIT_USAGE, "-h and -a name two sources; give one of them");
    take_environment(&invocation);
    debug_enable_tracing();
    invocation.operands = argv + optind;
    invocation.operand_count = argc - optind;
    if (invocation.operand_count < command->least_operands ||
        invocation.operand_count > command->most_operands)
        return usage(EXIT_USAGE);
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
