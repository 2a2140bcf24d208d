/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Replaces libFuzzer, so that any compiler can run a target on the files named. */
#include "common/file.h"
#include "fuzz/fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct pool pool = {0};
        char *data;
        long size = file_read(&pool, argv[i], 0, INT_MAX, &data);

        REQUIRE(size >= 0, argv[i]);
        fprintf(stderr, "%s\n", argv[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)data, (size_t)size);
        pool_free(&pool);
    }
    return EXIT_SUCCESS;
}
