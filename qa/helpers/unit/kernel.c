/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "unit/simulated.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/pool.h"

enum {
    MEMBERS_MAX = 2045,
    COUNTERS_MAX = 64,
    RATES_STEP = 8, /* a core PMU's group is allocated once, so its rates lie beside its leader */
    FIRST_FIXED = 32,
    SLOTS = 0x400
};

struct turns {
    unsigned running, ticks;
};

struct open_event {
    struct encoding encoding;
    int cpu;
    uint64_t cgroup; /* 0 for system-wide */
    struct open_event *leader, *next_member, *previous_member, *last_member;
    struct open_event *next_leader; /* among the leaders that use counters on this CPU */
    size_t size;
    uint64_t *rates; /* of a leader's members, so that the benchmark's reads need not visit them */
    uint64_t offset; /* makes the count go on from where it was when its rate changed */
    bool enabled, broken, has_offsets;
    uint64_t enabled_ns, running_ns, updated_at;
    struct turns turns; /* no ticks while they are not known */
};

struct simulated simulated;

static struct {
    struct open_event **events; /* by descriptor */
    size_t room, lowest_free;
    struct open_event *leaders[SIMULATED_CPUS];
    unsigned pinned[SIMULATED_CPUS];
    bool offline[SIMULATED_CPUS];
    bool idle[SIMULATED_CPUS];
} state;

void simulated_reset(void)
{
    simulated_reset_bpf();
    free(state.events);
    memset(&state, 0, sizeof(state));
    simulated =
        (struct simulated){.counters = 4,
                           .free_types = 1 << PERF_TYPE_SOFTWARE | 1 << PERF_TYPE_TRACEPOINT,
                           .descriptor_limit = 1 << 24,
                           .speed = 1};
}

uint64_t simulated_rate(const struct encoding *encoding, int cpu)
{
    if (simulated.stands_still && simulated.stands_still(encoding, cpu))
        return 0;
    return simulated.speed * (1000 * (uint64_t)(cpu + 1) + encoding->config[0] % 997);
}

static uint32_t pmu_of(const struct encoding *encoding)
{
    if (encoding->type != PERF_TYPE_HARDWARE && encoding->type != PERF_TYPE_HW_CACHE)
        return encoding->type;
    return (uint32_t)(encoding->config[0] >> 32) ?: PERF_TYPE_RAW;
}

static bool is_free(const struct encoding *encoding)
{
    return pmu_of(encoding) < 64 && simulated.free_types >> pmu_of(encoding) & 1;
}

static bool is_pseudo(const struct encoding *encoding)
{
    return simulated.topdown && encoding->type == PERF_TYPE_RAW &&
           (encoding->config[0] & 0x80ff) == 0x8000;
}

static uint64_t mask_of(const struct encoding *encoding)
{
    uint64_t general = (UINT64_C(1) << simulated.counters) - 1,
             code = (uint32_t)encoding->config[0];

    if (simulated.mask)
        return simulated.mask(encoding);
    if (!simulated.topdown || pmu_of(encoding) != PERF_TYPE_RAW)
        return general;
    if (encoding->type == PERF_TYPE_HARDWARE && code <= PERF_COUNT_HW_INSTRUCTIONS)
        return general | UINT64_C(1) << (FIRST_FIXED + code);
    if (encoding->type == PERF_TYPE_HARDWARE && code == PERF_COUNT_HW_REF_CPU_CYCLES)
        return UINT64_C(1) << (FIRST_FIXED + 2);
    return encoding->type == PERF_TYPE_RAW && code == SLOTS ? UINT64_C(1) << (FIRST_FIXED + 3)
                                                            : general;
}

static bool assign_counter(const uint64_t *masks, size_t event, size_t *users, uint64_t *tried)
{
    for (unsigned counter = 0; counter < COUNTERS_MAX; counter++) {
        if (!((masks[event] & ~*tried) >> counter & 1))
            continue;
        *tried |= UINT64_C(1) << counter;
        if (!users[counter] || assign_counter(masks, users[counter] - 1, users, tried)) {
            users[counter] = event + 1;
            return true;
        }
    }
    return false;
}

