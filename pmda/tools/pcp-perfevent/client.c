/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/client.h"

#include <err.h>
#include <math.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/pcp-perfevent/archive_set.h"

/* Of the set of archives that was opened last, where libpcp may not know them all. */
static struct archive_names names_of_set;

/* Each question to a live agent is a round trip, so answers are kept until the next listing. */
static struct {
    struct pool pool;
    struct table listed; /* the set of names in the last listing */
    struct table descs;  /* a pmDesc for each name */
} answers;

static int lost_contact;

static void forget_answers(void)
{
    pool_free(&answers.pool);
    memset(&answers, 0, sizeof(answers));
}

static bool is_live(void)
{
    return pmGetPMNSLocation() == PMNS_REMOTE;
}

int client_connect(const struct invocation *invocation)
{
    forget_answers();
    return pmNewContext(PM_CONTEXT_HOST, invocation->host);
}

/* pmcd then answers in the agent's place. */
static bool is_not_ready(void)
{
    const char *name = "perfevent.status.reloads";
    pmID pmid;

    return pmLookupName(1, &name, &pmid) == PM_ERR_AGAIN;
}

int client_require_agent(const struct invocation *invocation)
{
    int context = client_connect(invocation);
    struct pool scratch = {0};

    if (context < 0)
        errx(EXIT_FAILURE, "cannot reach pmcd on %s (%s); start it", invocation->host,
             pmErrStr(context));
    if (is_not_ready())
        errx(EXIT_FAILURE, "the agent is busy with a slow reload, or with loading its BPF program; "
                           "try again when that is done");
    if (!client_text(&scratch, "perfevent.status.config.file"))
        errx(EXIT_FAILURE, "%s; run Install",
             client_text(&scratch, "perfevent.version")
                 ? "pmcd is running the stock perfevent agent"
                 : "no perfevent agent answers");
    pool_free(&scratch);
    return context;
}

int client_open_archive(const char *name, struct time_span *span)
{
    int context, error;
    pmLogLabel label;
    pcp_time end;

    pool_free(&names_of_set.pool);
    names_of_set = archive_set_names(name);
    error = context = pmNewContext(PM_CONTEXT_ARCHIVE, name);
    if (error < 0 || (error = pmGetArchiveLabel(&label)) < 0 ||
        (error = pmGetArchiveEnd(&end)) < 0) {
        warnx("cannot read the archive %s (%s); name one that pmlogger wrote", name,
              pmErrStr(error));
        pmDestroyContext(context);
        return error;
    }
    /* Before PCP 7 the end is rounded down to a microsecond. */
    *span = (struct time_span){pcp_time_to_ns(label_start(&label)),
                               pcp_time_to_ns(end) + PCP_TIME_NANOSECONDS};
    return context;
}

const char *client_host(struct pool *pool)
{
    char host[MAXHOSTNAMELEN];

    pmGetContextHostName_r(pmWhichContext(), host, sizeof(host));
    return text_sanitize(pool_slice(pool, host, strnlen(host, sizeof(host))));
}

/* Times up to this, and sums of two, fit in 64 bits as nanoseconds. */
static int64_t bounded(pcp_time time)
{
    return (double)time.tv_sec < 4e9 ? pcp_time_to_ns(time) : INT64_MAX;
}

struct time_span client_window(const struct invocation *invocation, struct time_span whole)
{
    const pmOptions *options = invocation->pcp;
    const char *from = options->start_optarg ?: options->origin_optarg;
    const char *to = options->finish_optarg;
    pcp_time first = pcp_time_from_ns(whole.start);
    pcp_time last = pcp_time_from_ns(whole.end - PCP_TIME_NANOSECONDS), start, end, origin;
    char *message;

