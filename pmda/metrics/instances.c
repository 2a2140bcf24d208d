/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/instances.h"

#include <sys/param.h>

#include "common/clock.h"
#include "metrics/access.h"
#include "metrics/label.h"

#define ANY_INSTANCE ((int)PM_IN_NULL)

/* Lets through the rows that a client may see, and that were served at some time in a period. */
struct row_filter {
    struct selection selection;
    uint64_t since, until;
};

static bool passes(const struct row *row, struct row_filter filter)
{
    bool was_served = row->is_served || row->hidden_at >= filter.since;

    return was_served && row->first_served_at <= filter.until &&
           access_allows(filter.selection, row);
}

static void add_row(struct indom *copy, struct pool *pool, const struct row *row)
{
    const char *name = copy->kind == INDOM_NAMES ? row->alias : row->name;
    struct instance *instance;

    if (!name)
        return;
    instance = pool_new(pool, struct instance);
    *instance = (struct instance){row->instance_id, name, NO_CPU, copy->instances.count};
    list_add(pool, &copy->instances, instance);
}

/* Of the rows that were removed since that time. NULL if there is none. */
static const struct row *oldest_removed(const struct rows *rows, uint64_t since)
{
    const struct row *row, *oldest = NULL;

    TAILQ_FOREACH_REVERSE (row, &rows->removed, removed_rows, removed_link) {
        if (row->hidden_at < since)
            break;
        oldest = row;
    }
    return oldest;
}

/* A path that has come back has two rows. The client has fetched the older, so it gets that one. */
static void add_all_rows(struct indom *copy, struct pool *pool, struct row_filter filter)
{
    const struct row *removed = oldest_removed(copy->rows, filter.since);
    struct table removed_names = {0};

    for (; removed; removed = TAILQ_NEXT(removed, removed_link))
        if (passes(removed, filter) && table_add_text(pool, &removed_names, removed->name))
            add_row(copy, pool, removed);
    rows_each (const struct row, row, copy->rows) {
        bool is_shadowed = removed_names.count && table_get_text(&removed_names, row->name);

        if (!is_shadowed && passes(row, filter))
            add_row(copy, pool, row);
    }
}

/* pmproxy asks for each new instance by its id, so that must not take a walk through them all. */
static void add_row_with_id(struct indom *copy, struct pool *pool, int id, struct row_filter filter)
{
    const struct row *row = table_get(&copy->rows->by_instance_id, &id, sizeof(id));

    if (row && passes(row, filter))
        add_row(copy, pool, row);
}

/* A listing is never refused and never waits, since pmlogger exits if one fails. */
static struct row_filter filter_for(struct agent *agent, const struct indom *indom, uint64_t since)
{
    uint64_t until = agent_needs_hold(agent) ? hold_time(&agent->hold, agent->collector) : NEVER;
    struct selection all = {.all = true};

    return (struct row_filter){access_narrow(agent->client, indom, all), MIN(since, until), until};
}

static bool was_ever_served(const struct agent *agent, pmInDom indom_id)
{
    return (int)pmInDom_domain(indom_id) == agent->pcp_domain &&
           ids_name(&agent->ids, ID_INDOM, pmInDom_serial(indom_id));
}

/*
 * The indom as this client should see it: if it has changed since the client's fetch, with the
 * instances that were in that result. One that is no longer in use is empty. NULL if there never
 * was one. Given an instance's id, it may lack the other instances.
 */
static const struct indom *visible_indom(struct agent *agent, struct pool *pool, pmInDom indom_id,
                                         int id)
{
    const struct indom *current = catalog_indom(agent->catalog, indom_id);
    bool is_late = client_is_late(agent->client, indom_id, current);
    uint64_t since = is_late ? agent->client->fetched_at : NEVER;
    struct indom *copy;

    if (current && !is_late && !current->rows)
        return current;
    if (!current && !was_ever_served(agent, indom_id))
        return NULL;
    copy = pool_new(pool, struct indom);
    *copy = current ? *current : (struct indom){.id = indom_id};
    copy->instances = (__typeof__(copy->instances)){0};
    for (size_t i = 0; current && i < current->instances.count; i++)
        list_add(pool, &copy->instances, current->instances.at[i]);
    if (copy->rows && id == ANY_INSTANCE)
        add_all_rows(copy, pool, filter_for(agent, copy, since));
    else if (copy->rows)
        add_row_with_id(copy, pool, id, filter_for(agent, copy, since));
    else if (is_late)
        removed_instances_add_to(&agent->removed_instances, since, pool, copy);
    return copy;
}

