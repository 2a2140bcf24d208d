/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/accounts.h"

#include "monitor/monitor.h"

static enum total_state state_of(const struct account *account, const struct counter *counter)
{
    const struct group *column = counter->group;

    if (account->is_incomplete)
        return TOTAL_UNTRUSTED;
    if (column->error && !account->target->finished_at)
        return TOTAL_UNREAD;
    if (!counter->running_ns && (counter->enabled_ns || !counter->has_run))
        return TOTAL_NONE;
    return counter->missed_ns > column->rotation.stall_limit_ns ? TOTAL_STALLED : TOTAL_CURRENT;
}

void accounts_credit(void *state, struct account *account, const struct event_reading *increases)
{
    const struct attribution *attribution = state;

    account->has_missed_time = false;
    account->credited_at = attribution->read_at;
    for (unsigned column = 0; column < attribution->column_count; column++) {
        const struct event_reading *increase = &increases[column];
        struct counter *counter = account->counters[column];

        if (!counter)
            continue;
        counter_add(counter, increase->count,
                    (struct interval){increase->enabled_ns, increase->running_ns},
                    &counter->group->rotation);
        /* Another core type's event has truly counted 0, even for a job that has finished. */
        counter->has_run = true;
        counter->state = state_of(account, counter);
        account->has_missed_time |= counter->missed_ns && counter->running_ns;
    }
}

/* A cgroup that has stopped gives no later increase to estimate its missed time from. */
static void update_account(const struct attribution *attribution, struct account *account)
{
    account->has_missed_time = false;
    for (unsigned column = 0; column < attribution->column_count; column++) {
        struct counter *counter = account->counters[column];

        if (!counter)
            continue;
        if (counter->missed_ns && counter->running_ns &&
            (account->target->finished_at ||
             attribution->read_at > account->credited_at + counter->group->rotation.stall_limit_ns))
            counter_settle(counter);
        counter->state = state_of(account, counter);
        account->has_missed_time |= counter->missed_ns && counter->running_ns;
    }
}

void accounts_update(struct monitor *monitor)
{
    struct attribution *attribution = &monitor->attribution;
    struct cgroup_tree *tree = &attribution->tree;
    bool all = attribution->states_changed || tree->accounts_changed;

    for (size_t i = 0; i < attribution->account_count; i++)
        if (all || attribution->accounts[i].has_missed_time)
            update_account(attribution, &attribution->accounts[i]);
    attribution->states_changed = tree->accounts_changed = false;
    /* So that it is reported. */
    monitor->revision += tree->overflows && !attribution->has_overflowed;
    attribution->has_overflowed |= tree->overflows != 0;
    attribution->overflows += tree->overflows;
    tree->overflows = 0;
}
