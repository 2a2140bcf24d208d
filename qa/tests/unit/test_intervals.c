/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interval that a formula's value is for: a client's own, or the last window. */
#include "unit/clients.h"

#include <errno.h>
#include <sys/param.h>

#define RATE "[metrics]\nrate = r1 / duration_time / 1000\n"

static double interval_of(struct client *client)
{
    fetch(client, "metric.rate formula.interval.metric.rate");
    return fetched("formula.interval.metric.rate", NULL);
}

TEST(each_client_has_its_own_interval)
{
    struct client *logger, *dashboard;

    fixture_use("sparse");
    logger = serve(RATE "count = r1\n");
    dashboard = new_client();
    fetch(logger, "metric.rate metric.count");
    fetch(dashboard, "metric.rate");
    for (int second = 0; second < 60; second++) {
        fixture_wait(1000);
        assert_near(interval_of(dashboard), 1, 1e-6);
        assert_near(fetched("metric.rate", "cpu2"), true_rate(1, 2), 1e-6);
    }
    assert_near(interval_of(logger), 60, 1e-6);
    fixture_wait(5000);
    assert_near(fetch_one(logger, "metric.count", "cpu9"), 65000 * true_rate(1, 9), 1e-6);
    assert_near(interval_of(logger), 5, 1e-6);
}

/* As a pminfo or a scrape does, it connects, fetches once, and goes. */
static double scrape(void)
{
    struct client *client = new_client();
    double seconds = interval_of(client);

    client_free(client, fixture.collector);
    fixture.agent.clients.count--;
    return seconds;
}

TEST(a_first_fetch_gets_the_window_whatever_others_do)
{
    struct client *logger;

    fixture_use("sparse");
    logger = serve(RATE);
    assert_in_range(scrape(), 1, 2);
    fixture_wait(60000);
    for (int step = 0; step < 2000; step++) {
        uint64_t action = random_below(20);
        double seconds;

        fixture_wait(random_below(action ? 20000 : 400000));
        if (action == 1)
            fixture_reload(PICK(RATE, RATE "other = r2 / r1\n", "[dynamic]\nr7\n" RATE));
        else if (action < 6)
            fetch(logger, PICK("version", "metric.rate"));
        seconds = action < 10 ? 60 : scrape();
        assert_true(seconds >= 60 && seconds < 120.1);
    }
}

TEST(while_somebody_fetches_it_is_little_more_than_the_window)
{
    struct client *logger;

    fixture_use("sparse");
    logger = serve("[agent]\nwindow = 20s\n" RATE);
    for (int second = 0; second < 200; second++) {
        fixture_wait(1000);
        fetch(logger, "version");
        assert_true(collector_due(fixture.collector) > clock_now() + 10 * SECOND);
        if (second > 20)
            assert_in_range(scrape(), 20, 26);
    }
}

/* The simulated rates are steady, so only the lengths tell the intervals apart. */
TEST(every_metric_of_a_slow_scrape_has_one_interval)
{
    static const char *const names[] = {"metric.count", "metric.total.count", "metric.same"};
    struct client *scraper, *logger;
    double seconds;

    fixture_use("sparse");
    logger = serve(RATE "count = r1\nsame = 0 * r2 + r1\n");
    fixture_wait(118000);
    seconds = interval_of(scraper = new_client());
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fixture_wait(4000);
        scrape();
        fetch(logger, "metric.count");
        fixture_reload(RATE "count = r1\nsame = 0 * r2 + r1\nnew = r3\nlate = r1\n");
        assert_near(fetch_one(scraper, names[i], i == 1 ? NULL : "cpu0"),
                    1000 * seconds * (i == 1 ? true_total(1) : true_rate(1, 0)), 1e-4);
    }
    assert_near(fetch_one(scraper, "formula.interval.metric.total.rate", NULL), seconds, 1e-9);
    /* Its own next interval goes on from there. */
    assert_near(interval_of(scraper), 12, 0.001);
    fixture_wait(30000);
    assert_near(fetch_one(scraper, "formula.interval.metric.late", NULL), 101, 0.01);
}

TEST(the_window_goes_on_when_a_reload_gives_a_formula_another_copy_of_its_event)
{
    const char *pair = "x = (r1 + r2 + r3) / r4\n", *first = "a = (r5 + r6 + r7) / r4\n";
    struct client *logger;

    fixture_use("sparse");
    logger = serve(pool_printf(&fixture.pool, "[metrics]\n%s", pair));
    for (int reload = 0; reload < 4; reload++) {
        fetch(logger, "metric.x formula.interval.metric.x");
        fixture_wait(70000);
        fixture_reload(
            pool_printf(&fixture.pool, "[metrics]\n%s%s", reload % 2 ? "" : first, pair));
        fixture_wait(100);
        for (int own = 0; own < 2; own++) {
            fetch(own ? logger : new_client(), "metric.x formula.interval.metric.x");
            assert_true(fetched("formula.interval.metric.x", NULL) >= 60);
            assert_near(fetched("metric.x", "cpu0"), 3006.0 / 1004, 1e-3);
        }
    }
}

TEST(the_agent_wakes_once_a_window_and_only_for_formulas)
{
    uint64_t reads;

    fixture_use("sparse");
    interval_of(serve(RATE));
    reads = simulated.reads;
    fixture_wait(3600000);
    assert_int_equal(simulated.reads - reads, 60 * collector_events(fixture.collector)->cpus.count);
    agent_pause(&fixture.agent, true);
    fixture_wait(1000);
    assert_true(collector_due(fixture.collector) == NEVER);
    serve("[dynamic]\nr1\n");
    assert_true(collector_due(fixture.collector) == NEVER);
}

