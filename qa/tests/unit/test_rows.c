/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables that shrink as well as grow, and the bound on the BPF program's cost. */
#include "unit/fixture.h"

#include "monitor/overhead.h"
#include "monitor/rows.h"

TEST(a_table_finds_exactly_the_keys_that_were_not_removed)
{
    enum {
        KEYS = 300
    };
    static uint64_t keys[KEYS];
    bool is_there[KEYS] = {false};
    struct table table = {0};

    for (int round = 0; round < 20000; round++) {
        uint64_t key = random_below(KEYS), count = 0;

        keys[key] = key;
        if ((is_there[key] = random_below(3)))
            table_put(&fixture.pool, &table, &keys[key], sizeof(key), &keys[key]);
        else
            table_remove(&table, &key, sizeof(key));
        for (key = 0; key < KEYS && round % 20 == 0; key++) {
            assert_ptr_equal(table_get(&table, &key, sizeof(key)),
                             is_there[key] ? &keys[key] : NULL);
            count += is_there[key];
        }
        assert_true(round % 20 || table.count == count);
    }
}

TEST(an_id_goes_back_to_its_name_and_to_no_other)
{
    struct rows rows;
    struct row *first, *second;
    struct row_handle handle;

    rows_init(&rows);
    first = rows_add(&rows, sizeof(*first), "first", 1, 7, 1);
    handle = row_handle(first);
    rows_serve(&rows, first, true);
    rows_remove(&rows, first);
    second = rows_add(&rows, sizeof(*second), "second", 2, 7, 1);
    assert_int_equal(second->slot, handle.slot);
    assert_null(rows_find(&rows, handle));
    assert_int_equal(second->instance_id, 8);
    assert_int_equal(rows_add(&rows, sizeof(*first), "first", 1, 7, 1)->instance_id, 7);
    rows_free(&rows);
}

struct load {
    double switches_per_s, switch_ns, read_ns[8];
};

/* Updates as the agent would, each time that it is due, and returns the time spent. */
static double run_load(struct overhead *overhead, struct overhead_sample *sample,
                       const struct load *load, int seconds)
{
    const uint64_t step_ns = 10 * MILLISECOND, before = sample->spent_ns;

    for (uint64_t end = sample->at + (uint64_t)seconds * SECOND; sample->at < end;) {
        double switches = overhead->attach_at ? 0 : load->switches_per_s * (double)step_ns / SECOND;

        sample->at += step_ns;
        sample->slices += (uint64_t)switches;
        sample->spent_ns += (uint64_t)(switches * load->switch_ns);
        for (size_t i = 0; i < overhead->columns; i++) {
            uint64_t read_ns =
                overhead_sheds(overhead, i) ? 0 : (uint64_t)(switches * load->read_ns[i]);

            sample->column_ns[i] += read_ns;
            sample->spent_ns += read_ns;
        }
        if (sample->at >= overhead_due(overhead) ||
            sample->spent_ns >= overhead_due_at_spent(overhead))
            overhead_update(overhead, sample);
    }
    return (double)(sample->spent_ns - before);
}

TEST(any_load_keeps_to_the_allowance_and_all_comes_back_afterwards)
{
    for (int round = 0; round < 100; round++) {
        struct overhead overhead = {.allowed_cpus = 0.02, .columns = 1 + random_below(8)};
        struct load load = {1e3 * (double)(1 + random_below(1000)), 100, {0}};
        struct overhead_sample sample = {0};
        double full_ns = load.switch_ns;

        for (size_t i = 0; i < overhead.columns; i++)
            full_ns += load.read_ns[i] = (double)(20 + random_below(random_below(2) ? 100 : 3000));
        assert_true(run_load(&overhead, &sample, &load, 600) < 0.02 * 610 * SECOND);
        assert_true(!overhead.shed_count || full_ns * load.switches_per_s > 0.8 * 0.02 * SECOND);
        for (size_t i = 0; i < overhead.columns && overhead.shed_count; i++)
            assert_true(overhead_sheds(&overhead, i) ||
                        load.read_ns[i] <=
                            load.read_ns[overhead.shed[overhead.shed_count - 1].column]);
        load.switches_per_s = 100;
        run_load(&overhead, &sample, &load, 70);
        assert_true(!overhead.shed_count && !overhead.attach_at);
    }
}

TEST(a_short_burst_costs_no_data)
{
    struct overhead overhead = {.allowed_cpus = 0.02, .columns = 1};
    struct overhead_sample sample = {0};

    for (int burst = 0; burst < 10; burst++) {
        run_load(&overhead, &sample, &(struct load){100, 100, {300}}, 30);
        run_load(&overhead, &sample, &(struct load){2e5, 100, {300}}, 1);
        assert_int_equal(overhead.shed_count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_table_finds_exactly_the_keys_that_were_not_removed),
        FIXTURE_TEST(an_id_goes_back_to_its_name_and_to_no_other),
        FIXTURE_TEST(any_load_keeps_to_the_allowance_and_all_comes_back_afterwards),
        FIXTURE_TEST(a_short_burst_costs_no_data),
    };

    return cmocka_run_group_tests_name("rows", tests, NULL, NULL);
}
