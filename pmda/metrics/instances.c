/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers questions about an instance domain: its instances, and their labels. */
#include "metrics/agent.h"

#include "common/text.h"

/* As everywhere in PCP, a name's first word is enough, unless another name is exactly that. */
static const struct instance *find(const struct domain *domain, int id, const char *name)
{
    const struct instance *by_first_word = NULL;

    list_each (each, &domain->instances) {
        const struct instance *instance = *each;

        if (name ? strcmp(instance->name, name) == 0 : instance->id == id)
            return instance;
        if (name && !by_first_word && strlen(name) == strcspn(instance->name, " ") &&
            strncmp(instance->name, name, strlen(name)) == 0)
            by_first_word = instance;
    }
    return by_first_word;
}

int domain_instances(const struct domain *domain, int id, const char *name, pmInResult **result)
{
    bool all = id == (int)PM_IN_NULL && !name;
    const struct instance *one = all ? NULL : find(domain, id, name);
    size_t count = all ? domain->instances.count : 1;
    pmInResult *answer;

    if (!all && !one)
        return PM_ERR_INST;
    *result = answer = memory_checked(calloc(1, sizeof(*answer)));
    answer->indom = domain->indom;
    answer->numinst = (int)count;
    if (all || name)
        answer->instlist = memory_checked(calloc(count + 1, sizeof(int)));
    if (!name)
        answer->namelist = memory_checked(calloc(count + 1, sizeof(char *)));
    for (size_t i = 0; i < count; i++) {
        const struct instance *instance = one ?: domain->instances.at[i];

        if (answer->instlist)
            answer->instlist[i] = instance->id;
        if (answer->namelist)
            answer->namelist[i] = memory_checked(strdup(instance->name));
    }
    return 0;
}

void domain_label(const struct domain *domain, pmLabelSet **labels)
{
    if (domain->kind == DOMAIN_CPUS)
        pmdaAddLabels(labels, "{\"device_type\":\"cpu\",\"indom_name\":\"per cpu\"}");
}

/* A cgroup's name may hold any byte but '/' and a newline. */
static const char *json_text(struct pool *pool, const char *text)
{
    char *json = pool_alloc(pool, strlen(text) + 1, sizeof("\\u0000")), *end = json;

    for (size_t size; *text; text += size ?: 1) {
        size = text_character_size(text);
        if (!size || (unsigned char)*text < ' ' || *text == 0x7f)
            end += sprintf(end, "\\u%04x", (unsigned char)*text);
        else
            end = mempcpy(strchr("\"\\", *text) ? stpcpy(end, "\\") : end, text, size);
    }
    return json;
}

static void label_instance(const struct domain *domain, const struct instance *instance,
                           pmLabelSet **labels)
{
    static const char *const names[DOMAIN_KINDS] = {[DOMAIN_UNITS] = "unit",
                                                    [DOMAIN_CGROUPS] = "cgroup",
                                                    [DOMAIN_GROUPS] = "group",
                                                    [DOMAIN_EVENTS] = "event"};
    struct pool scratch = {0};

    if (domain->kind == DOMAIN_CPUS)
        pmdaAddLabels(labels, "{\"cpu\":%d}", instance->cpu);
    else if (names[domain->kind])
        pmdaAddLabels(labels, "{\"%s\":\"%s\"}", names[domain->kind],
                      json_text(&scratch, instance->name));
    pool_free(&scratch);
}

int domain_label_instances(const struct domain *domain, pmLabelSet **labels)
{
    size_t count = domain->kind == DOMAIN_PROBLEMS ? 0 : domain->instances.count;

    *labels = count ? memory_checked(calloc(count, sizeof(**labels))) : NULL;
    for (size_t i = 0; i < count; i++) {
        pmLabelSet *one = NULL;

        label_instance(domain, domain->instances.at[i], &one);
        if (one) {
            pmdaAddLabelFlags(one, PM_LABEL_INSTANCES);
            (*labels)[i] = *one;
            free(one);
        }
        (*labels)[i].inst = (unsigned)domain->instances.at[i]->id;
    }
    return (int)count;
}
