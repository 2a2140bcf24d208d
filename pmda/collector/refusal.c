/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/refusal.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

struct verdict refusal_at(const struct series_sources *sources, const struct source *source,
                          int home, const struct cgroup *cgroup, struct counter **counter)
{
    struct verdict verdict = sources->plan->verdicts[source->index];
    struct counter *found =
        verdict.member ? monitor_counter(sources->monitor, verdict.member, home, cgroup) : NULL;

    if (found && found->error && !error_may_pass(found->error)) {
        verdict = (struct verdict){RULING_REFUSED, found->error, verdict.member};
        found = NULL;
    }
    *counter = found;
    return verdict;
}

static const char *permission_cure(struct pool *pool, const struct pmu *pmu)
{
    int paranoia = machine_paranoia();

    return pool_printf(
        pool,
        "%sstart the agent as root, grant it %s, or lower kernel.perf_event_paranoid "
        "from %d to 0; if that is done, look for an SELinux denial",
        pmu->roaming ? "enable performance information collection for this partition on the HMC, "
                     : "",
        paranoia >= PARANOIA_NEEDING_ADMIN ? "CAP_SYS_ADMIN" : "CAP_PERFMON", paranoia);
}

static const char *errno_cure(struct pool *pool, const struct source *source, int error,
                              bool per_cgroup)
{
    const struct pmu *pmu = source->pmu;
    bool hardware = source->encoding.type != PERF_TYPE_SOFTWARE &&
                    source->encoding.type != PERF_TYPE_TRACEPOINT;

    if (error == EACCES && per_cgroup)
        return pool_printf(pool, "let the agent's user read the cgroup's directory, or else %s",
                           permission_cure(pool, pmu));
    if (error == EACCES || error == EPERM)
        return permission_cure(pool, pmu);
    if (error == EBUSY)
        return "another user has the PMU to itself, and the agent tries again until that ends";
    if (error == ENODEV)
        return "the CPU is going offline or has no such unit, and the agent keeps trying";
    if (error_may_pass(error))
        return "the system is short of memory or files, and the agent keeps trying";
    if (error == ENOSYS)
        return "this kernel lacks perf events, or a seccomp filter hides them";
    if (hardware && pmu->core && !pmu->present)
        return "there is no hardware PMU, so enable one for this VM or use software events";
    if (error == ENOENT && per_cgroup)
        return "if it counts under [dynamic], the perf_event controller is not active on cgroup "
               "v2, so unmount it from v1";
    if (error == EIO && pmu->roaming)
        return "the hypervisor has no such counter, so check the chip, core and domain";
    if (error == E2BIG)
        return "it sets config3, which needs Linux 6.3";
    if (error != ENOENT && source->encoding.flags & ~EXCLUDE_GUEST && !pmu->core)
        return "this PMU takes no modifiers, so remove them";
    if (error == ENOENT)
        return "this PMU does not have it, so choose another from `pcp perfevent list`";
    return "this PMU does not support it as written, so check its terms and modifiers";
}

const char *refusal_text(struct pool *pool, const struct series_sources *sources,
                         const struct source *source, struct verdict verdict)
{
    const char *pmu = source->pmu->name;

    switch (verdict.ruling) {
    case RULING_BOND_BROKEN:
        return pool_printf(pool,
                           "%s refuses another event of its {...} group (%s), and a group is never "
                           "split; take that event out",
                           pmu, strerrorname_np(verdict.error));
    case RULING_BOND_TOO_LARGE:
        return pool_printf(pool,
                           "its {...} group does not fit on %s's counters at once, and a group is "
                           "never split; make the group smaller, or drop the braces",
                           pmu);
    case RULING_NO_DESCRIPTORS:
        return pool_printf(
            pool,
            "left out: the config needs %zu file descriptors and the limit on open files "
            "is %zu; raise the hard limit (LimitNOFILE for pmcd), or count fewer events",
            sources->descriptors_needed, sources->descriptor_limit);
    default:
        return pool_printf(
            pool, "the kernel will not open it on %s (%s: %s); %s", pmu,
            strerrorname_np(verdict.error) ?: "error", strerror(verdict.error),
            errno_cure(pool, source, verdict.error, verdict.member && verdict.member->per_cgroup));
    }
}

