/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/perf.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* perf's messages and its results both come back through perf->output. */
static void spawn(struct perf *perf, struct pool *pool, const text_list *arguments,
                  posix_spawn_file_actions_t *actions)
{
    text_list command = {0};
    int output[2];

    if (pipe2(output, O_CLOEXEC) < 0)
        err(EXIT_FAILURE, "cannot make a pipe");
    posix_spawn_file_actions_adddup2(actions, output[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(actions, output[1], STDERR_FILENO);
    list_add(pool, &command, "env");
    list_add(pool, &command, "LC_ALL=C");
    list_add(pool, &command, "perf");
    list_each (argument, arguments)
        list_add(pool, &command, *argument);
    list_add(pool, &command, NULL);
    errno = posix_spawnp(&perf->pid, command.at[0], actions, NULL, (char **)command.at, environ);
    if (errno)
        err(EXIT_FAILURE, "cannot run perf");
    posix_spawn_file_actions_destroy(actions);
    close(output[1]);
    perf->output = memory_checked(fdopen(output[0], "r"));
}

static text_list await_end(struct perf *perf, struct pool *pool)
{
    enum {
        EXIT_NOT_FOUND = 127
    };
    text_list lines = {0};
    char *line = NULL;
    size_t size = 0;
    int status;

    while (getline(&line, &size, perf->output) > 0)
        list_add(pool, &lines, pool_slice(pool, line, strcspn(line, "\n")));
    free(line);
    fclose(perf->output);
    if (waitpid(perf->pid, &status, 0) > 0 && WIFEXITED(status) &&
        WEXITSTATUS(status) == EXIT_NOT_FOUND)
        errx(EXIT_FAILURE, "cannot run perf; install it (on Debian, linux-perf)");
    return lines;
}

text_list perf_run(struct pool *pool, const char *const *arguments)
{
    posix_spawn_file_actions_t actions;
    text_list list = {0};
    struct perf perf;

    for (; *arguments; arguments++)
        list_add(pool, &list, *arguments);
    posix_spawn_file_actions_init(&actions);
    spawn(&perf, pool, &list, &actions);
    return await_end(&perf, pool);
}

void perf_start(struct perf *perf, struct pool *pool, const text_list *options)
{
    posix_spawn_file_actions_t actions;
    int control[2], acknowledgement[2];
    text_list arguments = {0};

    if (pipe2(control, O_CLOEXEC) < 0 || pipe2(acknowledgement, O_CLOEXEC) < 0)
        err(EXIT_FAILURE, "cannot make a pipe");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, control[0], control[0]);
    posix_spawn_file_actions_adddup2(&actions, acknowledgement[1], acknowledgement[1]);
    list_add(pool, &arguments, "stat");
    list_add(pool, &arguments, "--delay=-1");
    list_each (option, options)
        list_add(pool, &arguments, *option);
    list_add(pool, &arguments, "--control");
    list_add(pool, &arguments, pool_printf(pool, "fd:%d,%d", control[0], acknowledgement[1]));
    spawn(perf, pool, &arguments, &actions);
    close(control[0]);
    close(acknowledgement[1]);
    perf->control = control[1];
    perf->acknowledgement = acknowledgement[0];
}

bool perf_tell(struct perf *perf, const char *command)
{
    char answer[16];

    return dprintf(perf->control, "%s\n", command) > 0 &&
           read(perf->acknowledgement, answer, sizeof(answer)) > 0;
}

text_list perf_finish(struct perf *perf, struct pool *pool)
{
    text_list lines;

    kill(perf->pid, SIGINT);
    lines = await_end(perf, pool);
    close(perf->control);
    close(perf->acknowledgement);
    return lines;
}
