/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report's search for changes, on seeded sequences. */
#include <stdlib.h>

#include "tools/pcp-perfevent/excursions.h"
#include "tools/pcp-perfevent/quantile.h"
#include "unit/fixture.h"

enum {
    LENGTH = 1440,
    ROUNDS = 200
};

static float values[LENGTH];
static float gaps[LENGTH];

static double uniform(void)
{
    return (double)random_below(1000001) / 1e6;
}

static int by_value(const void *a, const void *b)
{
    return THREE_WAY(*(const float *)a, *(const float *)b);
}

TEST(a_quantile_is_that_of_the_sorted_numbers)
{
    assert_true(isnan(quantile((float[]){NAN}, 1, 0.5)));
    for (int round = 0; round < ROUNDS; round++) {
        size_t count = 1 + random_below(50), numbers = 0, rank;
        float sorted[LENGTH];

        for (size_t i = 0; i < count; i++) {
            values[i] = i && !random_below(4) ? NAN : (float)random_below(20);
            if (!isnan(values[i]))
                sorted[numbers++] = values[i];
        }
        qsort(sorted, numbers, sizeof(*sorted), by_value);
        rank = random_below(numbers);
        assert_true(quantile(values, count, 1) == sorted[numbers - 1]);
        assert_near(1 + quantile(values, count, (double)rank / fmax((double)numbers - 1, 1)),
                    1 + sorted[rank], 1e-9);
        assert_true(quantile(values, count, 0.5) ==
                    (sorted[numbers / 2] + sorted[(numbers - 1) / 2]) / 2);
    }
}

/* A day's cycle between 30 and 70, with autocorrelated noise and a few spikes. */
static void make_quiet_day(void)
{
    double noise = 0, phase = 2 * M_PI * uniform();

    for (size_t i = 0; i < LENGTH; i++) {
        noise = 0.7 * noise + 3 * (uniform() - 0.5);
        values[i] = (float)(50 + 20 * sin(phase + 2 * M_PI * (double)i / LENGTH) + noise);
        if (i % 100 == 50)
            values[i] += (float)random_below(60);
    }
}

static excursion_list search(size_t count)
{
    const struct sequence sequence = {values, gaps, count, {5, 0.1}, 8};

    return find_excursions(&fixture.pool, &sequence, 1);
}

TEST(a_quiet_day_has_no_excursion)
{
    for (int round = 0; round < ROUNDS; round++) {
        make_quiet_day();
        assert_int_equal(search(LENGTH).count, 0);
    }
}

TEST(a_pulse_is_found_within_a_sample_whatever_its_length)
{
    for (int round = 0; round < ROUNDS; round++) {
        size_t length = 3 + random_below(random_below(2) ? 10 : 400);
        size_t first = 10 + random_below(LENGTH - length - 20);
        excursion_list found;

        make_quiet_day();
        for (size_t i = first; i < first + length; i++)
            values[i] += 30;
        found = search(LENGTH);
        assert_int_equal(found.count, 1);
        /* A spike one sample away from a step cannot be told from a part of the pulse. */
        assert_in_range(found.at[0].first, first - 2, first + 1);
        assert_in_range(found.at[0].end, first + length - 1, first + length + 2);
        assert_true(found.at[0].step > 0);
    }
}

TEST(any_sequence_gives_excursions_that_lie_within_it)
{
    for (int round = 0; round < 10 * ROUNDS; round++) {
        size_t count = random_below(80), steadiness = 1 + random_below(10);
        excursion_list found;

        for (size_t i = 0; i < count; i++) {
            values[i] = i && random_below(steadiness) ? values[i - 1] : (float)random_below(100);
            gaps[i] = random_below(30) ? 0 : (float)random_below(5);
        }
        found = search(count);
        list_each (excursion, &found) {
            assert_in_range(excursion->end, excursion->first + 1, count);
            assert_true(!excursion->steps_in || excursion->first >= 2);
            assert_true(!excursion->steps_out || excursion->end + 2 <= count);
        }
    }
    memset(gaps, 0, sizeof(gaps));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_quantile_is_that_of_the_sorted_numbers),
        FIXTURE_TEST(a_quiet_day_has_no_excursion),
        FIXTURE_TEST(a_pulse_is_found_within_a_sample_whatever_its_length),
        FIXTURE_TEST(any_sequence_gives_excursions_that_lie_within_it)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
