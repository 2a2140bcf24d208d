/* SPDX-License-Identifier: GPL-2.0-or-later */
/* count_values ARCHIVE: a line for each record of perfevent metrics, with its number of values. */
#include <err.h>

#include "metrics/pcp.h"

int main(int argc, char **argv)
{
    int status = argc == 2 ? pmNewContext(PM_CONTEXT_ARCHIVE, argv[1]) : -EINVAL;
    pmResult *record;

    while (status >= 0 && (status = pmFetchArchive(&record)) >= 0) {
        int metrics = 0, values = 0;

        for (int i = 0; i < record->numpmid; i++) {
            if (pmID_domain(record->vset[i]->pmid) == PERFEVENT_DOMAIN) {
                metrics++;
                values += record->vset[i]->numval;
            }
        }
        if (metrics)
            printf("%d\n", values);
        pmFreeResult(record);
    }
    if (status != PM_ERR_EOL)
        errx(EXIT_FAILURE, "reading the archive: %s", pmErrStr(status));
    return EXIT_SUCCESS;
}
