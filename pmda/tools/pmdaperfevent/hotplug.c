/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/hotplug.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/text.h"

#define WORD(a, b, c, d) ((a) << 24 | (b) << 16 | (c) << 8 | (d))

enum {
    KERNEL_UEVENTS = 1,
    MESSAGES_MAX = 4096
};

static void give_up(int *fd, struct problems *problems)
{
    problem_add(problems, SEVERITY_WARNING, (struct origin){"uevents", 0},
                "cannot listen for CPU hotplug (%s), so a CPU that comes online is counted only "
                "from the next fetch; allow the agent netlink sockets (for SELinux, see "
                "perfevent-deploy(7)), and restart",
                strerror(errno));
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

int hotplug_open(struct problems *problems)
{
    /*
     * A message begins "ACTION@PATH". Only "online", "offline" and "add@/module/kvm_" may wake the
     * agent.
     */
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'n', 'l', 'i'), 5, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'f', 'f', 'l'), 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('a', 'd', 'd', '@'), 0, 2),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof("add@/module/") - 1),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('k', 'v', 'm', '_'), 1, 0),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
    };
    struct sock_fprog filter = {COUNT_OF(code), code};
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0 &&
        bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    give_up(&fd, problems);
    return fd;
}

void hotplug_read(int *fd, struct collector *collector, struct problems *problems)
{
    for (int messages = 0; messages < MESSAGES_MAX && *fd >= 0; messages++) {
        char message[128] = "";
        ssize_t size = recv(*fd, message, sizeof(message) - 1, 0);
        const char *path = strchr(message, '@');
        const char *number = path ? text_after(path, "@/devices/system/cpu/cpu") : NULL;
        uint64_t cpu;

        if (number && text_to_number(number, &cpu) && cpu < CPUS_MAX)
            collector_cpu_changed(collector, (int)cpu);
        else if (size < 0 && errno == ENOBUFS)
            collector_cpu_changed(collector, NO_CPU);
        else if (size < 0 && errno != EAGAIN)
            give_up(fd, problems);
        else if (size < 0)
            break;
    }
    collector_kvm_changed(collector);
}

void hotplug_poll(struct collector *collector)
{
    const struct topology *topology = &collector_machine(collector)->topology;
    struct pool scratch = {0};
    struct idset online;

    if (topology_read_online(topology, &scratch, &online)) {
        idset_each (cpu, &online)
            if (!idset_has(&topology->online, cpu))
                collector_cpu_changed(collector, (int)cpu);
        idset_each (cpu, &topology->online)
            if (!idset_has(&online, cpu))
                collector_cpu_changed(collector, (int)cpu);
    }
    pool_free(&scratch);
    collector_kvm_changed(collector);
}
