/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/epilog.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PATIENCE_S = 5
};

static void succeed(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_SUCCESS);
}

void epilog_guard(void)
{
    sigset_t ended, before;
    pid_t child;
    int outcome;

    /* Even a message can fail or block, as on a closed or full pipe. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGALRM, succeed);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_SETMASK, &ended, &before);
    if ((child = fork()) == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        return;
    }
    alarm(PATIENCE_S + 1);
    if (child < 0)
        err(EXIT_SUCCESS, "cannot fork");
    do
        outcome = sigtimedwait(&ended, NULL, &(struct timespec){.tv_sec = PATIENCE_S});
    while (outcome < 0 && errno == EINTR);
    /* It is not waited for, as it may be stuck on a file server. */
    if (outcome < 0) {
        kill(child, SIGKILL);
        warnx("gave up after %d s; see that pmcd answers", PATIENCE_S);
    }
    _exit(EXIT_SUCCESS);
}