TEST(an_interval_with_a_pause_has_no_value)
{
    struct client *client;

    fixture_use("sparse");
    interval_of(client = serve(RATE));
    fixture_wait(60000);
    agent_pause(&fixture.agent, true);
    fixture_wait(100);
    assert_true(isnan(fetch_one(new_client(), "metric.rate", NULL)));
    agent_pause(&fixture.agent, false);
    fixture_wait(2000);
    assert_true(isnan(interval_of(client)) && isnan(fetched("metric.rate", NULL)));
    fixture_wait(1000);
    assert_near(fetch_one(client, "metric.rate", "cpu0"), true_rate(1, 0), 1e-6);
    fixture_wait(56000);
    assert_true(isnan(interval_of(new_client())) && isnan(fetched("metric.rate", NULL)));
    fixture_wait(2000);
    assert_near(interval_of(new_client()), 61, 0.01);
}

TEST(an_interval_with_hotplug_has_no_value)
{
    struct client *client;

    fixture_use("sparse");
    fetch(client = serve(RATE), "metric.total.rate");
    fixture_wait(1000);
    fixture_hotplug(9, false, "0-3,8,10-11", true);
    fixture_wait(1000);
    assert_true(isnan(fetch_one(client, "metric.total.rate", NULL)));
    fixture_wait(1000);
    assert_near(fetch_one(client, "metric.total.rate", NULL), true_total(1), 1e-6);
    assert_true(isnan(fetch_one(new_client(), "metric.total.rate", NULL)));
    fixture_wait(60000);
    assert_near(fetch_one(new_client(), "metric.total.rate", NULL), true_total(1), 1e-3);
}

TEST(a_failed_read_takes_the_values_on_both_sides_of_it)
{
    struct client *client;

    fixture_use("sparse");
    interval_of(client = serve(RATE));
    for (int fetches = 0; fetches < 3; fetches++) {
        fixture_wait(1000);
        simulated.read_error = fetches ? 0 : EIO;
        assert_int_equal(isnan(fetch_one(client, "metric.rate", "cpu0")) != 0, fetches < 2);
    }
}

TEST(an_interval_goes_on_through_a_reload)
{
    struct client *client;

    fixture_use("sparse");
    interval_of(client = serve(RATE));
    fixture_wait(10000);
    fixture_reload("[dynamic]\nr7\n" RATE "other = r2 / duration_time / 1000\n");
    fixture_wait(10000);
    assert_near(interval_of(client), 20, 0.001);
    assert_near(fetched("metric.rate", "cpu8"), true_rate(1, 8), 1e-4);
    assert_near(fetch_one(client, "metric.other", "cpu8"), true_rate(2, 8), 1e-4);
    fixture_reload("[metrics]\nrate = r3 / duration_time / 1000\n");
    fixture_wait(3000);
    assert_near(interval_of(client), 3, 0.001);
    assert_near(fetched("metric.rate", "cpu8"), true_rate(3, 8), 1e-4);
}

TEST(a_client_s_state_is_bounded_and_freed)
{
    struct client *client;
    size_t snapshot, most = 0;

    fixture_use("sparse");
    client = serve(RATE "other = r2\n");
    snapshot = collector_status(fixture.collector).snapshot_bytes;
    for (int second = 0; second < 1000; second++) {
        struct client *scraper = new_client();

        fixture_wait(1000);
        interval_of(client);
        interval_of(scraper);
        client_free(scraper, fixture.collector);
        fixture.agent.clients.count--;
        most = MAX(most, collector_status(fixture.collector).snapshot_bytes);
    }
    assert_in_range(most, 2 * snapshot, (WINDOW_STEPS + 3) * snapshot);
    client_free(client, fixture.collector);
    assert_int_equal(collector_status(fixture.collector).snapshot_bytes,
                     fixture.collector->snapshots.window.count * snapshot);
}

TEST(when_memory_is_full_only_new_clients_lose_their_own_interval)
{
    const size_t taken = (64 << 20) - 5000;
    struct client *first, *last = NULL;

    fixture_use("sparse");
    interval_of(first = serve(RATE));
    fixture.collector->snapshots.bytes += taken;
    while (!fixture.agent.baselines_refused)
        interval_of(last = new_client());
    fixture_wait(15000);
    assert_near(interval_of(first), 15, 0.001);
    assert_near(interval_of(last), 16, 0.01);
    fixture_wait(2000);
    assert_near(interval_of(first), 2, 0.001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_client_has_its_own_interval),
        FIXTURE_TEST(a_first_fetch_gets_the_window_whatever_others_do),
        FIXTURE_TEST(while_somebody_fetches_it_is_little_more_than_the_window),
        FIXTURE_TEST(every_metric_of_a_slow_scrape_has_one_interval),
        FIXTURE_TEST(the_window_goes_on_when_a_reload_gives_a_formula_another_copy_of_its_event),
        FIXTURE_TEST(the_agent_wakes_once_a_window_and_only_for_formulas),
        FIXTURE_TEST(an_interval_with_a_pause_has_no_value),
        FIXTURE_TEST(an_interval_with_hotplug_has_no_value),
        FIXTURE_TEST(a_failed_read_takes_the_values_on_both_sides_of_it),
        FIXTURE_TEST(an_interval_goes_on_through_a_reload),
        FIXTURE_TEST(a_client_s_state_is_bounded_and_freed),
        FIXTURE_TEST(when_memory_is_full_only_new_clients_lose_their_own_interval),
    };

    return cmocka_run_group_tests_name("intervals", tests, NULL, NULL);
}
