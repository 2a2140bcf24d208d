/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/instances.h"

#include "metrics/access.h"
#include "metrics/label.h"

/* As everywhere in PCP, a name's first word is enough, unless another name is exactly that. */
static const struct instance *find(const struct indom *indom, int id, const char *name)
{
    const struct instance *by_first_word = NULL;

    list_each (each, &indom->instances) {
        const struct instance *instance = *each;

        if (name ? strcmp(instance->name, name) == 0 : instance->id == id)
            return instance;
        if (name && !by_first_word && strlen(name) == strcspn(instance->name, " ") &&
            strncmp(instance->name, name, strlen(name)) == 0)
            by_first_word = instance;
    }
    return by_first_word;
}

int indom_instances(const struct indom *indom, int id, const char *name, pmInResult **result)
{
    bool all = id == (int)PM_IN_NULL && !name;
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

static void add_row(struct indom *copy, struct pool *pool, const struct row *row)
{
    struct instance *instance = pool_new(pool, struct instance);

    *instance =
        (struct instance){row->instance_id, copy->kind == INDOM_NAMES ? row->alias : row->name,
                          NO_CPU, copy->instances.count};
    if (instance->name)
        list_add(pool, &copy->instances, instance);
}

void indom_add_rows(struct indom *copy, struct pool *pool, struct selection selection,
                    uint64_t since, uint64_t until)
{
    /* A path that has come back has two rows. The client has fetched the older, so it lists that.
     */
    struct table removed_names = {0};
    const struct row *removed, *oldest = NULL;

    TAILQ_FOREACH_REVERSE (removed, &copy->rows->removed, removed_rows, removed_link) {
        if (removed->hidden_at < since)
            break;
        oldest = removed;
    }
    for (removed = oldest; removed; removed = TAILQ_NEXT(removed, removed_link))
        if (removed->first_served_at <= until && access_allows(selection, removed) &&
            table_add_text(pool, &removed_names, removed->name))
            add_row(copy, pool, removed);
    rows_each (const struct row, row, copy->rows) {
        if (oldest && table_get_text(&removed_names, row->name))
            continue;
        if ((row->is_served || row->hidden_at >= since) && row->first_served_at <= until &&
            access_allows(selection, row))
            add_row(copy, pool, row);
    }
}

void indom_label(const struct indom *indom, pmLabelSet **labels)
{
    if (indom->kind == INDOM_CPUS)
        pmdaAddLabels(labels, "{\"device_type\":\"cpu\",\"indom_name\":\"per cpu\"}");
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

/*
 * Instances that come and go have no labels. From PCP 6.3.4 on, pmlogger writes the labels of all
 * instances again whenever one changes, and every reader of the archive keeps them all in memory.
 */
int indom_label_instances(const struct indom *indom, pmLabelSet **labels)
{
    size_t count = label_names[indom->kind] ? indom->instances.count : 0;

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
    return (int)count;
}
