/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A collector on a described machine and the simulated kernel, with what tests ask of it. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "collector/health.h"
#include "collector/private.h"
#include "common/clock.h"
#include "metrics/agent.h"
#include "unit/simulated.h"

/* cmocka 2 warns of this name, and cmocka 1 lacks the new one. */
#ifdef assert_uint_in_range
#undef assert_in_range
#define assert_in_range assert_uint_in_range
#endif

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)
#define TEST(name) static void name(void **unused __attribute__((unused)))

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_near(value, expected, tolerance)                                                    \
    check_near(value, expected, tolerance, __FILE__, __LINE__)

extern struct fixture {
    struct pool pool;
    const char *directory, *config_path, *sysfs;
    struct agent agent;
    struct collector *collector; /* NULL until started */
    bool old_names;
} fixture;

/* How often the code under test has called malloc() or calloc(). */
extern size_t allocations;

int fixture_setup(void **unused);
int fixture_teardown(void **unused);

void check_contains(const char *text, const char *part, const char *file, int line);
/* The tolerance is a fraction of what is expected. */
void check_near(double value, double expected, double tolerance, const char *file, int line);
/* The same numbers in every run. */
uint64_t random_below(uint64_t bound);
#define PICK(...)                                                                                  \
    pick((const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__})))
const char *pick(const char *const *choices, size_t count);

/* Takes a private copy of a machine of qa/helpers/machines. */
void fixture_use(const char *machine);
/* A path is relative to the fixture's directory, in which the machine is "sys". NULL removes it. */
void fixture_write(const char *path, const char *content);
/* Stops any earlier collector. */
void fixture_start(const char *config);
void fixture_reload(const char *config);
/* Lets time pass, and does what falls due, as the daemon would. */
void fixture_wait(uint64_t milliseconds);
/* Reads every group, as a client's fetch would. */
void fixture_fetch(void);
/* Rewrites the online CPUs, and tells the kernel and, with `uevent`, the collector. */
void fixture_hotplug(int cpu, bool online, const char *online_cpus, bool uevent);

/* NULL if it is not served. */
struct series *fixture_series(const char *name);
/* As of the last fetch; NAN if it has none. A machine total's instance is NULL. */
double fixture_value(const char *name, const char *instance);
/* Counts per millisecond over the next second. */
double fixture_rate(const char *name, const char *instance);
double fixture_true_rate(const char *name, int cpu);
const char *fixture_state(const char *name);
const struct evsel *fixture_evsel(const char *name);

/* These list things as one text, separated by spaces. */
const char *fixture_names(void);
const char *fixture_instances(const char *name);
/* The groups on one CPU: "a b | c" */
const char *fixture_groups(int cpu);
/* A line for each, as "error 3: cause; cure". */
const char *fixture_problems(void);
