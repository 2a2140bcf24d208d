/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmdaperfevent(1): options and start-up. */
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "common/clock.h"
#include "metrics/debug.h"
#include "metrics/paths.h"
#include "metrics/reply_timer.h"
#include "tools/pmdaperfevent/container_names.h"
#include "tools/pmdaperfevent/cpu_list_watch.h"
#include "tools/pmdaperfevent/hotplug.h"
#include "tools/pmdaperfevent/loop.h"
#include "tools/pmdaperfevent/privilege.h"

/* A first request may be waiting, and pmcd allows 5 s for its answer. */
#define START_NS (2 * SECOND)

enum {
    REPLY_PIPE_SIZE = 1 << 20 /* the most that the kernel allows by default */
};

/* Returns the user to run as. */
static const char *read_options(int argc, char **argv, struct daemon *daemon,
                                struct collector_options *chosen)
{
    pmLongOptions long_options[] = {
        PMDA_OPTIONS_HEADER("Options"),
        {"config", 1, 'c', "FILE", "read this config file"},
        {"compat", 0, 'C', NULL, "use the metric names of PCP before 3.10.8"},
        PMOPT_DEBUG,
        PMDAOPT_DOMAIN,
        PMDAOPT_LOGFILE,
        PMDAOPT_USERNAME,
        PMOPT_HELP,
        PMDA_OPTIONS_TEXT("\nAt most one of these may be given:"),
        PMDAOPT_INET,
        PMDAOPT_PIPE,
        PMDAOPT_UNIX,
        PMDAOPT_IPV6,
        PMDA_OPTIONS_END,
    };
    pmdaOptions options = {.short_options = "c:CD:d:i:l:pu:U:6:?", .long_options = long_options};
    char *user;

    for (int option; (option = pmdaGetOptions(argc, argv, &options, &daemon->dispatch)) != EOF;) {
        if (option == 'c')
            chosen->config_path = options.optarg;
        chosen->old_names |= option == 'C';
    }
    if (options.errors || options.optind < argc) {
        pmdaUsageMessage(&options);
        exit(EXIT_FAILURE);
    }
    pmGetUsername(&user);
    return options.username ?: user;
}

static int catch_signals(void)
{
    sigset_t caught;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&caught);
    sigaddset(&caught, SIGHUP);
    sigaddset(&caught, SIGTERM);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    return signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
}

int main(int argc, char **argv)
{
    struct daemon daemon = {.signal_fd = catch_signals()};
    struct agent *agent = &daemon.agent;
    struct collector_options options = {.watch_cgroups = cgroup_watch_add,
                                        .watch_state = &daemon.cgroups,
                                        .container_names = container_name};
    struct reply_timer timer;
    const char *user;
    uint64_t deadline;

    pmSetProgname(argv[0]);
    /* The name, less "pmda", becomes the agent label, whatever the program is called. */
    pmdaDaemon(&daemon.dispatch, PMDA_INTERFACE_7, "pmdaperfevent", PERFEVENT_DOMAIN, NULL, NULL);
    /* pmdaDaemon() has logged why. */
    if (daemon.dispatch.status != 0)
        return EXIT_FAILURE;
    /* pmdaDaemon() would copy the log's name, and -l would leak the copy. */
    daemon.dispatch.version.any.ext->e_logfile = "perfevent.log";
    options.config_path = path_of_config(&agent->pool);
    options.totals_path = path_of_totals(&agent->pool);
    options.bundle_directories = paths_of_bundles(&agent->pool);
    user = read_options(argc, argv, &daemon, &options);
    debug_enable_tracing();
    pmdaOpenLog(&daemon.dispatch);
    agent_attach(agent, &daemon.dispatch);
    /* This comes before any slow work, since pmcd allows only 3 s for it. */
    pmdaConnect(&daemon.dispatch);
    /* Otherwise a large reply makes the agent wait for pmcd after every 64 KiB. */
    fcntl(daemon.dispatch.version.any.ext->e_outfd, F_SETPIPE_SZ, REPLY_PIPE_SIZE);
    deadline = clock_now() + START_NS;
    reply_timer_start_between(&timer, &daemon.dispatch);

    agent->daemon_problems.pool = &agent->pool;
    daemon.hotplug_fd = hotplug_open(&agent->daemon_problems);
    lock_watch_open(&daemon.lock, path_of_lock(&agent->pool), &agent->daemon_problems);
    cgroup_watch_open(&daemon.cgroups, &agent->daemon_problems);
    agent->collector = collector_new(&options);
    daemon.cpu_list_fd = cpu_list_watch_open(&collector_machine(agent->collector)->topology);
    collector_read_as_root(agent->collector);
    /* Capabilities and system call filters belong to a thread, so no other may run meanwhile. */
    reply_timer_suspend(&timer);
    privilege_drop(user, collector_may_use_bpf(agent->collector));
    reply_timer_resume(&timer);

    agent->state.path = path_of_state(&agent->pool);
    state_load(&agent->state, &agent->ids);
    collector_start(agent->collector, daemon.lock.paused ? COLLECTOR_PAUSED : COLLECTOR_COUNTING,
                    deadline);
    agent_sync(agent);
    reply_timer_stop(&timer);
    daemon_loop(&daemon);
    collector_save(agent->collector);
    cgroup_watch_free(&daemon.cgroups);
    agent_free(agent);
    return EXIT_SUCCESS;
}
