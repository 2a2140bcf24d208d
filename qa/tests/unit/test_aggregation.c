/* SPDX-License-Identifier: GPL-2.0-or-later */
/* [agent] per: which values are served by core, socket and so on, and that they add up. */
#include "unit/clients.h"

#define EVERY_WAY "[agent]\nper = core die socket node l3 core_type\n"

static double sum_of_rates(uint64_t config, int first, int last)
{
    double sum = 0;

    for (int cpu = first; cpu <= last; cpu++)
        sum += true_rate(config, cpu);
    return sum;
}

TEST(each_way_has_its_instances_and_the_formula_over_their_counts)
{
    static const struct {
        const char *way, *instances, *last;
        int first_cpu;
    } ways[] = {
        {"core", "socket0/core0 socket0/core1 socket1/core0 socket1/core1", "socket1/core1", 6},
        {"die", "socket0/die0 socket1/die0", "socket1/die0", 4},
        {"socket", "socket0 socket1", "socket1", 4},
        {"node", "node0 node1", "node1", 4},
        {"l3", "socket0/l3_0 socket0/l3_1 socket1/l3_2 socket1/l3_3", "socket1/l3_3", 6},
        {"core_type", "cpu", "cpu", 0},
    };
    struct client *client;

    fixture_use("zen4");
    client = serve(EVERY_WAY "[bundles]\nipc\n[metrics]\nx = r1 / r2\nx.threshold = x < 1\n");
    assert_string_equal(fixture_problems(), "");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const char *by = pool_printf(&fixture.pool, "by.%s", ways[i].way), *last = ways[i].last;
        const char *x = pool_printf(&fixture.pool, "%s.metric.x", by);
        const char *cycles = pool_printf(&fixture.pool, "%s.bundle.ipc.cycles", by);
        int first = ways[i].first_cpu;
        double before = fetch_one(client, cycles, last);

        assert_string_equal(instances_of(x), ways[i].instances);
        assert_near(fetch_one(client, x, last),
                    sum_of_rates(1, first, 7) / sum_of_rates(2, first, 7), 1e-6);
        assert_true(
            fetch_one(client, pool_printf(&fixture.pool, "formula.threshold.%s", x), last) == 1);
        assert_near(fetch_one(client, pool_printf(&fixture.pool, "%s.ratio.ipc.ghz", by), last),
                    sum_of_rates(0x76, first, 7) / (8 - first) / 1e6, 1e-6);
        fixture_wait(1000);
        assert_near(fetch_one(client, cycles, last) - before, 1000 * sum_of_rates(0x76, first, 7),
                    1e-3);
    }
}

TEST(an_uncore_count_is_never_given_to_a_part_of_what_it_counts)
{
    fixture_use("zen4");
    fixture_write("sys/devices/system/node/node1/cpulist", "4-5");
    fixture_write("sys/devices/system/node/node2/cpulist", "6-7");
    serve(EVERY_WAY "[bundles]\nmemory\n[metrics]\nl3 = amd_l3@event\\=4@ / r1\n");
    assert_string_equal(instances_of("by.socket.bundle.memory.read"), "socket0 socket1");
    assert_string_equal(instances_of("by.node.metric.l3"), "node0 node1 node2");
    assert_true(is_served("by.l3.metric.l3") && is_served("by.die.bundle.memory.read"));
    assert_false(is_served("by.node.bundle.memory.read") || is_served("by.l3.bundle.memory.read"));
    assert_false(is_served("by.core.metric.l3") || is_served("by.core_type.bundle.memory.read"));

    fixture_use("power10");
    serve(EVERY_WAY "[metrics]\nbus = hv_24x7@PM_PAU_CYC\\,chip\\=?@\nconstant = #num_cpus\n");
    assert_false(is_served("by.socket.metric.bus") || is_served("by.socket.metric.constant"));
}

TEST(an_l3_that_the_kernel_does_not_describe_is_not_made_up)
{
    fixture_use("sparse");
    serve("[agent]\nper = l3, Socket\n[bundles]\nos\n");
    assert_contains(fixture_problems(), "warning 2: the kernel does not say which l3 each CPU has");
    assert_true(is_served("by.socket.bundle.os.page_faults"));
    assert_false(is_served("by.l3.bundle.os.page_faults"));

    fixture_use("skylake-sp");
    for (int cpu = 0; cpu < 8; cpu++)
        fixture_write(pool_printf(&fixture.pool,
                                  "sys/devices/system/cpu/cpu%d/cache/index3/shared_cpu_list", cpu),
                      cpu < 4 ? "0-3" : "4-7");
    serve("[agent]\nper = l3\n[bundles]\nos\n");
    assert_string_equal(instances_of("by.l3.bundle.os.page_faults"), "socket0/l3_0 socket1/l3_4");
}

TEST(a_socket_s_counter_goes_on_through_hotplug)
{
    const char *name = "by.socket.bundle.ipc.cycles";
    struct client *client;
    double before;

    fixture_use("skylake-sp");
    client = serve("[agent]\nper = socket\n[bundles]\nipc\n");
    before = fetch_one(client, name, "socket1");
    fixture_hotplug(7, false, "0-6", true);
    fixture_wait(1000);
    assert_near(fetch_one(client, name, "socket1") - before, 1000 * sum_of_rates(0x3c, 4, 6), 1e-3);
}

TEST(a_hybrid_cpu_has_a_topdown_tree_for_each_core_type)
{
    struct client *client;

    fixture_use("alder-lake");
    simulated.topdown = true;
    client = serve("[bundles]\ntopdown\n");
    assert_string_equal(instances_of("by.core_type.ratio.topdown.backend_bound"),
                        "cpu_core cpu_atom");
    assert_string_equal(instances_of("by.core_type.ratio.topdown.memory_bound"), "cpu_core");
    assert_false(isnan(fetch_one(client, "by.core_type.ratio.topdown.memory_bound", "cpu_core")));
    assert_false(isnan(fetch_one(client, "ratio.topdown.total.backend_bound", NULL)));
    assert_true(isnan(fetch_one(client, "ratio.topdown.total.memory_bound", NULL)));
    assert_contains(help_of("ratio.topdown.total.memory_bound"),
                    "See perfevent.by.core_type.ratio.topdown.memory_bound.");
}

TEST(a_wrong_setting_is_named_and_the_rest_of_its_line_holds)
{
    fixture_use("skylake-sp");
    serve("[agent]\nper = sockets node\nwindow = 0s\nwindow = soon\n[bundles]\nos\n");
    assert_contains(fixture_problems(), "error 2: 'sockets' is no way to divide the machine; did "
                                        "you mean 'socket'?");
    assert_contains(fixture_problems(), "error 3: '0s' is not a usable time");
    assert_contains(fixture_problems(), "error 4: 'soon' is not a usable time");
    assert_true(is_served("by.node.bundle.os.page_faults"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_way_has_its_instances_and_the_formula_over_their_counts),
        FIXTURE_TEST(an_uncore_count_is_never_given_to_a_part_of_what_it_counts),
        FIXTURE_TEST(an_l3_that_the_kernel_does_not_describe_is_not_made_up),
        FIXTURE_TEST(a_socket_s_counter_goes_on_through_hotplug),
        FIXTURE_TEST(a_hybrid_cpu_has_a_topdown_tree_for_each_core_type),
        FIXTURE_TEST(a_wrong_setting_is_named_and_the_rest_of_its_line_holds),
    };

    return cmocka_run_group_tests_name("aggregation", tests, NULL, NULL);
}
