/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/spellings.h"

#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"

/* It has no padding, so it can be a table's key. */
struct code {
    uint64_t pmu;
    struct encoding encoding;
};

/* Of one code. */
struct spellings {
    struct encoding first;
    bool differ;
};

/* The aliases that have the codes of the generic events. Arm's branches differ between kernels. */
static const struct {
    const char *generic, *arm;
} aliases[] = {
    [PERF_COUNT_HW_CPU_CYCLES] = {"cpu-cycles", "cpu_cycles"},
    [PERF_COUNT_HW_INSTRUCTIONS] = {"instructions", "inst_retired"},
    [PERF_COUNT_HW_CACHE_REFERENCES] = {"cache-references", "l1d_cache"},
    [PERF_COUNT_HW_CACHE_MISSES] = {"cache-misses", "l1d_cache_refill"},
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = {"branch-instructions", NULL},
    [PERF_COUNT_HW_BRANCH_MISSES] = {"branch-misses", "br_mis_pred"},
    [PERF_COUNT_HW_BUS_CYCLES] = {"bus-cycles", "bus_cycles"},
    [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = {"stalled-cycles-frontend", "stall_frontend"},
    [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = {"stalled-cycles-backend", "stall_backend"},
    [PERF_COUNT_HW_REF_CPU_CYCLES] = {"ref-cycles", NULL},
};

/* s390 has none: its generic events become other counters when they exclude the kernel. */
static const struct alias *alias_of_generic(struct pmu *pmu, uint32_t generic)
{
    const char *name = NULL;

    if (generic >= COUNT_OF(aliases))
        return NULL;
    if (pmu_has(pmu, PMU_GENERIC_ALIASES))
        name = aliases[generic].generic;
    else if (pmu_has(pmu, PMU_FIXED_ARM))
        name = aliases[generic].arm;
    return name ? pmu_alias(pmu, name) : NULL;
}

static bool fill_terms(struct pmu *pmu, const char *text, struct encoding *encoding)
{
    struct pool scratch = {0};
    term_list terms = {0};
    bool valid = !spec_parse_terms(&scratch, text, &terms) && terms.count;

    for (size_t i = 0; valid && i < terms.count; i++) {
        struct format format;
        uint64_t value;

        valid = pmu_format(pmu, terms.at[i].name, &format) &&
                text_to_number(terms.at[i].value ?: "1", &value) &&
                value <= format_highest(&format);
        if (valid)
            format_fill(&format, value, encoding);
    }
    pool_free(&scratch);
    return valid;
}

/* Where the driver ignores EXCLUDE_HV, it is made what perf gives for :u, :k or no modifier. */
static struct encoding with_usual_flags(const struct evsel *evsel)
{
    struct encoding encoding = evsel->encoding;

    if (!pmu_has(evsel->pmu, PMU_IGNORES_EXCLUDE_HV))
        return encoding;
    if (encoding.flags & (EXCLUDE_USER | EXCLUDE_KERNEL))
        encoding.flags |= EXCLUDE_HV;
    else
        encoding.flags &= (uint16_t)~EXCLUDE_HV;
    return encoding;
}

/* With the PMU's own type and code for a generic or raw event, if they are known. */
static struct encoding own_encoding(const struct evsel *evsel)
{
    struct encoding written = with_usual_flags(evsel), own = written;
    const struct alias *alias;

    own.type = evsel->pmu->type;
    if (written.type == PERF_TYPE_RAW)
        return own;
    if (written.type != PERF_TYPE_HARDWARE)
        return written;
    /* The upper half of the config has a hybrid CPU's core type. */
    alias = alias_of_generic(evsel->pmu, (uint32_t)written.config[0]);
    own.config[0] = 0;
    return alias && alias->terms && fill_terms(evsel->pmu, alias->terms, &own) ? own : written;
}

static struct code code_of(const struct evsel *evsel)
{
    return (struct code){.pmu = evsel->pmu->id, .encoding = own_encoding(evsel)};
}

static void add_spelling(struct pool *pool, struct table *by_code, const struct evsel *evsel)
{
    const struct code code = code_of(evsel);
    const struct encoding written = with_usual_flags(evsel);
    struct spellings *spellings = table_get(by_code, &code, sizeof(code));

    if (!spellings) {
        spellings = pool_new(pool, struct spellings);
        spellings->first = written;
        table_put_copy(pool, by_code, &code, sizeof(code), spellings);
    }
    spellings->differ |= memcmp(&spellings->first, &written, sizeof(written)) != 0;
}

struct table spellings_find(struct pool *pool, const event_list *events)
{
    struct table by_code = {0};

    list_each (event, events)
        list_each (evsel, &(*event)->evsels)
            if (pmu_has(evsel->pmu, PMU_CORE))
                add_spelling(pool, &by_code, evsel);
    return by_code;
}

struct encoding spellings_choose(const struct table *spellings, const struct evsel *evsel)
{
    const struct spellings *found;
    struct code code;

    if (!pmu_has(evsel->pmu, PMU_CORE))
        return evsel->encoding;
    code = code_of(evsel);
    found = table_get(spellings, &code, sizeof(code));
    return found->differ ? code.encoding : found->first;
}

bool spellings_share_a_counter(const struct evsel *a, const struct evsel *b)
{
    const struct code first = code_of(a), second = code_of(b);

    return memcmp(&first, &second, sizeof(first)) == 0;
}
