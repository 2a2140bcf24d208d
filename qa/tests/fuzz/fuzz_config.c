/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input is perfevent.conf. */
#include "fuzz/dry_run.h"

/* The same file as Notepad saves it. */
static const char *write_for_windows(struct pool *pool, const uint8_t *data, size_t size)
{
    char *text = pool_alloc(pool, size + 2, 2), *end = stpcpy(text, "\xef\xbb\xbf");

    for (size_t i = 0; i < size; i++) {
        if (data[i] == '\n')
            *end++ = '\r';
        *end++ = (char)data[i];
    }
    return scratch_write(pool, "perfevent.conf", text, (size_t)(end - text));
}

static void require_same_meaning(const struct config *a, const struct config *b)
{
    REQUIRE(a->sections.count == b->sections.count && a->derived.count == b->derived.count &&
                a->dynamic.count == b->dynamic.count && a->bundles.count == b->bundles.count &&
                a->problems.list.count == b->problems.list.count,
            "the file from Windows");
    for (size_t i = 0; i < a->dynamic.count; i++)
        REQUIRE(strcmp(a->dynamic.at[i]->canonical, b->dynamic.at[i]->canonical) == 0,
                a->dynamic.at[i]->text);
    for (size_t i = 0; i < a->problems.list.count; i++)
        REQUIRE(strcmp(a->problems.list.at[i].text, b->problems.list.at[i].text) == 0,
                a->problems.list.at[i].text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    struct dry_run run;

    use_described_machine(size);
    dry_run_start(&run, scratch_write(&pool, "perfevent.conf", data, size));
    if (!run.collector->config->error && !memchr(data, '\r', size)) {
        struct config *other = config_load(write_for_windows(&pool, data, size),
                                           &run.collector->options.bundle_directories);

        require_same_meaning(run.collector->config, other);
        config_free(other);
    }
    dry_run_free(&run);
    pool_free(&pool);
    return 0;
}
