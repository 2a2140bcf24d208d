/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/archive_list.h"

#include <sys/param.h>

#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/archive.h"

/* A metric is known at a time if it is in some archive within this of that time. */
#define REACH ((int64_t)SECOND * 3600)

void archive_list_close(struct archive_list *list)
{
    if (list->open_name)
        pmDestroyContext(list->context);
    list->open_name = NULL;
}

bool archive_list_open(struct archive_list *list, struct archive_member *member)
{
    if (list->open_name == member->name)
        return pmUseContext(list->context) >= 0;
    archive_list_close(list);
    list->context = client_open_archive(member->name, &member->span);
    if (list->context >= 0) {
        list->open_name = member->name;
        return true;
    }
    if (member->is_named)
        exit(EXIT_FAILURE);
    /* A crash can leave an empty archive. No search tries it again, or is stopped by it. */
    member->span.end = 0;
    return false;
}

/* False if it cannot be read. */
static bool describe(struct pool *pool, struct archive_list *list, struct archive_member *member)
{
    if (!archive_list_open(list, member))
        return false;
    member->host = client_host(pool);
    return true;
}

struct archive_list archive_list_read(struct pool *pool, const char *set)
{
    const archive_member_list members = archive_set_by_time(pool, set);
    struct archive_list list = {0};

    list_each (member, &members)
        if (member->span.end < INT64_MAX || describe(pool, &list, member))
            list_add(pool, &list.members, *member);
    list_sort(&list.members, archive_member_by_start);
    /* Times such as -1hour need the exact end, and -z needs a context. */
    while (list.members.count && !archive_list_open(&list, list_last(&list.members)))
        list.members.count--;
    if (!list.members.count)
        exit(EXIT_FAILURE);
    list.logged.start = list.members.at[0].span.start;
    list_each (member, &list.members) {
        archive_set_check_host(&list.host, member->host);
        list.logged.end = MAX(list.logged.end, member->span.end);
    }
    return list;
}

/* There is always one, even if the span lies outside the logging. */
static archive_member_list members_around(const archive_member_list *members, struct time_span span)
{
    size_t first = 0, end;

    while (first + 1 < members->count && members->at[first].span.end + REACH < span.start)
        first++;
    end = first + 1;
    while (end < members->count && members->at[end].span.start - REACH <= span.end)
        end++;
    return (archive_member_list){members->at + first, end - first, 0};
}

static void open_together(struct pool *pool, struct archive_list *list, archive_member_list members)
{
    struct time_span span = members.at[0].span;
    text_list names = {0};

    list_each (member, &members)
        list_add(pool, &names, member->name);
    if (members.count > 1 || list->open_name != members.at[0].name) {
        archive_list_close(list);
        list->open_name =
            members.count > 1 ? text_join(pool, &names, ",", SIZE_MAX) : members.at[0].name;
        list->context = client_open_archive(list->open_name, &span);
    }
    if (list->context < 0)
        exit(EXIT_FAILURE);
    /* libpcp shows only the labels that were logged before its current time. */
    archive_seek(PM_MODE_BACK, span.end);
}

void archive_list_open_around(struct pool *pool, struct archive_list *list, struct time_span span)
{
    const archive_member_list around = members_around(&list->members, span);

    open_together(pool, list, around);
    /* The agent may have been logged only on other days. */
    if (around.count < list->members.count && !client_names(pool, ROOT).count)
        open_together(pool, list, list->members);
}
