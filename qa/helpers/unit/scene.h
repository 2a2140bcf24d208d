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
#include "common/clock.h"
#include "metrics/agent.h"
#include "unit/simulated.h"

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, scene_setup, scene_teardown)
#define TEST(name) static void name(void **unused __attribute__((unused)))

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_near(value, expected, tolerance)                                                    \
    check_near(value, expected, tolerance, __FILE__, __LINE__)

extern struct scene {
    struct pool pool;
    const char *directory, *config_path, *sysfs;
    struct agent agent;
    struct collector *collector; /* NULL until started */
    bool old_names;
} scene;

/* How often the code under test has called malloc() or calloc(). */
extern size_t allocations;

int scene_setup(void **unused);
int scene_teardown(void **unused);

void check_contains(const char *text, const char *part, const char *file, int line);
/* The tolerance is a fraction of what is expected. */
void check_near(double value, double expected, double tolerance, const char *file, int line);
/* The same numbers in every run. */
uint64_t random_below(uint64_t bound);

/* Takes a private copy of a machine of qa/helpers/machines. */
void scene_use(const char *machine);
/* A path is relative to the scene's directory, in which the machine is "sys". NULL removes it. */
void scene_write(const char *path, const char *content);
/* Stops any earlier collector. */
void scene_start(const char *config);
void scene_reload(const char *config);
/* Lets time pass, and does what falls due, as the daemon would. */
void scene_wait(uint64_t milliseconds);
/* Reads every group, as a client's fetch would. */
void scene_fetch(void);
/* Rewrites the online CPUs, and tells the kernel and, with `uevent`, the collector. */
void scene_plug(int cpu, bool online, const char *online_cpus, bool uevent);

/* NULL if it is not served. */
struct series *scene_series(const char *name);
/* As of the last fetch; NAN if it has none. A machine total's instance is NULL. */
double scene_value(const char *name, const char *instance);
/* Counts per millisecond over the next second. */
double scene_rate(const char *name, const char *instance);
double scene_true_rate(const char *name, int cpu);
const char *scene_state(const char *name);
const struct source *scene_source(const char *name);

/* These list things as one text, separated by spaces. */
const char *scene_names(void);
const char *scene_instances(const char *name);
/* The groups on one CPU: "a b | c" */
const char *scene_groups(int cpu);
/* A line for each, as "error 3: cause; cure". */
const char *scene_problems(void);
