/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perfalloc(1): takes the hardware counters from the agent, for a command or until released. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/holders.h"
#include "common/perflock.h"
#include "common/text.h"
#include "metrics/paths.h"
#include "tools/perfalloc/release.h"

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
    "Usage: perfalloc [-D | -d] [-n NAME] [-f FILE] [COMMAND [ARGUMENT]...]\n"
    "       perfalloc [-f FILE] -l | -r NAME | -r PID\n"
    "Pause the perfevent agent, for as long as COMMAND runs or until released or killed.\n\n"
    "  -D       stay in the foreground (the default)\n"
    "  -d       go to the background once the counters are free, and print the pid\n"
    "  -n NAME  let this holder be released by that name\n"
    "  -l       list the holders\n"
    "  -r NAME  release the holders of that name, or the one with that pid\n"
    "  -f FILE  use this lock file (default $PCP_PMDAS_DIR/perfevent/perflock)\n"
    "  -h       show this help\n"
    "  -v       show the version\n";

struct options {
    const char *path, *name, *to_release;
    bool background, lists;
    char **command;
};

struct holding {
    const char *name;
    int lock_fd, socket_fd; /* -1 once it has been released */
};

static int open_lock(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0 && errno == EACCES)
        errx(EXIT_FAILURE,
             "only those who may read %s may pause the counters; ask root to add you to its group",
             path);
    if (fd < 0)
        err(EXIT_FAILURE, "cannot open %s, which the perfevent agent makes when it starts", path);
    return fd;
}

/* The holder registers first, so that the agent never sees a pause without one. */
static void reserve_counters(struct holding *holding, const char *path)
{
    int fd = open_lock(path), address;
    uint64_t began = clock_now();

    holding->lock_fd = fd;
    holding->socket_fd = release_listen(&address);
    errno = -(holder_register(fd, address) ?: perflock_set(fd, PERFLOCK_WANTED, true));
    if (errno)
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

/* Returns true once the other descriptor, which may be -1, is readable. */
static bool wait_or_release(struct holding *holding, int other_fd)
{
    struct pollfd waiters[] = {{holding->socket_fd, POLLIN, 0}, {other_fd, POLLIN, 0}};

    if (poll(waiters, COUNT_OF(waiters), -1) > 0 && waiters[0].revents &&
        release_is_asked(holding->socket_fd, holding->name)) {
        close(holding->lock_fd);
        close(holding->socket_fd);
        holding->lock_fd = holding->socket_fd = -1;
    }
    return waiters[1].revents != 0;
}

static void forward_signal(int signal_fd, pid_t child)
{
    struct signalfd_siginfo received;

    if (read(signal_fd, &received, sizeof(received)) <= 0 || received.ssi_signo == SIGCHLD)
        return;
    /* What the terminal sends has reached the command as well. */
    if (received.ssi_code != SI_KERNEL)
        kill(child, (int)received.ssi_signo);
}

/* A command goes on after a release, and then shares the counters with the agent. */
static int run(struct holding *holding, char **command)
{
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    posix_spawnattr_t attributes;
    sigset_t handled, original;
    int status, signal_fd;
    pid_t child;

    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&handled, signals[i]);
    sigprocmask(SIG_BLOCK, &handled, &original);
    if ((signal_fd = signalfd(-1, &handled, SFD_CLOEXEC)) < 0)
        err(EXIT_FAILURE, "cannot wait for signals");
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    if ((errno = posix_spawnp(&child, command[0], NULL, &attributes, command, environ)))
        err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s", command[0]);
    while (waitpid(child, &status, WNOHANG) != child)
        if (wait_or_release(holding, signal_fd))
            forward_signal(signal_fd, child);
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Returns only in the child, with a pipe on which the parent waits until the counters are free. */
static int fork_holder(void)
{
    int ready[2];
    pid_t child;
    char byte;

    if (pipe2(ready, O_CLOEXEC) < 0 || (child = fork()) < 0)
        err(EXIT_FAILURE, "cannot go to the background");
    if (!child) {
        close(ready[0]);
        return ready[1];
    }
    close(ready[1]);
    /* The child has said what went wrong. */
    if (read(ready[0], &byte, 1) != 1)
        exit(EXIT_FAILURE);
    printf("%d\n", (int)child);
    exit(EXIT_SUCCESS);
}

/* The caller may be waiting for the holder's output to end. */
static void detach(int ready_fd)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (nothing < 0 || setsid() < 0)
        err(EXIT_FAILURE, "cannot go to the background");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    if (write(ready_fd, "", 1) != 1)
        exit(EXIT_FAILURE);
    close(ready_fd);
}

static int hold(const struct options *options)
{
    struct holding holding = {.name = options->name};
    int ready_fd = options->background ? fork_holder() : -1;

    reserve_counters(&holding, options->path);
    if (options->background)
        detach(ready_fd);
    if (*options->command)
        return run(&holding, options->command);
    while (holding.lock_fd >= 0)
        wait_or_release(&holding, -1);
    return EXIT_SUCCESS;
}

static int list_holders(struct pool *pool, const char *path)
{
    holder_list holders = holders_find(pool, open_lock(path));

    list_each (holder, &holders)
        printf("%s\n", describe_holder(pool, holder));
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write");
    return EXIT_SUCCESS;
}

/* A job's number must not be taken for a pid. */
static void check_options(const struct options *options)
{
    const char *name = options->name ?: options->to_release;
    uint64_t number;

    if (name && (!*name || strlen(name) > NAME_LENGTH_MAX))
        errx(EXIT_FAILURE, "a name has 1 to %d bytes", NAME_LENGTH_MAX);
    if (options->name && text_to_number(options->name, &number))
        errx(EXIT_FAILURE, "a name that is a number would be taken for a pid; write -n job%s",
             options->name);
    if ((options->lists || options->to_release) &&
        (options->name || options->background || *options->command ||
         (options->lists && options->to_release)))
        errx(EXIT_FAILURE, "-l and -r take no command, and no other option but -f");
}

static struct options read_options(int argc, char **argv)
{
    static const struct option long_options[] = {
        {"name", required_argument, NULL, 'n'}, {"release", required_argument, NULL, 'r'},
        {"list", no_argument, NULL, 'l'},       {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},    {0}};
    struct options options = {0};

    /* The '+' ends our options at the command, whose own are not ours. */
    for (int option;
         (option = getopt_long(argc, argv, "+Ddf:hln:r:v", long_options, NULL)) != -1;) {
        switch (option) {
        case 'D':
        case 'd':
            options.background = option == 'd';
            break;
        case 'f':
            options.path = optarg;
            break;
        case 'n':
            options.name = optarg;
            break;
        case 'r':
            options.to_release = optarg;
            break;
        case 'l':
            options.lists = true;
            break;
        case 'v':
            puts("perfalloc " PERFEVENT_VERSION);
            exit(EXIT_SUCCESS);
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            fputs(usage, stderr);
            exit(EXIT_FAILURE);
        }
    }
    options.command = argv + optind;
    check_options(&options);
    return options;
}

int main(int argc, char **argv)
{
    struct options options = read_options(argc, argv);
    static struct pool pool;

    /* If SIGCHLD were inherited as ignored, the command's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    options.path = options.path ?: path_of_lock(&pool);
    if (options.lists)
        return list_holders(&pool, options.path);
    if (options.to_release)
        return release_holders(open_lock(options.path), options.to_release);
    return hold(&options);
}
