/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input's first line is an event with its options, as written under [dynamic]. */
#include "fuzz/dry_run.h"

/* Each event of a list means the same alone. */
static void require_round_trip(struct pool *pool, const struct spec *spec)
{
    spec_list again = {0};

    REQUIRE(!spec_parse(pool, spec->text, &again) && again.count == 1, spec->text);
    REQUIRE(strcmp(again.at->head, spec->head) == 0, spec->text);
    REQUIRE(strcmp(again.at->modifiers, spec->modifiers) == 0, spec->text);
    REQUIRE(again.at->terms.count == spec->terms.count, spec->text);
}

static void resolve(struct pool *pool, const char *line)
{
    const char *config = pool_printf(pool, "[dynamic]\n%s\n", line);
    struct dry_run run;

    dry_run_start(&run, scratch_write_text(pool, "perfevent.conf", config));
    /* A line is served or complained of, and never just lost. */
    REQUIRE(!run.collector->config->dynamic.count || run.collector->events->outputs.count, line);
    list_each (output, &run.collector->events->outputs)
        if ((*output)->refusal)
            require_cause_and_cure((*output)->refusal);
    dry_run_free(&run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    char *line = pool_slice(&pool, (const char *)data, size);
    const struct entry *entry;
    const char *error;

    line[strcspn(line, "\r\n")] = '\0';
    if ((entry = entry_parse(&pool, (struct origin){"input", 1}, line, &error))) {
        REQUIRE(entry->specs.count > 0, line);
        list_each (spec, &entry->specs)
            require_round_trip(&pool, spec);
        use_described_machine(size);
        resolve(&pool, line);
    } else {
        require_cause_and_cure(error);
    }
    pool_free(&pool);
    return 0;
}
