/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input is a bundle file. */
#include <math.h>

#include "fuzz/dry_run.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    struct dry_run run;

    use_described_machine(size);
    scratch_write(&pool, "bundles/input.conf", data, size);
    dry_run_start(&run, scratch_write_text(&pool, "perfevent.conf", "[bundles]\ninput\n"));
    list_each (output, &run.collector->events->outputs)
        list_each (operand, &(*output)->operands)
            REQUIRE(isfinite(operand->factor), (*output)->name);
    dry_run_free(&run);
    pool_free(&pool);
    return 0;
}
