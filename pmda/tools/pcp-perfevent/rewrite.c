/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmlogrewrite rules that give the stock agent's archives the running agent's identifiers. */
#include <err.h>

#include "common/idset.h"
#include "common/table.h"
#include "common/text.h"
#include "tools/pcp-perfevent/client.h"

/* The agent leaves these instance domains and instance ids free, for use between two passes. */
#define SPARE_SERIAL 0x3f0000u
#define SPARE_INSTANCE 0x100000

struct metric_move {
    const char *name;
    pmDesc from, to;
};

struct indom_move {
    pmInDom from, to;
    const char *rules; /* empty for an indom that stays as it is */
    const char *archive;
    bool in_two_passes;
};

struct instance_move {
    int from, to;
};

typedef LIST(struct instance_move) instance_moves;

struct rewrite {
    struct pool pool;
    int agent;
    text_list archived_names;
    struct table seen_names;
    LIST(struct metric_move) metrics;
    LIST(struct indom_move) indoms;
    struct table targets; /* of the current archive: the instances that each new indom gets */
    bool needs_version_2;
};

static int describe(int context, const char *name, pmDesc *desc)
{
    pmID pmid;
    int status = pmUseContext(context);

    if (status >= 0)
        status = pmLookupName(1, &name, &pmid);
    return status < 0 ? status : pmLookupDesc(pmid, desc);
}

static int by_old_id(const void *a, const void *b)
{
    return THREE_WAY(((const struct instance_move *)a)->from,
                     ((const struct instance_move *)b)->from);
}

/*
 * Version 3 stores an indom as its difference from the one before. PCP 6.0's pmGetInDomArchive()
 * crashes on a large one unless it has been expanded, which a search that finds nothing does.
 */
static void expand_indom(pmInDom indom)
{
    char *name;

    if (pmNameInDomArchive(indom, (int)PM_IN_NULL, &name) >= 0)
        free(name);
}

/* Stock numbers the instances by position, and we by CPU. */
static instance_moves archived_instances(struct pool *pool, pmInDom indom)
{
    instance_moves moves = {0};
    int *ids, count;
    char **names;

    expand_indom(indom);
    count = pmGetInDomArchive(indom, &ids, &names);
    for (int i = 0; i < count; i++) {
        const char *digits = text_after(names[i], "cpu");
        uint64_t cpu;
        bool is_cpu = digits && text_to_number(digits, &cpu) && cpu < SPARE_INSTANCE;

        list_add(pool, &moves, {ids[i], is_cpu ? (int)cpu : ids[i]});
    }
    if (count > 0) {
        free(ids);
        free(names);
    }
    list_sort(&moves, by_old_id);
    return moves;
}

/*
 * pmlogrewrite renumbers instances one after another, so with 0 -> 1 and 1 -> 2 the first one's
 * values end up as the second's.
 */
static bool moves_collide(const instance_moves *moves)
{
    list_each (move, moves) {
        const struct instance_move onward = {.from = move->to};

        if (move->to != move->from &&
            bsearch(&onward, moves->at, moves->count, sizeof(onward), by_old_id))
            return true;
    }
    return false;
}

static const char *indom_rules(struct pool *pool, const struct indom_move *indom,
                               const instance_moves *moves)
{
    const char *from = pool_copy(pool, pmInDomStr(indom->from));
    const char *to = pool_copy(pool, pmInDomStr(indom->to));
    const char *spare = pool_copy(pool, pmInDomStr(indom->from + SPARE_SERIAL));
    int offset = indom->in_two_passes ? SPARE_INSTANCE : 0;
    text_list first = {0}, second = {0}, labels = {0};

    list_each (move, moves) {
        if (move->from == move->to)
            continue;
        list_add(pool, &first, pool_printf(pool, " inst %d -> %d", move->from, move->to + offset));
        list_add(pool, &second, pool_printf(pool, " inst %d -> %d", move->to + offset, move->to));
        /* Stock's label is the position too, and pmlogrewrite would leave it on the old id. */
        list_add(pool, &labels,
                 pool_printf(pool, "label instances %s %d \"cpu\" { delete }\n", from, move->from));
    }
    const char *rules = pool_printf(
        pool, "%sindom %s { indom -> %s%s }\n", text_join(pool, &labels, "", SIZE_MAX), from,
        indom->in_two_passes ? spare : to, text_join(pool, &first, "\n", SIZE_MAX));
    if (!indom->in_two_passes)
        return rules;
    return pool_printf(pool, "# Apply these rules twice for %s.\n%sindom %s { indom -> %s%s }\n",
                       from, rules, spare, to, text_join(pool, &second, "\n", SIZE_MAX));
}

/* Whether the current archive, or those that it will be merged with here, are of version 3. */
static bool meets_version_3(void)
{
    const char *written_here = pmGetOptionalConfig("PCP_ARCHIVE_VERSION");
    pmLogLabel label;

    return (written_here && strcmp(written_here, "2") != 0) || pmGetArchiveLabel(&label) < 0 ||
           (label_magic(&label) & 0xff) != PM_LOG_VERS02;
}

/*
 * pmlogrewrite leaves renumbered instances in their old order. Version 3 stores an indom as its
 * difference from the one before, which pmlogextract gets wrong unless both are sorted.
 */
