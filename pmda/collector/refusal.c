/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/refusal.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "event/hints.h"
#include "machine/paranoid.h"

struct admission admission_on(const struct collector *collector, const struct evsel *evsel,
                              int instance_cpu, const struct target *target,
                              struct counter **counter)
{
    struct admission admission = collector->plan->admissions[evsel->index];
    struct counter *found =
        admission.member
            ? monitor_counter(&collector->monitor, admission.member, instance_cpu, target)
            : NULL;

    if (found && found->details->error && !open_error_is_transient(found->details->error)) {
        admission = (struct admission){.result = REFUSED_BY_KERNEL,
                                       .error = found->details->error,
                                       .member = admission.member};
        found = NULL;
    }
    *counter = found;
    return admission;
}

#define NAMED(error) [error] = #error

/* The errors that perf_event_open(2) and the drivers give. strerrorname_np() needs glibc 2.32. */
static const char *errno_name(int error)
{
    static const char *const names[] = {
        NAMED(E2BIG),  NAMED(EACCES), NAMED(EAGAIN), NAMED(EBADF),      NAMED(EBUSY),
        NAMED(EFAULT), NAMED(EINTR),  NAMED(EINVAL), NAMED(EIO),        NAMED(EMFILE),
        NAMED(ENFILE), NAMED(ENODEV), NAMED(ENOENT), NAMED(ENOMEM),     NAMED(ENOSPC),
        NAMED(ENOSYS), NAMED(ENXIO),  NAMED(EPERM),  NAMED(EOPNOTSUPP), NAMED(EOVERFLOW),
        NAMED(ERANGE), NAMED(ESRCH)};

    return (size_t)error < COUNT_OF(names) && names[error] ? names[error] : "error";
}

static const char *permission_cure(struct pool *pool, const struct pmu *pmu)
{
    int paranoid = perf_event_paranoid();

    return pool_printf(
        pool,
        "%sstart the agent as root, grant it %s, or lower kernel.perf_event_paranoid "
        "from %d to 0; if that is done, look for an SELinux denial",
        pmu_has(pmu, PMU_HYPERVISOR)
            ? "enable performance information collection for this partition on the HMC, "
            : "",
        paranoid >= PARANOID_NEEDS_SYS_ADMIN ? "CAP_SYS_ADMIN" : "CAP_PERFMON", paranoid);
}

static const char *errno_cure(struct pool *pool, const struct evsel *evsel,
                              struct admission admission)
{
    /* Without a member, the refusal is from a trial, and those are system-wide. */
    const struct target_rules *rules =
        target_rules(admission.member ? admission.member->target : TARGET_SYSTEM);
    const struct pmu *pmu = evsel->pmu;
    int error = admission.error;
    bool hardware =
        evsel->encoding.type != PERF_TYPE_SOFTWARE && evsel->encoding.type != PERF_TYPE_TRACEPOINT;

    if (error == EACCES && rules->eacces_cure)
        return pool_printf(pool, "%s, or else %s", rules->eacces_cure, permission_cure(pool, pmu));
    if (error == EACCES || error == EPERM)
        return permission_cure(pool, pmu);
    if (error == EBUSY)
        return "another user has the PMU to itself, and the agent tries again until that ends";
    if (error == ENODEV)
        return "the CPU is going offline or has no such unit, and the agent keeps trying";
    if (open_error_is_transient(error))
        return "the system is short of memory or files, and the agent keeps trying";
    if (evsel->encoding.filter && error != ENOSYS)
        return "check the filter against the fields in the tracepoint's format file";
    if (error == ENOSYS)
        return "this kernel lacks perf events, or a seccomp filter hides them";
    if (hardware && pmu_has(pmu, PMU_CORE) && !pmu->present)
        return "there is no hardware PMU, so enable one for this VM or use software events";
    if (error == ENOENT && rules->enoent_cure)
        return rules->enoent_cure;
    if (error == EIO && pmu_has(pmu, PMU_HYPERVISOR))
        return "the hypervisor has no such counter, so check the chip, core and domain";
    if (error == E2BIG)
        return "it sets config3, which needs Linux 6.3";
    if (error != ENOENT && evsel->encoding.flags & ~EXCLUDE_GUEST && !pmu_has(pmu, PMU_CORE))
        return "this PMU takes no modifiers, so remove them";
    if (error == ENOENT)
        return "this PMU does not have it, so choose another from `pcp perfevent list`";
    return "this PMU does not support it as written, so check its terms and modifiers";
}

static bool is_for_absent_slots(const struct machine *machine, const struct evsel *evsel, int error)
{
    return error == EINVAL && machine_lacks_slots(machine) && pmu_has(evsel->pmu, PMU_CORE) &&
           (evsel->counter_class == COUNTER_PSEUDO || evsel->encoding.config[0] == INTEL_SLOTS);
}

