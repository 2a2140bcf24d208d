/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The [processes] section, and which processes get rows. */
#include "unit/fixture.h"

#include "monitor/slot_sums.h"

TEST(a_bad_line_says_what_is_wrong)
{
    static const char *const cases[][2] = {
        {"top = 0", "error 3: '0' is not a usable number of processes"},
        {"top = 5000", "error 3: '5000' is not a usable number of processes"},
        {"threads = some", "error 3: 'some' is not understood"},
        {"match = /usr/bin/postgres", "error 3: '/usr/bin/postgres' is a path"},
        {"macth = a", "error 3: unknown setting 'macth'; did you mean 'match'?"},
        {"[proceses]", "error 3: unknown section [proceses]"},
        {"", "error 2: cs: counting by process needs BPF, but the agent may not load"},
    };

    fixture_use("vm");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_start(pool_printf(&fixture.pool, "[processes]\nevents = cs\n%s\n", cases[i][0]));
        assert_contains(fixture_problems(), cases[i][1]);
    }
    fixture_start("[dynamic]\ncs\n[processes]\ntop = 3\n");
    assert_contains(fixture_problems(), "error 3: [processes] names no events");
}

TEST(a_long_name_is_cut_as_the_kernel_cuts_it)
{
    const text_list *commands;

    fixture_use("vm");
    fixture_start("[processes]\nmatch = systemd-journald, kube-controller-* \"Web Content\" k*\n");
    commands = &fixture.collector->config->processes.commands;
    assert_int_equal(commands->count, 4);
    assert_string_equal(commands->at[0], "systemd-journal");
    assert_string_equal(commands->at[1], "kube-controller");
    assert_string_equal(commands->at[2], "Web Content");
    assert_string_equal(commands->at[3], "k*");
}

TEST(ipc_by_process_takes_no_counter_that_the_machine_s_does_not)
{
    size_t descriptors;

    fixture_use("zen4");
    simulated.has_bpf = true;
    fixture_start("[bundles]\nipc\n");
    descriptors = simulated.open_now;
    fixture_reload("[bundles]\nipc\n[processes]\nevents = cycles instructions\n");
    assert_string_equal(fixture_problems(), "");
    assert_non_null(fixture_series("process.ratio.ipc.ipc"));
    assert_int_equal(simulated.open_now, descriptors);
    collector_demand(fixture.collector, DEMAND_THREADS);
    assert_non_null(fixture_series("task.ratio.ipc.ipc"));
    collector_demand(fixture.collector, DEMAND_NONE);
    fixture_wait(1000);
    assert_null(fixture_series("task.ratio.ipc.ipc"));
    assert_int_equal(simulated.open_now, descriptors);
}

static struct task_rows table;
static struct member member = {.sections[TARGET_PROCESS] = 1};

static void start_table(size_t top, uint64_t linger_s)
{
    static const text_list any = {0};

    task_rows_init(&table);
    rows_set_columns(&table.rows, &(member_list){&(struct member *){&member}, 1, 0},
                     TARGET_PROCESS);
    task_rows_configure(&table, (struct task_choice){.is_on = true,
                                                     .unit = TASK_PROCESS,
                                                     .commands = &any,
                                                     .top = top,
                                                     .running_max = 100,
                                                     .linger_ns = linger_s * SECOND});
}

static struct task new_task(uint64_t id, uint32_t pid, const char *command)
{
    struct task task = {id, TASK_PROCESS, pid, .started_at = clock_now(), .is_work_known = true};

    snprintf(task.command, sizeof(task.command), "%s", command);
    return task;
}

static void run_task(struct task *task, uint64_t count)
{
    struct slot *sums = pool_alloc(&fixture.pool, 1, slot_size(1));

    sums->ran_ns = count;
    sums->sums[0] = (struct event_sums){.count = count, .enabled_ns = count};
    task_rows_credit(&table, task, &table.rows.columns, sums);
    task->work_ns += count;
}

static uint64_t total_of(const struct row *row)
{
    return column_cell(table.rows.columns.at[0], row->slot)->counter.total;
}

/* Processes come, work and go, and their pids are used again. */
TEST(the_rows_always_add_up_and_no_id_passes_to_another_process)
{
    struct task tasks[300] = {{0}};
    struct table owners = {0};
    uint64_t counted = 0;

    start_table(5, 100000);
    for (uint64_t round = 1; round < 20000; round++) {
        uint32_t pid = 1 + (uint32_t)random_below(COUNT_OF(tasks) - 1);
        uint64_t count = 1 + random_below(1000), served = 0;

        if (!tasks[pid].id)
            tasks[pid] = new_task(round, pid, PICK("cc1", "sh", "a b"));
        run_task(&tasks[pid], count);
        counted += count;
        if (!random_below(3)) {
            tasks[pid].ended_at = clock_now();
            task_rows_end(&table, &tasks[pid]);
            tasks[pid].id = 0;
        }
        clock_sleep_until(clock_now() + 10 * MILLISECOND);
        if (random_below(100))
            continue;
        task_rows_select(&table);
        rows_each (const struct task_row, row, &table.rows) {
            uint64_t *owner = table_get_or_add(&fixture.pool, &owners, &row->row.instance_id,
                                               sizeof(int), sizeof(*owner));

            assert_true(!*owner || *owner == row->task.id);
            *owner = row->task.id;
            served += total_of(&row->row);
        }
        assert_int_equal(served, counted);
    }
    task_rows_free(&table);
}

TEST(a_process_that_turns_busy_has_that_interval_and_goes_when_it_has_been_quiet)
{
    struct task old = new_task(1, 10, "old"), hog = new_task(2, 11, "hog");
    const struct row *row;

    start_table(1, 120);
    run_task(&old, 300);
    run_task(&hog, 1000);
    clock_sleep_until(clock_now() + 60 * SECOND);
    task_rows_select(&table);
    run_task(&old, 900);
    task_rows_select(&table);
    row = table_get(&table.by_id, &old.id, sizeof(old.id));
    assert_string_equal(row->name, "000010 old");
    assert_int_equal(total_of(row), 900);
    assert_near(row_coverage(row), 0.75, 1e-9);
    assert_int_equal(total_of(&table.rest->row), 300);
    for (int minute = 0; minute < 3; minute++) {
        assert_int_equal(table.rows.served, 3);
        clock_sleep_until(clock_now() + 60 * SECOND);
        run_task(&old, 1);
        run_task(&hog, 1000);
        task_rows_select(&table);
    }
    assert_null(table_get(&table.by_id, &old.id, sizeof(old.id)));
    task_rows_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_bad_line_says_what_is_wrong),
        FIXTURE_TEST(a_long_name_is_cut_as_the_kernel_cuts_it),
        FIXTURE_TEST(ipc_by_process_takes_no_counter_that_the_machine_s_does_not),
        FIXTURE_TEST(the_rows_always_add_up_and_no_id_passes_to_another_process),
        FIXTURE_TEST(a_process_that_turns_busy_has_that_interval_and_goes_when_it_has_been_quiet),
    };

    return cmocka_run_group_tests_name("processes", tests, NULL, NULL);
}