static bool order_is_safe(struct rewrite *rewrite, const char *archive, const instance_moves *moves)
{
    for (size_t i = 1; i < moves->count; i++) {
        if (moves->at[i - 1].to < moves->at[i].to)
            continue;
        rewrite->needs_version_2 = true;
        if (!meets_version_3())
            return true;
        warnx("%s lists its CPUs out of order, and a merge into an archive of version 3 would lose "
              "some; keep it as it is, apart from the new archives",
              archive);
        return false;
    }
    return true;
}

/* Of several indoms that become one, only the last one's instances would be left. */
static bool target_is_safe(struct rewrite *rewrite, const char *archive, pmInDom to,
                           const instance_moves *moves)
{
    struct pool *pool = &rewrite->pool;
    const char *key = pool_copy(pool, pmInDomStr(to)), *earlier, *cpus;
    struct idset ids = {0};

    list_each (move, moves)
        idset_add(pool, &ids, (uint64_t)move->to, (uint64_t)move->to);
    cpus = idset_format(pool, &ids);
    earlier = table_get_text(&rewrite->targets, key) ?: cpus;
    table_put_text(pool, &rewrite->targets, key, (void *)cpus);
    if (strcmp(earlier, cpus) == 0)
        return true;
    warnx("%s has events on CPUs %s and on %s that now share their CPUs; keep it as it is, apart "
          "from the new archives",
          archive, earlier, cpus);
    return false;
}

/* Rules are keyed by stock's serials, which mean other events under another config. */
static bool add_indom(struct rewrite *rewrite, const char *archive, pmInDom from, pmInDom to)
{
    instance_moves moves = archived_instances(&rewrite->pool, from);
    struct indom_move indom = {from, to, "", archive, moves_collide(&moves)};

    if (!moves.count)
        return true;
    if (!target_is_safe(rewrite, archive, to, &moves) ||
        (from != to && !order_is_safe(rewrite, archive, &moves)))
        return false;
    if (from != to)
        indom.rules = indom_rules(&rewrite->pool, &indom, &moves);
    list_each (known, &rewrite->indoms) {
        if (known->from != from)
            continue;
        if (strcmp(known->rules, indom.rules) == 0)
            return true;
        warnx("%s and %s were written with different events or CPUs; make rules for each alone",
              known->archive, archive);
        return false;
    }
    list_add(&rewrite->pool, &rewrite->indoms, indom);
    return true;
}

static void note_name(const char *name, void *closure)
{
    struct rewrite *rewrite = closure;

    list_add(&rewrite->pool, &rewrite->archived_names, pool_copy(&rewrite->pool, name));
}

static bool add_archive(struct rewrite *rewrite, const char *archive)
{
    int context = pmNewContext(PM_CONTEXT_ARCHIVE, archive);
    bool agreed = true;

    rewrite->archived_names = (text_list){0};
    rewrite->targets = (struct table){0};
    int status = context < 0 ? context : pmTraversePMNS_r("perfevent", note_name, rewrite);
    if (status == PM_ERR_NAME)
        status = 0;
    for (size_t i = 0; i < rewrite->archived_names.count && status >= 0 && agreed; i++) {
        struct metric_move move = {.name = rewrite->archived_names.at[i]};
        int served = describe(rewrite->agent, move.name, &move.to);

        status = describe(context, move.name, &move.from);
        if (served == PM_ERR_NAME || served == PM_ERR_PMID)
            move.to = move.from;
        else if (served < 0)
            status = served;
        if (status < 0 || move.from.indom == PM_INDOM_NULL)
            continue;
        agreed = add_indom(rewrite, archive, move.from.indom, move.to.indom);
        if (move.from.pmid != move.to.pmid &&
            table_add_text(&rewrite->pool, &rewrite->seen_names, move.name))
            list_add(&rewrite->pool, &rewrite->metrics, move);
    }
    if (status < 0)
        warnx("%s: %s", archive, pmErrStr(status));
    if (context >= 0)
        pmDestroyContext(context);
    return status >= 0 && agreed;
}

/*
 * Naming the new indom in a metric's rule moves one that was logged without values, and makes
 * pmlogrewrite refuse an archive of another config. But the indom must be there after one pass.
 */
static bool can_name_indom(const struct rewrite *rewrite, const struct metric_move *metric)
{
    bool filled = false;

    list_each (indom, &rewrite->indoms) {
        if (indom->in_two_passes && indom->from == metric->from.indom)
            return false;
        filled |= !indom->in_two_passes && indom->to == metric->to.indom;
    }
    return filled;
}

static void print_rules(const struct rewrite *rewrite)
{
    printf("# From pcp perfevent rewrite: the stock agent's identifiers, to ours.\n");
    list_each (indom, &rewrite->indoms)
        fputs(indom->rules, stdout);
    list_each (metric, &rewrite->metrics) {
        printf("metric %s { pmid -> %s", metric->name, pmIDStr(metric->to.pmid));
        if (can_name_indom(rewrite, metric))
            printf(" indom -> %s", pmInDomStr(metric->to.indom));
        printf(" }\n");
    }
}

int command_rewrite(struct invocation *invocation)
{
    struct rewrite rewrite = {.agent = client_require_agent(invocation)};
    bool good = true;

    for (int i = 0; i < invocation->operand_count && good; i++)
        good = add_archive(&rewrite, invocation->operands[i]);
    if (good && rewrite.needs_version_2)
        warnx("the CPUs are out of order, so merge the result only with archives of version 2");
    if (good)
        print_rules(&rewrite);
    pmDestroyContext(rewrite.agent);
    pool_free(&rewrite.pool);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