static bool is_first_word(const char *word, const char *text)
{
    return strlen(word) == strcspn(text, " ") && strncmp(text, word, strlen(word)) == 0;
}

/* As everywhere in PCP, a name's first word is enough, unless another name is exactly that. */
static const struct instance *find(const struct indom *indom, int id, const char *name)
{
    const struct instance *by_first_word = NULL;

    list_each (each, &indom->instances) {
        const struct instance *instance = *each;

        if (name ? strcmp(instance->name, name) == 0 : instance->id == id)
            return instance;
        if (name && !by_first_word && is_first_word(name, instance->name))
            by_first_word = instance;
    }
    return by_first_word;
}

static int make_answer(const struct indom *indom, int id, const char *name, pmInResult **result)
{
    bool all = id == ANY_INSTANCE && !name;
    const struct instance *one = all ? NULL : find(indom, id, name);
    size_t count = all ? indom->instances.count : 1;
    pmInResult *answer;

    if (!all && !one)
        return PM_ERR_INST;
    *result = answer = memory_checked(calloc(1, sizeof(*answer)));
    answer->indom = indom->id;
    answer->numinst = (int)count;
    if (all || name)
        answer->instlist = memory_checked(calloc(count + 1, sizeof(int)));
    if (!name)
        answer->namelist = memory_checked(calloc(count + 1, sizeof(char *)));
    for (size_t i = 0; i < count; i++) {
        const struct instance *instance = one ?: indom->instances.at[i];

        if (answer->instlist)
            answer->instlist[i] = instance->id;
        if (answer->namelist)
            answer->namelist[i] = memory_checked(strdup(instance->name));
    }
    return 0;
}

int agent_instances(struct agent *agent, pmInDom indom_id, int id, const char *name,
                    pmInResult **result)
{
    struct pool scratch = {0};
    const struct indom *indom = visible_indom(agent, &scratch, indom_id, name ? ANY_INSTANCE : id);
    int error = indom ? make_answer(indom, id, name, result) : PM_ERR_INDOM;

    if (!error && id == ANY_INSTANCE && !name)
        client_listed(agent->client, indom);
    pool_free(&scratch);
    return error;
}

/*
 * NULL for an indom of rows, which have no labels. From PCP 6.3.4 on, pmlogger writes the labels of
 * all instances again whenever one changes, and every reader of the archive keeps them in memory.
 */
static const struct indom *labelled_indom(struct agent *agent, struct pool *pool, pmInDom indom_id)
{
    const struct indom *current = catalog_indom(agent->catalog, indom_id);

    return current && current->rows ? NULL : visible_indom(agent, pool, indom_id, ANY_INSTANCE);
}

void agent_label_indom(struct agent *agent, pmInDom indom_id, pmLabelSet **labels)
{
    struct pool scratch = {0};
    const struct indom *indom = labelled_indom(agent, &scratch, indom_id);

    if (indom && indom->kind == INDOM_CPUS)
        pmdaAddLabels(labels, "{\"device_type\":\"cpu\",\"indom_name\":\"per cpu\"}");
    pool_free(&scratch);
}

static const char *const label_names[INDOM_KINDS] = {[INDOM_CPUS] = "cpu",
                                                     [INDOM_UNITS] = "unit",
                                                     [INDOM_GROUPS] = "group",
                                                     [INDOM_EVENTS] = "event"};

static void label_instance(const struct indom *indom, const struct instance *instance,
                           pmLabelSet **labels)
{
    if (indom->kind == INDOM_CPUS)
        pmdaAddLabels(labels, "{\"cpu\":%d}", instance->cpu);
    else
        label_add_text(labels, label_names[indom->kind], instance->name);
}

int agent_label_instances(struct agent *agent, pmInDom indom_id, pmLabelSet **labels)
{
    struct pool scratch = {0};
    const struct indom *indom = labelled_indom(agent, &scratch, indom_id);
    size_t count = indom && label_names[indom->kind] ? indom->instances.count : 0;

    *labels = count ? memory_checked(calloc(count, sizeof(**labels))) : NULL;
    for (size_t i = 0; i < count; i++) {
        pmLabelSet *one = NULL;

        label_instance(indom, indom->instances.at[i], &one);
        if (one) {
            pmdaAddLabelFlags(one, PM_LABEL_INSTANCES);
            (*labels)[i] = *one;
            free(one);
        }
        (*labels)[i].inst = (unsigned)indom->instances.at[i]->id;
    }
    pool_free(&scratch);
    return (int)count;
}