/* The refused events of one line that share a cause. */
struct complaint {
    const struct event *event;
    const struct source *source;
    struct verdict verdict;
    const struct cgroup *cgroup;
    size_t events;
    bool partial; /* the first of them counts in some places */
};

static enum severity severity_of(const struct complaint *complaint)
{
    int error = complaint->verdict.error;
    /* Optional means "if this machine has it", which does not excuse a lack of rights or room. */
    bool lacking = complaint->verdict.ruling != RULING_NO_DESCRIPTORS &&
                   ((error != EACCES && error != EPERM) || complaint->source->pmu->roaming);

    if (complaint->event->optional && lacking)
        return SEVERITY_NOTE;
    return complaint->partial ||
                   (complaint->verdict.ruling == RULING_REFUSED && error_may_pass(error))
               ? SEVERITY_WARNING
               : SEVERITY_ERROR;
}

static void look_at(const struct series_sources *sources, struct complaint *complaint,
                    const struct source *source, const struct cgroup *cgroup)
{
    list_each (place, source->places) {
        struct counter *counter;
        struct verdict verdict = refusal_at(sources, source, place->home, cgroup, &counter);

        /* A cgroup that was removed as it was being opened is no news. */
        if (counter && counter->error && !(cgroup && counter->error == ENODEV))
            verdict = (struct verdict){RULING_REFUSED, counter->error, verdict.member};
        complaint->partial |= verdict.ruling == RULING_PLACED;
        if (verdict.ruling != RULING_PLACED && !complaint->source) {
            complaint->source = source;
            complaint->verdict = verdict;
            complaint->cgroup = verdict.member ? cgroup : NULL;
        }
        if (!verdict.member)
            break;
    }
}

static struct complaint complaint_of(const struct series_sources *sources,
                                     const struct event *event)
{
    size_t cgroups = event->per_cgroup ? sources->plan->cgroup_count : 0;
    struct complaint complaint = {.event = event};

    list_each (source, &event->sources) {
        if (!cgroups)
            look_at(sources, &complaint, source, NULL);
        for (size_t i = 0; i < cgroups; i++)
            look_at(sources, &complaint, source, &sources->cgroups->list.at[i]);
    }
    return complaint;
}

static const char *extent_of(struct pool *pool, const struct complaint *complaint)
{
    if (!complaint->partial)
        return "";
    return complaint->cgroup
               ? pool_printf(pool, ", in %.200s and perhaps others", complaint->cgroup->name)
               : ", on some CPUs";
}

void refusals_report(const struct series_sources *sources, struct problems *problems)
{
    struct pool scratch = {0};
    LIST(struct complaint *) complaints = {0};
    struct table by_cause = {0};

    list_each (event, &sources->events->events) {
        struct complaint found = complaint_of(sources, *event), *complaint;
        const int cause[] = {found.event->origin.line, (int)found.verdict.ruling,
                             found.verdict.error, found.partial};

        if (!found.source)
            continue;
        if (!(complaint = table_get(&by_cause, cause, sizeof(cause)))) {
            complaint = pool_new(&scratch, struct complaint);
            *complaint = found;
            table_put(&scratch, &by_cause, pool_slice(&scratch, (const char *)cause, sizeof(cause)),
                      sizeof(cause), complaint);
            list_add(&scratch, &complaints, complaint);
        }
        complaint->events++;
    }
    list_each (each, &complaints) {
        const struct complaint *complaint = *each;

        problem_add(
            problems, severity_of(complaint), complaint->event->origin, "%s%s%s%s: %s",
            severity_of(complaint) == SEVERITY_NOTE ? OPTIONAL_PREFIX : "", complaint->event->name,
            complaint->events > 1 ? pool_printf(&scratch, " and %zu more", complaint->events - 1)
                                  : "",
            extent_of(&scratch, complaint),
            refusal_text(&scratch, sources, complaint->source, complaint->verdict));
    }
    pool_free(&scratch);
}