bool masks_fit(const uint64_t *masks, size_t count)
{
    size_t users[COUNTERS_MAX] = {0};

    for (size_t event = 0; event < count; event++)
        if (!assign_counter(masks, event, users, &(uint64_t){0}))
            return false;
    return true;
}

struct demand {
    uint64_t masks[COUNTERS_MAX + 1];
    size_t count;
};

static void add_demand(struct demand *demand, const struct open_event *member, unsigned pinned)
{
    for (; member && demand->count <= COUNTERS_MAX; member = member->next_member)
        if (!is_free(&member->encoding) && !is_pseudo(&member->encoding))
            demand->masks[demand->count++] = mask_of(&member->encoding) >> pinned << pinned;
}

/* A cgroup's events are enabled, and their times advance, only while it runs on their CPU. */
static bool is_active(const struct open_event *group)
{
    return group->enabled && !(group->cgroup && state.idle[group->cpu]);
}

static bool is_pinned(const struct open_event *group)
{
    return group->encoding.flags & ENCODING_PINNED;
}

static bool competes_with(const struct open_event *other, const struct open_event *group)
{
    return is_active(other) && pmu_of(&other->encoding) == pmu_of(&group->encoding);
}

/* A group runs at each tick at which it and all ahead of it fit. The list is newest first. */
static struct turns turns_of(const struct open_event *group)
{
    const struct open_event *newest = state.leaders[group->cpu], *ahead = group;
    unsigned pinned = state.pinned[group->cpu];
    struct turns turns = {0};
    struct demand demand;

    if (is_free(&group->encoding) || is_pinned(group))
        return (struct turns){1, 1};
    demand.count = 0;
    if (simulated.watchdog && pmu_of(&group->encoding) == PERF_TYPE_RAW)
        add_demand(&demand, &(struct open_event){.encoding.type = PERF_TYPE_HARDWARE}, pinned);
    for (const struct open_event *other = newest; other; other = other->next_leader) {
        if (competes_with(other, group) && is_pinned(other))
            add_demand(&demand, other, pinned);
        else if (competes_with(other, group))
            turns.ticks++;
    }
    for (; turns.running < turns.ticks; ahead = ahead->next_leader ?: newest) {
        if (!competes_with(ahead, group) || is_pinned(ahead))
            continue;
        add_demand(&demand, ahead, pinned);
        if (!masks_fit(demand.masks, demand.count))
            break;
        turns.running++;
    }
    return turns;
}

static void update_times(struct open_event *group)
{
    uint64_t now = clock_now(), elapsed = is_active(group) ? now - group->updated_at : 0;

    if (group->encoding.flags & EXCLUDE_GUEST)
        elapsed -= elapsed * simulated.guest_percent / 100;
    if (elapsed && !group->turns.ticks)
        group->turns = turns_of(group);
    group->enabled_ns += elapsed;
    if (group->turns.ticks)
        group->running_ns += elapsed * group->turns.running / group->turns.ticks;
    group->updated_at = now;
}

/* Before anything changes who competes on the CPU. */
static void update_cpu_times(int cpu)
{
    for (struct open_event *group = state.leaders[cpu]; group; group = group->next_leader) {
        update_times(group);
        group->turns = (struct turns){0};
    }
}

static void set_enabled(struct open_event *group, bool enabled)
{
    update_cpu_times(group->cpu);
    update_times(group);
    simulated.enabled_now += (size_t)(enabled - group->enabled);
    group->enabled = enabled;
}

void simulated_pin(int cpu, unsigned counters)
{
    update_cpu_times(cpu);
    state.pinned[cpu] = counters;
}

void simulated_set_idle(int cpu, bool idle)
{
    update_cpu_times(cpu);
    for (size_t fd = 0; fd < state.room; fd++)
        if (state.events[fd] && state.events[fd]->cpu == cpu &&
            state.events[fd]->leader == state.events[fd])
            update_times(state.events[fd]);
    state.idle[cpu] = idle;
}