const char *refusal_text(struct pool *pool, const struct collector *collector,
                         const struct evsel *evsel, struct admission admission)
{
    const char *pmu = evsel->pmu->name;

    switch (admission.result) {
    case REFUSED_SIBLING:
        return pool_printf(pool,
                           "%s refuses another event of its {...} group (%s), and a group is never "
                           "split; take that event out",
                           pmu, errno_name(admission.error));
    case REFUSED_GROUP_SIZE:
        return pool_printf(pool,
                           "its {...} group does not fit on %s's counters at once, and a group is "
                           "never split; make the group smaller, or drop the braces",
                           pmu);
    case REFUSED_NO_COLUMN:
        return pool_printf(pool,
                           "left out: at most %d events can be counted by cgroup or process, as "
                           "each is read at a context switch; count fewer",
                           ATTRIBUTED_MAX);
    case REFUSED_WITHOUT_BPF:
        return pool_printf(pool, "counting by process needs BPF, but %s",
                           collector_why_no_bpf(collector));
    case REFUSED_FAULTY_DRIVER:
        return pool_printf(pool, "%s would give wrong counts, as %s", pmu, evsel->pmu->fault);
    case REFUSED_WITH_FORMULA:
        return "it is not counted, as no formula that names it is; mend those";
    case REFUSED_NO_DESCRIPTORS:
        return pool_printf(
            pool,
            "left out: the config needs %zu file descriptors and the limit on open files "
            "is %zu; raise the hard limit (LimitNOFILE for pmcd), or count fewer events",
            collector_descriptors_needed(collector), collector->descriptor_limit);
    default:
        return pool_printf(pool, "the kernel will not open it on %s (%s: %s); %s", pmu,
                           errno_name(admission.error), strerror(admission.error),
                           is_for_absent_slots(&collector->machine, evsel, admission.error)
                               ? NO_SLOTS_CURE
                               : errno_cure(pool, evsel, admission));
    }
}

/* The refused events of one line that share a cause. */
struct refusal {
    const struct event *event;
    const struct evsel *evsel;
    struct admission admission;
    const struct target *target;
    size_t events;
    bool partial; /* the first of them counts on some CPUs or in some cgroups */
};

static enum severity severity_of(const struct refusal *refusal)
{
    int error = refusal->admission.error;
    /* Optional means "if this machine has it", which does not excuse a lack of rights or room. */
    bool lacking =
        refusal->admission.result != REFUSED_NO_DESCRIPTORS &&
        refusal->admission.result != REFUSED_NO_COLUMN &&
        ((error != EACCES && error != EPERM) || pmu_has(refusal->evsel->pmu, PMU_HYPERVISOR));

    if (refusal->event->optional && lacking)
        return SEVERITY_NOTE;
    if (refusal->admission.result == REFUSED_BY_KERNEL && open_error_is_transient(error))
        return SEVERITY_WARNING;
    return refusal->partial ? SEVERITY_WARNING : SEVERITY_ERROR;
}

static void note_admission(struct refusal *refusal, const struct evsel *evsel,
                           struct admission admission, const struct target *target)
{
    if (admission.result == ADMITTED) {
        refusal->partial = true;
    } else if (!refusal->evsel || refusal->admission.result == REFUSED_WITH_FORMULA) {
        refusal->evsel = evsel;
        refusal->admission = admission;
        refusal->target = target;
    }
}

static void check_target(const struct collector *collector, struct refusal *refusal,
                         const struct evsel *evsel, const struct target *target)
{
    list_each (event_cpu, evsel->cpus) {
        struct counter *counter;
        struct admission admission =
            admission_on(collector, evsel, event_cpu->instance_cpu, target, &counter);
        int error = counter ? counter->details->error : 0;

        /* Transient errors are reported too, unless the cgroup has just been removed. */
        if (error && !(error == ENODEV && target_rules(target->kind)->removable))
            admission = (struct admission){
                .result = REFUSED_BY_KERNEL, .error = error, .member = admission.member};
        note_admission(refusal, evsel, admission, target);
    }
}

static struct refusal refusal_of(const struct collector *collector, const struct event *event)
{
    const target_list *targets = plan_group_targets(collector->plan, event->target);
    struct refusal refusal = {.event = event};

    list_each (evsel, &event->evsels) {
        struct admission admission = collector->plan->admissions[evsel->index];

        if (evsel->cpus->count && !(admission.member && targets->count))
            note_admission(&refusal, evsel, admission, NULL);
        for (size_t i = 0; admission.member && i < targets->count; i++)
            if (targets->at[i].sections & event->sections)
                check_target(collector, &refusal, evsel, &targets->at[i]);
    }
    return refusal;
}

static const char *extent_of(struct pool *pool, const struct refusal *refusal)
{
    if (!refusal->partial)
        return "";
    if (refusal->target && target_rules(refusal->target->kind)->is_instance)
        return pool_printf(pool, ", in %.200s and perhaps others", refusal->target->name);
    return ", on some CPUs";
}

void refusals_report(const struct collector *collector, struct problems *problems)
{
    struct pool scratch = {0};
    LIST(struct refusal *) refusals = {0};
    struct table by_cause = {0}, named = {0};

    list_each (event, &collector->events->events) {
        struct refusal found = refusal_of(collector, *event), *refusal;
        const int cause[] = {found.event->origin.line, (int)found.admission.result,
                             found.admission.error, found.partial};

        if (!found.evsel || found.admission.result == REFUSED_WITH_FORMULA)
            continue;
        /* Each formula has its own copy of an event. */
        if (found.event->formula &&
            !table_add_text(&scratch, &named,
                            pool_printf(&scratch, "%d %s", cause[0], found.event->name)))
            continue;
        if (!(refusal = table_get(&by_cause, cause, sizeof(cause)))) {
            refusal = pool_new(&scratch, struct refusal);
            *refusal = found;
            table_put_copy(&scratch, &by_cause, cause, sizeof(cause), refusal);
            list_add(&scratch, &refusals, refusal);
        }
        refusal->events++;
    }
    list_each (each, &refusals) {
        const struct refusal *refusal = *each;

        problem_add(
            problems, severity_of(refusal), refusal->event->origin, "%s%s%s%s: %s",
            severity_of(refusal) == SEVERITY_NOTE ? OPTIONAL_PREFIX : "", refusal->event->name,
            refusal->events > 1 ? pool_printf(&scratch, " and %zu more", refusal->events - 1) : "",
            extent_of(&scratch, refusal),
            refusal_text(&scratch, collector, refusal->evsel, refusal->admission));
    }
    pool_free(&scratch);
}