    if ((options->tzflag     ? pmNewContextZone()
         : options->timezone ? pmNewZone(options->timezone)
                             : 0) < 0)
        errx(EXIT_FAILURE, "cannot use that time zone; leave out -z and -Z");
    if (pmParseTimeWindow(from, to, NULL, NULL, &first, &last, &start, &end, &origin, &message) <
        0) {
        warnx("%s", text_trim(message));
        free(message);
        errx(EXIT_USAGE, "'%s%s%s' is not a %s; give times such as @14:30, +10min or -1hour",
             from ?: "", from && to ? " to " : "", to ?: "", from && to ? "period" : "time");
    }
    return (struct time_span){bounded(start), to ? bounded(end) : whole.end};
}

double client_real(const pmValueSet *set, const pmValue *value, int type)
{
    pmAtomValue atom;

    return pmExtractValue(set->valfmt, value, type, &atom, PM_TYPE_DOUBLE) < 0 ? NAN : atom.d;
}

static const char *text_of(struct pool *pool, const pmValueSet *set, const pmValue *value)
{
    if (set->valfmt == PM_VAL_INSITU)
        return pool_printf(pool, "%d", value->value.lval);
    if (value->value.pval->vtype == PM_TYPE_STRING)
        return pool_copy(pool, value->value.pval->vbuf);
    return pool_printf(pool, "%.19g", client_real(set, value, value->value.pval->vtype));
}

/* An unknown or refused metric is an answer, and any other error is none. */
static void note_error(int error)
{
    if (error != PM_ERR_NAME && error != PM_ERR_PMID && error != PM_ERR_PERMISSION)
        lost_contact = error;
}

int client_take_error(void)
{
    int error = lost_contact;

    lost_contact = 0;
    return error;
}

sample_list *client_fetch(struct pool *pool, const char *const *names, size_t count)
{
    sample_list *lists = pool_alloc(pool, count, sizeof(*lists));
    pmID *pmids = pool_alloc(pool, count, sizeof(*pmids));
    int error = pmLookupName((int)count, (const char **)names, pmids);
    pmResult *result;

    if (error < 0 || (error = pmFetch((int)count, pmids, &result)) < 0) {
        note_error(error);
        return lists;
    }
    for (size_t i = 0; i < count; i++) {
        const pmValueSet *set = result_set(result, (int)i);

        if (set->numval < 0)
            note_error(set->numval);
        for (const pmValue *value = set->vlist; value - set->vlist < set->numval; value++)
            list_add(pool, &lists[i], {value->inst, text_of(pool, set, value)});
    }
    pmFreeResult(result);
    return lists;
}

const char *client_text(struct pool *pool, const char *name)
{
    const sample_list *samples = client_fetch(pool, &name, 1);

    return samples->count ? samples->at[0].text : NULL;
}

uint64_t client_number(struct pool *pool, const char *name)
{
    return strtoull(client_text(pool, name) ?: "0", NULL, 10);
}

int client_store(const char *name, int value)
{
    pmValueSet set = {
        .numval = 1, .valfmt = PM_VAL_INSITU, .vlist = {{.inst = PM_IN_NULL, .value.lval = value}}};
    int error = pmLookupName(1, &name, &set.pmid);

    return error < 0 ? error : pmStore(&(pmResult){.numpmid = 1, .vset = {&set}});
}

struct traversal {
    struct pool *pool;
    const char *prefix;
    text_list names;
};

static void add_name(const char *name, void *state)
{
    struct traversal *traversal = state;
    const char *rest = text_after(name, traversal->prefix);

    /* pmcd lists an empty dynamic subtree as if it were a metric. */
    if (rest && *rest == '.')
        list_add(traversal->pool, &traversal->names, pool_copy(traversal->pool, name));
}

text_list client_names(struct pool *pool, const char *prefix)
{
    struct traversal traversal = {.pool = pool, .prefix = prefix};

    list_each (name, &names_of_set.names)
        add_name(*name, &traversal);
    if (!names_of_set.names.count)
        pmTraversePMNS_r(prefix, add_name, &traversal);
    if (is_live()) {
        forget_answers();
        list_each (name, &traversal.names)
            table_add_text(&answers.pool, &answers.listed, *name);
    }
    return traversal.names;
}

