/* xxHash, compiled in. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <string.h>

static inline uint64_t hash_text(const char *text) {
    return XXH3_64bits(text, strlen(text));
}
