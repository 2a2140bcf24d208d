/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input is the file of saved ids. */
#include "fuzz/fuzz.h"
#include "metrics/removed.h"
#include "metrics/state.h"

#define NEWCOMER "perfevent.hwcounters.newcomer.value"

/* Whatever could be read of a file is kept, once more has been added and the file saved. */
static void require_round_trip(struct state_file *file, struct ids *ids)
{
    struct state_file saved = {.path = file->path};
    struct ids again = {0};

    REQUIRE(ids_assign(ids, ID_METRIC, NEWCOMER), NEWCOMER);
    state_save(file, ids, false);
    state_load(&saved, &again);
    REQUIRE(!file->write_error && !saved.read_error && !saved.damaged, file->path);
    REQUIRE(again.records.count == ids->records.count, file->path);
    list_each (record, &ids->records)
        REQUIRE(ids_find(&again, (*record)->kind, (*record)->name) == (*record)->number,
                (*record)->name);
    ids_free(&again);
}

/* pmlogger is given the descriptors of removed metrics, which are kept as text. */
static void require_own_descriptors(const struct ids *ids)
{
    list_each (record, &ids->records) {
        pmID pmid = (*record)->kind == ID_METRIC
                        ? removed_pmid(ids, PERFEVENT_DOMAIN, (*record)->name)
                        : PM_ID_NULL;
        pmDesc desc;

        if (pmid != PM_ID_NULL && removed_descriptor(ids, pmid, &desc))
            REQUIRE(desc.pmid == pmid && strcmp(removed_name(ids, pmid), (*record)->name) == 0,
                    (*record)->name);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    struct state_file file = {.path = scratch_write(&pool, "perfevent.ids", data, size)};
    struct problems problems = {.pool = &pool};
    struct ids ids = {0};

    state_load(&file, &ids);
    state_report(&file, &problems);
    require_wellformed(&problems);
    require_own_descriptors(&ids);
    if (file.too_new)
        REQUIRE(!ids.records.count, file.path);
    else
        require_round_trip(&file, &ids);
    ids_free(&ids);
    pool_free(&pool);
    return 0;
}
