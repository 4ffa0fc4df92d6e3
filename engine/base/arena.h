/* Allocations that are freed together. */
#pragma once

#include "base/memory.h"

typedef struct arena {
    memory *memory;
    struct arena_block *newest;
    size_t used; /* of the newest block */
} arena;

/* Zeroed, and aligned for any field. */
void *arena_alloc(arena *arena, size_t size);

/* Uninitialised, and aligned to a cache line. */
void *arena_lines(arena *arena, size_t size);

/* Copies `text` into `*copy`; NULL stays NULL. False if memory ran out. */
bool arena_text(arena *arena, const char *text, const char **copy);

/* Frees all but the newest and largest block, which the next allocations reuse. */
void arena_reset(arena *arena);
void arena_free(arena *arena);
