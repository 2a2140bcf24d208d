/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the lines under [metrics] are said to cost. */
#include "unit/fixture.h"

#include "collector/cost.h"

/* Each formula fills the four counters. Line 2 chooses the first one, and line 3 the others. */
static line_cost_list start_with(int formulas)
{
    const char *config = "[metrics]\nf0\nrest\n";

    for (int i = 0; i < formulas; i++)
        config =
            pool_printf(&fixture.pool, "%sf%d = r1%d1 + r1%d2 + r1%d3 + r1%d4\nf%d.group = rest\n",
                        config, i, i, i, i, i, i);
    fixture_use("zen4");
    fixture_start(config);
    return cost_by_line(fixture.collector, &fixture.pool);
}

TEST(each_line_has_its_own_groups_and_shares_the_counters_with_the_others)
{
    line_cost_list costs = start_with(4);

    assert_int_equal(costs.at[0]->origin.line, 2);
    assert_int_equal(costs.at[0]->groups, 1);
    assert_int_equal(costs.at[1]->formulas, 3);
    assert_int_equal(costs.at[1]->events, 12);
    assert_int_equal(costs.at[1]->groups, 3);
    assert_int_equal(costs.at[2]->formulas, 0);
    assert_near(costs.at[1]->duty_cycle, 0.25, 1e-9);
    assert_string_equal(fixture_problems(), "");
}

TEST(a_poor_duty_cycle_is_blamed_once_on_the_line_with_the_most_groups)
{
    start_with(10);
    assert_contains(fixture_problems(), "warning 3: events on cpu will count for only 10% of");
    assert_contains(fixture_problems(), "which takes 36 events");
    assert_null(strstr(fixture_problems(), "warning 2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_line_has_its_own_groups_and_shares_the_counters_with_the_others),
        FIXTURE_TEST(a_poor_duty_cycle_is_blamed_once_on_the_line_with_the_most_groups),
    };

    return cmocka_run_group_tests_name("cost", tests, NULL, NULL);
}
