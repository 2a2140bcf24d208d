/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * jobs WAY PREFIX COUNT PER_SECOND
 *
 * Runs short jobs, a few at a time, each in a new cgroup whose directory is PREFIX and the job's
 * number. A job calls getppid() 100 times and as often again as the last digit of its number, and
 * then its cgroup is removed. Before it is in the cgroup it makes some calls too, if it can.
 * With a PER_SECOND of 0 the jobs follow at once. The ways into a cgroup are those of managers:
 *
 *   self      the job writes 0 to cgroup.procs
 *   asleep    its parent moves it while it waits on a pipe
 *   running   its parent moves it while it spins on another CPU
 *   clone     clone3() with CLONE_INTO_CGROUP
 *
 * jobs neighbour CPU
 *
 * Calls getppid() on that CPU until it is stopped.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    CALLS = 100,
    CALLS_OUTSIDE = 30,
    AT_ONCE = 4
};

enum way {
    SELF,
    ASLEEP,
    RUNNING,
    CLONE,
    WAYS
};
static const char *const way_names[WAYS] = {"self", "asleep", "running", "clone"};

/* How far a running job has come. It is in memory that the job shares with its parent. */
enum step {
    STARTED,
    SPINNING,
    MOVED
};

struct job {
    pid_t pid; /* 0 if there is no job */
    char cgroup[PATH_MAX];
    atomic_int step;
};

static int cpus[2];

static void call(int times)
{
    for (int i = 0; i < times; i++)
        syscall(SYS_getppid);
}

/* An emulator that has one thread for all CPUs takes this as its cue to run another. */
static void relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void await_step(struct job *job, enum step step)
{
    while (atomic_load(&job->step) != (int)step)
        relax();
}

static void run_on(int cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof(set), &set) < 0)
        err(EXIT_FAILURE, "moving to CPU %d", cpu);
}

static void choose_two_cpus(void)
{
    cpu_set_t allowed;
    int found = 0;

    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
        err(EXIT_FAILURE, "asking for our CPUs");
    for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++) {
        if (CPU_ISSET(cpu, &allowed))
            cpus[found++] = cpu;
    }
    if (found < 2)
        errx(EXIT_FAILURE, "moving a running job takes two CPUs");
}

static int open_cgroup(const struct job *job)
{
    int directory = open(job->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (directory < 0)
        err(EXIT_FAILURE, "%s", job->cgroup);
    return directory;
}

static void move(const struct job *job, pid_t pid)
{
    int directory = open_cgroup(job);
    int procs = openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC);

    if (procs < 0 || dprintf(procs, "%d", pid) < 0)
        err(EXIT_FAILURE, "moving a job to %s", job->cgroup);
    close(procs);
    close(directory);
}

static pid_t checked(long pid)
{
    if (pid < 0)
        err(EXIT_FAILURE, "starting a job");
    return (pid_t)pid;
}

/* Each of these returns as fork() does, and in the job only once that is in its cgroup. */

static pid_t start_self(struct job *job)
{
    pid_t pid = checked(fork());

    if (!pid) {
        call(CALLS_OUTSIDE);
        move(job, 0);
    }
    return pid;
}

static pid_t start_asleep(struct job *job)
{
    int ready[2], moved[2];
    pid_t pid;
    char byte;

    if (pipe(ready) < 0 || pipe(moved) < 0)
        err(EXIT_FAILURE, "making a pipe");
    pid = checked(fork());
    if (!pid)
        call(CALLS_OUTSIDE);
    /* A read returns when both processes have closed the other end. */
    close(ready[1]);
    if (pid && read(ready[0], &byte, 1) == 0)
        move(job, pid);
    close(moved[1]);
    if (read(moved[0], &byte, 1) != 0)
        err(EXIT_FAILURE, "waiting for the move");
    close(ready[0]);
    close(moved[0]);
    return pid;
}

static pid_t start_running(struct job *job)
{
    pid_t pid;

    atomic_store(&job->step, STARTED);
    pid = checked(fork());
    if (pid) {
        await_step(job, SPINNING);
        move(job, pid);
        atomic_store(&job->step, MOVED);
    } else {
        run_on(cpus[1]);
        call(CALLS_OUTSIDE);
        atomic_store(&job->step, SPINNING);
        await_step(job, MOVED);
    }
    return pid;
}

static pid_t start_clone(struct job *job)
{
    int directory = open_cgroup(job);
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)directory};
    pid_t pid = checked(syscall(SYS_clone3, &arguments, sizeof(arguments)));

    close(directory);
    return pid;
}

static void start(struct job *job, enum way way, const char *prefix, long number)
{
    static pid_t (*const starters[WAYS])(struct job *) = {start_self, start_asleep, start_running,
                                                          start_clone};
    pid_t pid;

    snprintf(job->cgroup, sizeof(job->cgroup), "%s%ld", prefix, number);
    if (mkdir(job->cgroup, 0755) < 0)
        err(EXIT_FAILURE, "%s", job->cgroup);
    pid = starters[way](job);
    if (!pid) {
        call(CALLS + (int)(number % 10));
        _exit(EXIT_SUCCESS);
    }
    job->pid = pid;
}

static void finish(struct job *job)
{
    int status;

    if (!job->pid)
        return;
    if (waitpid(job->pid, &status, 0) < 0 || status)
        errx(EXIT_FAILURE, "the job in %s failed", job->cgroup);
    if (rmdir(job->cgroup) < 0)
        err(EXIT_FAILURE, "%s", job->cgroup);
    job->pid = 0;
}

static void await_turn(struct timespec *due, long per_second)
{
    const long second = 1000000000;

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
    due->tv_nsec += second / per_second;
    due->tv_sec += due->tv_nsec / second;
    due->tv_nsec %= second;
}

static void run_jobs(enum way way, const char *prefix, long count, long per_second)
{
    struct job *jobs = mmap(NULL, AT_ONCE * sizeof(*jobs), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct timespec due;

    if (jobs == MAP_FAILED)
        err(EXIT_FAILURE, "allocating");
    if (way == RUNNING) {
        choose_two_cpus();
        run_on(cpus[0]);
    }
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long number = 0; number < count; number++) {
        if (per_second)
            await_turn(&due, per_second);
        finish(&jobs[number % AT_ONCE]);
        start(&jobs[number % AT_ONCE], way, prefix, number);
    }
    for (int i = 0; i < AT_ONCE; i++)
        finish(&jobs[i]);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "neighbour") == 0) {
        run_on((int)strtol(argv[2], NULL, 10));
        while (true) {
            call(CALLS);
            relax();
        }
    }
    for (enum way way = 0; argc == 5 && way < WAYS; way++) {
        if (strcmp(argv[1], way_names[way]) == 0) {
            run_jobs(way, argv[2], strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10));
            return EXIT_SUCCESS;
        }
    }
    errx(EXIT_FAILURE, "usage: jobs WAY PREFIX COUNT PER_SECOND, or jobs neighbour CPU");
}
