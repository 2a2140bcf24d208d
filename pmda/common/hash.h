/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * PMIDs, instance domain numbers, instance ids and the state file's checksum come from this hash.
 * Archives hold them, so its values must never change.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);
uint64_t hash_text(const char *text);
