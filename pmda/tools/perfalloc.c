/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perfalloc(1): takes the hardware counters from the agent, for a command or until killed. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/perflock.h"
#include "metrics/paths.h"

#define TIMEOUT_NS (30 * SECOND)
#define POLL_NS (2 * MILLISECOND)
/* The stock agent gives no answer, and looks at the lock ten times a second. */
#define STOCK_DELAY_NS (200 * MILLISECOND)

/* As a shell reports them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

static const char usage[] =
    "Usage: perfalloc [-D | -d] [-f FILE] [COMMAND [ARGUMENT]...]\n"
    "Pause the perfevent agent, for as long as COMMAND runs or until killed.\n\n"
    "  -D       stay in the foreground (the default)\n"
    "  -d       go to the background once the counters are free\n"
    "  -f FILE  use this lock file (default $PCP_PMDAS_DIR/perfevent/perflock)\n"
    "  -h       show this help\n"
    "  -v       show the version\n";

static void reserve_counters(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    uint64_t began = clock_now();

    if (fd < 0)
        err(EXIT_FAILURE, "cannot open %s, which the perfevent agent makes when it starts", path);
    if ((errno = -perflock_set(fd, PERFLOCK_WANTED, true)))
        err(EXIT_FAILURE, "cannot lock %s", path);
    if (!perflock_is_set(fd, PERFLOCK_ACKNOWLEDGES))
        clock_sleep_until(began + STOCK_DELAY_NS);
    while (perflock_is_set(fd, PERFLOCK_COUNTING)) {
        if (clock_now() > began + TIMEOUT_NS)
            errx(EXIT_FAILURE, "the agent has not freed the counters after %d s; see perfevent.log",
                 (int)(TIMEOUT_NS / SECOND));
        clock_sleep_until(clock_now() + POLL_NS);
    }
}

static int run(char **command, const sigset_t *handled, const sigset_t *original)
{
    posix_spawnattr_t attributes;
    siginfo_t received;
    pid_t child;
    int status;

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, original);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    if ((errno = posix_spawnp(&child, command[0], NULL, &attributes, command, environ)))
        err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s", command[0]);
    while (waitpid(child, &status, WNOHANG) != child)
        /* What the terminal sends has reached the command as well. */
        if (sigwaitinfo(handled, &received) > 0 && received.si_signo != SIGCHLD &&
            received.si_code != SI_KERNEL)
            kill(child, received.si_signo);
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

static int hold(char **command)
{
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t handled, original;

    if (!*command)
        for (;;)
            pause();
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&handled, signals[i]);
    /* If it were inherited as ignored, the command's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &handled, &original);
    return run(command, &handled, &original);
}

int main(int argc, char **argv)
{
    static const struct option long_options[] = {
        {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'v'}, {0}};
    struct pool pool = {0};
    const char *path = NULL;
    bool background = false;

    /* The '+' ends our options at the command, whose own are not ours. */
    for (int option; (option = getopt_long(argc, argv, "+Ddf:hv", long_options, NULL)) != -1;) {
        if (option == 'D' || option == 'd') {
            background = option == 'd';
        } else if (option == 'f') {
            path = optarg;
        } else {
            fputs(option == 'v' ? "perfalloc " PERFEVENT_VERSION "\n" : usage,
                  option == '?' ? stderr : stdout);
            return option == '?' ? EXIT_FAILURE : EXIT_SUCCESS;
        }
    }
    reserve_counters(path ?: path_of_lock(&pool));
    pool_free(&pool);
    if (background && daemon(1, 0) < 0)
        err(EXIT_FAILURE, "cannot go to the background");
    return hold(argv + optind);
}
