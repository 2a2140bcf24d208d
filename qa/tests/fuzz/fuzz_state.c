/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input is the file of saved ids. */
#include "fuzz/fuzz.h"
#include "metrics/state.h"

#define NEWCOMER "perfevent.hwcounters.newcomer.value"

/* Whatever could be read of a file is kept, once more has been added and the file saved. */
static void require_round_trip(struct state_file *file, struct identity *identity)
{
    struct state_file saved = {.path = file->path};
    struct identity again = {0};

    REQUIRE(identity_allot(identity, IDENTITY_METRIC, NEWCOMER), NEWCOMER);
    state_save(file, identity, false);
    state_load(&saved, &again);
    REQUIRE(!file->write_error && !saved.read_error && !saved.damaged, file->path);
    REQUIRE(again.records.count == identity->records.count, file->path);
    list_each (record, &identity->records)
        REQUIRE(identity_find(&again, (*record)->kind, (*record)->name) == (*record)->number,
                (*record)->name);
    identity_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    struct state_file file = {.path = scratch_write(&pool, "perfevent.ids", data, size)};
    struct problems problems = {.pool = &pool};
    struct identity identity = {0};

    state_load(&file, &identity);
    state_report(&file, &problems);
    require_wellformed(&problems);
    if (file.too_new)
        REQUIRE(!identity.records.count, file.path);
    else
        require_round_trip(&file, &identity);
    identity_free(&identity);
    pool_free(&pool);
    return 0;
}
