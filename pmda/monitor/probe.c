/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/probe.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/trace.h"
#include "monitor/kernel.h"

struct answer {
    uint64_t question;
    int result;
    int cpu; /* where it was asked; NO_CPU once it must be asked again */
};

static void close_down_to(struct probe *probe, size_t count)
{
    while (probe->open_count > count)
        kernel_close(probe->open[--probe->open_count].fd);
}

static bool is_open_already(const struct probe *probe, const member_list *members, size_t i)
{
    return i < probe->open_count && i < members->count &&
           memcmp(&probe->open[i].key, &members->at[i]->key, sizeof(struct member_key)) == 0;
}

static int ask_kernel(struct probe *probe, const member_list *members, int cpu)
{
    size_t shared = 0;

    if (members->count > GROUP_MAX)
        return -E2BIG;
    if (clock_now() > probe->deadline)
        return -ETIME;
    while (cpu == probe->open_cpu && is_open_already(probe, members, shared))
        shared++;
    close_down_to(probe, shared);
    probe->open_cpu = cpu;
    for (size_t i = shared; i < members->count; i++) {
        int fd = kernel_open(&(struct open_request){.encoding = &members->at[i]->key.encoding,
                                                    .cpu = cpu,
                                                    .leader = i ? probe->open[0].fd : NO_LEADER,
                                                    .target = &system_target,
                                                    .trial = true});

        if (fd < 0)
            return fd;
        probe->open[i].key = members->at[i]->key;
        probe->open[i].fd = fd;
        probe->open_count++;
    }
    return 0;
}

static void trace_answer(const member_list *members, int cpu, int result)
{
    struct pool scratch = {0};

    trace(TRACE_PLAN, "trial on cpu%d of %s: %s", cpu, members_format(&scratch, members),
          result ? strerror(-result) : "fits");
    pool_free(&scratch);
}

int probe_fits(struct probe *probe, const member_list *members, int cpu)
{
    uint64_t question = 0;
    struct answer *answer;
    int result;

    list_each (member, members)
        question = hash_bytes(question, &(*member)->key, sizeof(struct member_key));
    answer = table_get(&probe->answers, &question, sizeof(question));
    if (answer && answer->cpu != NO_CPU)
        return answer->result;
    result = ask_kernel(probe, members, cpu);
    trace_answer(members, cpu, result);
    if (open_error_is_transient(-result)) {
        probe->had_transient_error = true;
        probe->ran_out_of_time |= result == -ETIME;
        return result;
    }
    if (!answer) {
        answer = pool_new(&probe->pool, struct answer);
        if (result)
            list_add(&probe->pool, &probe->refusals, answer);
    }
    *answer = (struct answer){question, result, cpu};
    table_put(&probe->pool, &probe->answers, &answer->question, sizeof(question), answer);
    return result;
}

void probe_forget_refusals(struct probe *probe, int cpu)
{
    list_each (answer, &probe->refusals)
        if ((*answer)->cpu == cpu || cpu == NO_CPU)
            (*answer)->cpu = NO_CPU;
}

bool probe_has_privilege(int cpu)
{
    struct encoding dummy = {.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_DUMMY}};
    int fd = kernel_open(&(struct open_request){
        .encoding = &dummy, .cpu = cpu, .leader = NO_LEADER, .target = &system_target});

    if (fd >= 0)
        kernel_close(fd);
    return fd != -EACCES && fd != -EPERM;
}

void probe_close(struct probe *probe)
{
    close_down_to(probe, 0);
}

void probe_free(struct probe *probe)
{
    pool_free(&probe->pool);
    *probe = (struct probe){0};
}
