/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/test_group.h"

#include "monitor/kernel.h"

void test_group_start(struct test_group *group, int cpu)
{
    list_each (member, &group->members) {
        member->fd = kernel_open(&(struct open_request){
            .encoding = &member->encoding,
            .cpu = cpu,
            .target = &system_target,
            .leader = group->open_count ? group->members.at[0].fd : NO_LEADER});
        if (member->fd < 0) {
            test_group_close(group);
            return;
        }
        group->open_count++;
    }
    if (kernel_enable(group->members.at[0].fd, true) < 0)
        test_group_close(group);
}

bool test_group_has_run(const struct test_group *group)
{
    uint64_t words[READ_COUNTS + GROUP_MAX];

    return group->open_count &&
           kernel_read(group->members.at[0].fd, words, COUNT_OF(words)) > READ_RUNNING &&
           words[READ_RUNNING];
}

void test_group_close(struct test_group *group)
{
    while (group->open_count)
        kernel_close(group->members.at[--group->open_count].fd);
}

void test_group_clear(struct test_group *group)
{
    test_group_close(group);
    group->members.count = 0;
}
