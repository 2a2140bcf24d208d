/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/hash.h"

#include <string.h>

/* FNV-1a, with a final mix so that the low bits depend on every byte. */
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
}

uint64_t hash_text(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}
