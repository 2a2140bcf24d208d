/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/famine.h"

#include <sys/param.h>

#include "common/clock.h"
#include "monitor/kernel.h"

#define FIRST_SCOUT_NS SECOND
#define SLOWEST_SCOUT_NS (60 * SECOND)
#define ROUND_NS (200 * MILLISECOND)

struct site {
    unsigned pmu;
    int cpu;
};

struct scout_member {
    struct encoding encoding;
    int fd;
};

struct shortage {
    struct site site;
    unsigned limit; /* 0 once it is over */
    bool planned;
    uint64_t since, scout_at, patience_ns;
    LIST(struct scout_member) members; /* of the group that starved last */
    size_t scouting;                   /* how many of them are open */
};

static struct shortage *find(const struct famine *famine, const struct pmu *pmu, int cpu)
{
    return table_get(&famine->by_site, &(struct site){pmu->id, cpu}, sizeof(struct site));
}

unsigned famine_limit(const struct famine *famine, const struct pmu *pmu, int cpu)
{
    const struct shortage *shortage = find(famine, pmu, cpu);

    return shortage ? shortage->limit : 0;
}

static void look_by(struct famine *famine, uint64_t when)
{
    famine->look_at = MAX(famine->look_at, when);
}

static void recall(struct shortage *shortage)
{
    while (shortage->scouting)
        kernel_close(shortage->members.at[--shortage->scouting].fd);
}

static void put_off_scout(struct famine *famine, struct shortage *shortage, uint64_t now)
{
    shortage->scout_at =
        now + MIN(MAX((now - shortage->since) / 2, FIRST_SCOUT_NS), SLOWEST_SCOUT_NS);
    famine->scout_at = MIN(famine->scout_at, shortage->scout_at);
}

static bool lower_limit(struct famine *famine, const struct group *group, uint64_t now)
{
    struct shortage *shortage = find(famine, group->pmu, group->place.cpu);

    if (!shortage) {
        shortage = pool_new(&famine->pool, struct shortage);
        shortage->site = (struct site){group->pmu->id, group->place.cpu};
        table_put(&famine->pool, &famine->by_site, &shortage->site, sizeof(shortage->site),
                  shortage);
        list_add(&famine->pool, &famine->shortages, shortage);
    }
    if (shortage->limit && shortage->limit < group->weight)
        return false;
    if (!shortage->limit) {
        shortage->since = now;
        famine->limited++;
    }
    recall(shortage);
    shortage->members.count = 0;
    for (size_t i = 0; i < group->size; i++)
        list_add(&famine->pool, &shortage->members,
                 {group->slots[i].counter->key.member.encoding, -1});
    shortage->limit = group->weight - 1;
    shortage->patience_ns = group->patience_ns;
    put_off_scout(famine, shortage, now);
    return true;
}

static void end_shortage(struct famine *famine, struct shortage *shortage)
{
    famine->limited -= shortage->limit != 0;
    shortage->limit = 0;
    recall(shortage);
}

static bool scout_ran(const struct shortage *shortage)
{
    uint64_t words[READ_COUNTS + GROUP_MAX];

    return shortage->scouting &&
           kernel_read(shortage->members.at[0].fd, words, COUNT_OF(words)) > READ_RUNNING &&
           words[READ_RUNNING];
}

/* A scout shows room for one more counter; if the whole is still too much, it is split again. */
static bool hear_scouts(struct famine *famine)
{
    size_t limited = famine->limited;

    list_each (shortage, &famine->shortages) {
        if (scout_ran(*shortage))
            end_shortage(famine, *shortage);
        recall(*shortage);
    }
    return famine->limited < limited;
}

bool famine_tend(struct famine *famine, struct monitor *monitor)
{
    uint64_t now = famine->look_at || monitor->suspicious ? clock_now() : 0;
    bool due = famine->look_at && now >= famine->look_at, waiting = famine->look_at && !due;
    bool changed = due && hear_scouts(famine);

    if (!due && !monitor->suspicious)
        return false;
    if (due)
        famine->look_at = 0;
    list_each (each, &monitor->groups) {
        struct group *group = *each;

        if (group->watched && due) {
            uint64_t stalled = group->stalled_ns;

            group_look(group, now);
            monitor_note(monitor, group);
            /* It stays watched only while its stall grows towards a verdict. */
            group->watched &= group->stalled_ns > stalled && !group_is_starved(group);
        }
        if (group->watched && !waiting)
            look_by(famine, now + group->patience_ns + MILLISECOND);
        if (group->splittable && group->users == group->size && group_is_starved(group))
            changed |= lower_limit(famine, group, now);
    }
    monitor->suspicious = false;
    return changed;
}

static void send_scout(struct shortage *shortage)
{
    for (size_t i = 0; i < shortage->members.count; i++) {
        int fd =
            kernel_open(&(struct opening){.encoding = &shortage->members.at[i].encoding,
                                          .cpu = shortage->site.cpu,
                                          .leader = i ? shortage->members.at[0].fd : NO_LEADER});

        if (fd < 0) {
            recall(shortage);
            return;
        }
        shortage->members.at[shortage->scouting++].fd = fd;
    }
    kernel_switch(shortage->members.at[0].fd, true);
}

void famine_scout(struct famine *famine, const struct monitor *monitor)
{
    uint64_t now = famine->limited ? clock_now() : 0;
    size_t descriptors = monitor->descriptors;

    if (!famine->limited || now < famine->scout_at || famine->look_at || monitor->paused)
        return;
    famine->scout_at = NEVER;
    list_each (each, &famine->shortages) {
        struct shortage *shortage = *each;
        /* The first scout fits in the descriptors that are kept back for trials. */
        bool affordable = descriptors == monitor->descriptors ||
                          descriptors + shortage->members.count <= monitor->max_descriptors;

        if (!shortage->limit)
            continue;
        if (shortage->scout_at <= now && affordable && clock_now() < now + ROUND_NS) {
            send_scout(shortage);
            descriptors += shortage->scouting;
            put_off_scout(famine, shortage, now);
            look_by(famine, clock_now() + shortage->patience_ns);
        }
        famine->scout_at = MIN(famine->scout_at, shortage->scout_at);
    }
}

void famine_follow(struct famine *famine, const struct plan *plan)
{
    if (!famine->limited)
        return;
    list_each (planned, &plan->groups) {
        struct shortage *shortage =
            find(famine, planned->lineup->members.at[0]->pmu, planned->place.cpu);

        if (shortage)
            shortage->planned = true;
    }
    list_each (shortage, &famine->shortages) {
        if (!(*shortage)->planned)
            end_shortage(famine, *shortage);
        (*shortage)->planned = false;
    }
}

void famine_recall_scouts(struct famine *famine)
{
    list_each (shortage, &famine->shortages)
        recall(*shortage);
}

void famine_free(struct famine *famine)
{
    famine_recall_scouts(famine);
    pool_free(&famine->pool);
}
