/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pcp-perfevent(1): picks the command, and runs it. */
#include <err.h>
#include <limits.h>

#include "metrics/debug.h"
#include "tools/pcp-perfevent/commands.h"
#include "tools/pcp-perfevent/epilog.h"
#include "tools/pcp-perfevent/options.h"
#include "tools/pcp-perfevent/output.h"

/* options.c has their options. */
static const struct command {
    const char *name, *operands;
    int least_operands, most_operands;
    int (*run)(struct invocation *invocation);
    const char *purpose;
} commands[] = {
    {"list", " [PATTERN]", 0, 1, command_list,
     "this machine's bundles, metrics and events, ready to paste"},
    {"check", " [FILE]", 0, 1, command_check, "try a config file, and show its metrics and groups"},
    {"status", "", 0, 0, command_status, "whether all is well, and why anything is not counted"},
    {"report", "", 0, 0, command_report, "when an archive's machine slowed, why, and who did it"},
    {"summary", " [METRIC...]", 0, INT_MAX, command_summary,
     "the ratios, rates and metrics of a period"},
    {"job", " [ID]", 0, 1, command_job, "the totals of one job, unit, container or pod"},
    {"top", " [METRIC...]", 0, INT_MAX, command_top,
     "cgroups, processes or threads, ranked by a metric"},
    {"topdown", "", 0, 0, command_topdown, "where the pipeline's slots go, as a tree"},
    {"reload", "", 0, 0, command_reload, "make the running agent read its config again"},
    {"rewrite", " ARCHIVE...", 1, INT_MAX, command_rewrite,
     "rules that let the stock agent's archives merge with ours"},
    {"compare", " [FILE]", 0, 1, command_compare,
     "a config's events and metrics beside perf stat's"},
};

static int usage(int status)
{
    FILE *stream = status == EXIT_SUCCESS ? stdout : stderr;

    fprintf(stream, "Usage: pcp perfevent COMMAND [OPTION...]\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-10s%s\n", commands[i].name, commands[i].purpose);
    fprintf(stream, "\n`pcp perfevent COMMAND --help` explains a command's options.\n");
    return status;
}

static int usage_of(const struct command *command, int status)
{
    FILE *stream = status == EXIT_SUCCESS ? stdout : stderr;

    fprintf(stream, "Usage: pcp perfevent %s [OPTION...]%s\n  %s\n\n", command->name,
            command->operands, command->purpose);
    options_explain(stream, command->name);
    return status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct invocation invocation;
    int status;

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0)
            return usage_of(command, EXIT_SUCCESS);
        /* The guard comes first, since a mistake in the options must not drain a node either. */
        if (strcmp(argv[i], "--epilog") == 0 && command->run == command_job)
            epilog_guard();
    }
    if (!options_read(command->name, argc, argv, &invocation) ||
        invocation.operand_count < command->least_operands ||
        invocation.operand_count > command->most_operands)
        return usage_of(command, EXIT_USAGE);
    debug_enable_tracing();
    status = command->run(&invocation);
    pool_free(&invocation.pool);
    return status;
}

static int dispatch(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";

    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return run(&commands[i], argc - 1, argv + 1);
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
        return puts("pcp-perfevent " PERFEVENT_VERSION) < 0;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-?") == 0 || strcmp(word, "-h") == 0 ||
        strcmp(word, "help") == 0)
        return usage(EXIT_SUCCESS);
    if (*word)
        warnx("unknown command '%s'", word);
    return usage(EXIT_USAGE);
}

int main(int argc, char **argv)
{
    int status;

    pmSetProgname(argv[0]);
    status = dispatch(argc, argv);
    output_flush();
    return status;
}