/* The agent lets a client on another host look up a removed metric, but does not list it. */
static bool is_listed(const char *name)
{
    char **children = NULL;
    int count;

    if (table_get_text(&answers.listed, name))
        return true;
    count = pmGetChildren(name, &children);
    free(children);
    return count >= 0;
}

static bool describe_live(const char *name, pmDesc *desc)
{
    pmDesc *known = table_get_text(&answers.descs, name);
    pmID pmid;

    if (!known) {
        if (pmLookupName(1, &name, &pmid) != 1 || !is_listed(name) || pmLookupDesc(pmid, desc) < 0)
            return false;
        known = table_get_or_add(&answers.pool, &answers.descs, name, strlen(name), sizeof(*known));
        *known = *desc;
    }
    *desc = *known;
    return true;
}

bool client_describe(const char *name, pmDesc *desc)
{
    const pmID *in_set = table_get_text(&names_of_set.pmids, name);
    pmID pmid;

    if (is_live())
        return describe_live(name, desc);
    if (pmLookupName(1, &name, &pmid) == 1)
        return pmLookupDesc(pmid, desc) >= 0;
    return in_set && pmLookupDesc(*in_set, desc) >= 0;
}

struct table client_labels(struct pool *pool, pmID pmid)
{
    struct table labels = {0};
    pmLabelSet *set;
    int sets = pmGetItemLabels(pmid, &set);

    if (sets <= 0)
        return labels;
    for (int i = 0; i < set->nlabels; i++) {
        const pmLabel *label = &set->labels[i];
        char *value = pool_slice(pool, set->json + label->value, label->valuelen);

        table_put_copy(pool, &labels, set->json + label->name, label->namelen,
                       text_sanitize(text_unquote(value)));
    }
    pmFreeLabelSets(set, sets);
    return labels;
}

const char *client_label(struct pool *pool, pmID pmid, const char *name)
{
    const struct table labels = client_labels(pool, pmid);

    return table_get_text(&labels, name);
}

char *client_help(struct pool *pool, pmID pmid)
{
    char *text, *copy;

    if (pmLookupText(pmid, PM_TEXT_HELP, &text) < 0)
        return pool_copy(pool, "");
    copy = pool_copy(pool, text);
    free(text);
    return copy;
}

static int by_id(const void *a, const void *b)
{
    return THREE_WAY(((const struct named_instance *)a)->id,
                     ((const struct named_instance *)b)->id);
}

instance_list client_instances(struct pool *pool, pmInDom indom)
{
    instance_list instances = {0};
    int *ids, count;
    char **names;

    if (indom == PM_INDOM_NULL) {
        list_add(pool, &instances, {(int)PM_IN_NULL, ""});
        return instances;
    }
    count = pmGetInDom(indom, &ids, &names);
    for (int i = 0; i < count; i++)
        list_add(pool, &instances, {ids[i], text_sanitize(pool_copy(pool, names[i]))});
    if (count > 0) {
        free(ids);
        free(names);
    }
    list_sort(&instances, by_id);
    return instances;
}

const struct named_instance *instances_find(const instance_list *instances, int id)
{
    if (!instances->count)
        return NULL;
    return bsearch(&(struct named_instance){.id = id}, instances->at, instances->count,
                   sizeof(*instances->at), by_id);
}

int64_t client_utc_offset(int64_t time)
{
    time_t seconds = pcp_time_from_ns(time).tv_sec;
    struct tm local;

    return (timegm(pmLocaltime(&seconds, &local)) - seconds) * (int64_t)SECOND;
}

static const char *format_time(struct pool *pool, bool is_zone, int64_t time)
{
    time_t seconds = pcp_time_from_ns(time).tv_sec;
    struct tm local;
    char text[64];

    return pool_slice(
        pool, text,
        strftime(text, sizeof(text), is_zone ? "%Z" : "%F %T", pmLocaltime(&seconds, &local)));
}

const char *client_zone_name(struct pool *pool, int64_t time)
{
    return format_time(pool, true, time);
}

const char *client_format_time(struct pool *pool, int64_t time)
{
    return format_time(pool, false, time);
}
