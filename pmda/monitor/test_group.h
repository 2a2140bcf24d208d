/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A group that is opened only to see whether it gets to run. */
#pragma once

#include "common/pool.h"
#include "machine/encoding.h"

#include <stdbool.h>

struct test_member {
    struct encoding encoding;
    int fd;
};

struct test_group {
    LIST(struct test_member) members;
    size_t open_count; /* all of them, or none */
    unsigned counters; /* that it takes */
};

/* The group stays closed if the kernel refuses a member. */
void test_group_start(struct test_group *group, int cpu);
bool test_group_has_run(const struct test_group *group);
void test_group_close(struct test_group *group);
/* Closes it, and forgets its members. */
void test_group_clear(struct test_group *group);