void simulated_set_online(int cpu, bool online)
{
    state.offline[cpu] = !online;
    for (size_t fd = 0; fd < state.room && !online; fd++) {
        if (state.events[fd] && state.events[fd]->cpu == cpu &&
            state.events[fd]->leader == state.events[fd]) {
            set_enabled(state.events[fd], false);
            state.events[fd]->broken = true;
        }
    }
}

static void count_call(int cpu, uint64_t nanoseconds)
{
    simulated.calls_on[cpu]++;
    if (nanoseconds)
        clock_sleep_until(clock_now() + nanoseconds);
}

static int why_not(const struct open_request *request, const struct open_event *leader)
{
    const struct encoding *encoding = request->encoding;
    int refusal = simulated.refuse ? simulated.refuse(request, leader ? leader->size : 0) : 0;
    struct demand demand = {0};

    if (refusal || state.offline[request->cpu] || simulated.open_now >= simulated.descriptor_limit)
        return refusal ?: state.offline[request->cpu] ? ENODEV : EMFILE;
    if (simulated.is_gone && simulated.is_gone(encoding))
        return EIO;
    if (is_pseudo(encoding) && (!leader || leader->encoding.config[0] != SLOTS))
        return EINVAL;
    if (leader && leader->size == MEMBERS_MAX)
        return E2BIG;
    if (leader && (leader->cpu != request->cpu ||
                   (!is_free(encoding) && pmu_of(encoding) != pmu_of(&leader->encoding))))
        return EINVAL;
    if (leader && request->target->id && request->target->id != leader->cgroup)
        return EINVAL;
    if (is_free(encoding))
        return 0;
    add_demand(&demand, leader, 0);
    add_demand(&demand, &(struct open_event){.encoding = *encoding}, 0);
    return masks_fit(demand.masks, demand.count) ? 0 : EINVAL;
}

static int give_descriptor(struct open_event *event)
{
    while (state.lowest_free < state.room && state.events[state.lowest_free])
        state.lowest_free++;
    if (state.lowest_free == state.room) {
        state.room = 2 * state.room + 64;
        state.events =
            memory_checked(reallocarray(state.events, state.room, sizeof(*state.events)));
        memset(state.events + state.lowest_free, 0,
               (state.room - state.lowest_free) * sizeof(*state.events));
    }
    state.events[state.lowest_free] = event;
    simulated.open_now++;
    return (int)state.lowest_free;
}

int kernel_open(const struct open_request *request)
{
    struct open_event *leader = request->leader == NO_LEADER ? NULL : state.events[request->leader],
                      *event;
    int error = why_not(request, leader);

    simulated.opens++;
    count_call(request->cpu, simulated.open_ns);
    if (error)
        return -error;
    event = memory_checked(calloc(1, sizeof(*event)));
    *event = (struct open_event){.encoding = *request->encoding,
                                 .cpu = request->cpu,
                                 .cgroup = request->target->id,
                                 .leader = leader ?: event};
    if (leader) {
        event->previous_member = leader->last_member;
        leader->last_member->next_member = event;
    } else if (!is_free(&event->encoding)) {
        event->next_leader = state.leaders[event->cpu];
        state.leaders[event->cpu] = event;
    }
    leader = event->leader;
    leader->last_member = event;
    if (leader->size % RATES_STEP == 0)
        leader->rates = memory_checked(
            reallocarray(leader->rates, leader->size + RATES_STEP, sizeof(*leader->rates)));
    leader->rates[leader->size++] = simulated_rate(&event->encoding, event->cpu);
    return give_descriptor(event);
}

int kernel_enable(int fd, bool on)
{
    struct open_event *group = state.events[fd];

    /* A sibling is disabled only to be closed. */
    if (group->leader != group)
        return 0;
    simulated.switches++;
    count_call(group->cpu, 0);
    set_enabled(group, on && !group->broken);
    return 0;
}

static uint64_t count_at(uint64_t rate, uint64_t running)
{
    if (simulated.reads_backwards)
        return -(UINT64_C(1) << 40);
    return running / MILLISECOND * rate + running % MILLISECOND * rate / MILLISECOND;
}

void simulated_change_rates(void)
{
    for (size_t fd = 0; fd < state.room; fd++) {
        struct open_event *leader = state.events[fd], *member = leader;

        if (!leader || leader->leader != leader)
            continue;
        update_times(leader);
        leader->has_offsets = true;
        for (uint64_t *rate = leader->rates; member; member = member->next_member, rate++) {
            member->offset += count_at(*rate, leader->running_ns);
            *rate = simulated_rate(&member->encoding, member->cpu);
            member->offset -= count_at(*rate, leader->running_ns);
        }
    }
}

bool simulated_is_online(int cpu)
{
    return !state.offline[cpu];
}

size_t simulated_count_open(bool (*matches)(const struct encoding *encoding))
{
    size_t count = 0;

    for (size_t fd = 0; fd < state.room; fd++)
        count += state.events[fd] && matches(&state.events[fd]->encoding);
    return count;
}

struct event_reading simulated_reading(int fd)
{
    const struct open_event *event = state.events[fd];
    struct open_event *leader = event->leader;

    update_times(leader);
    return (struct event_reading){
        event->offset + count_at(simulated_rate(&event->encoding, event->cpu), leader->running_ns),
        leader->enabled_ns, leader->running_ns};
}

long kernel_read(int fd, uint64_t *words, size_t most)
{
    struct open_event *event = state.events[fd];
    size_t members = event->broken ? 1 : event->size;

    simulated.reads++;
    count_call(event->cpu, simulated.read_ns);
    if (event->leader != event) {
        words[0] = event->offset + count_at(simulated_rate(&event->encoding, event->cpu),
                                            event->leader->running_ns);
        return 1;
    }
    if (simulated.read_error || most < READ_COUNTS + members)
        return -(simulated.read_error ?: ENOSPC);
    for (const struct open_event *member = event; simulated.is_gone && member;
         member = member->next_member)
        if (simulated.is_gone(&member->encoding))
            return -ENODATA;
    update_times(event);
    words[READ_MEMBERS] = members;
    words[READ_ENABLED] = event->enabled_ns + simulated.in_guest_ns;
    words[READ_RUNNING] = event->running_ns;
    for (size_t i = 0; i < members; i++)
        words[READ_COUNTS + i] = count_at(event->rates[i], event->running_ns);
    if (!simulated.distort && !event->has_offsets)
        return (long)(READ_COUNTS + members);
    for (size_t i = 0; i < members; i++, event = event->next_member) {
        words[READ_COUNTS + i] += event->offset;
        if (simulated.distort)
            words[READ_COUNTS + i] = simulated.distort(&event->encoding, words[READ_COUNTS + i]);
    }
    return (long)(READ_COUNTS + members);
}

/* Only the last member of a group may be closed, which is the order that the agent must keep. */
void kernel_close(int fd)
{
    struct open_event *event = state.events[fd], *leader = event->leader,
                      **link = &state.leaders[event->cpu];

    if (leader->last_member != event)
        abort();
    update_cpu_times(event->cpu);
    if (leader == event) {
        set_enabled(event, false);
        while (*link && *link != event)
            link = &(*link)->next_leader;
        if (*link)
            *link = event->next_leader;
    } else {
        leader->last_member = event->previous_member;
        leader->last_member->next_member = NULL;
        leader->size--;
    }
    free(event->rates);
    free(event);
    state.events[fd] = NULL;
    state.lowest_free = (size_t)fd < state.lowest_free ? (size_t)fd : state.lowest_free;
    simulated.open_now--;
}

bool kernel_has_unfinished_close(void)
{
    return false;
}

void kernel_finish_close(void)
{
    abort();
}

size_t kernel_descriptor_limit(void)
{
    return simulated.descriptor_limit;
}

struct idset kernel_watchdog_cpus(struct pool *pool)
{
    struct idset cpus = {0};

    if (simulated.watchdog)
        idset_add(pool, &cpus, 0, SIMULATED_CPUS - 1);
    return cpus;
}
