#include "base/arena.h"

#include <string.h>

typedef struct arena_block {
    struct arena_block *older;
    size_t size;
    _Alignas(16) char data[];
} arena_block;

static void *take(arena *arena, size_t size) {
    if (size > arena->memory->limit) return NULL;
    size = round_up(size, 16);
    if (!arena->newest || arena->used + size > arena->newest->size) {
        size_t room = arena->newest ? arena->newest->size * 2 : 256;
        if (room < size) room = size;
        arena_block *block = memory_resize(arena->memory, NULL, sizeof *block + room);
        if (!block) return NULL;
        block->older = arena->newest;
        block->size = room;
        arena->newest = block;
        arena->used = 0;
    }
    arena->used += size;
    return arena->newest->data + arena->used - size;
}

void *arena_alloc(arena *arena, size_t size) {
    void *taken = take(arena, size);
    return taken ? memset(taken, 0, size) : NULL;
}

void *arena_lines(arena *arena, size_t size) {
    void *taken = size <= arena->memory->limit ? take(arena, size + CACHE_LINE) : NULL;
    return taken ? align_to_line(taken) : NULL;
}

bool arena_text(arena *arena, const char *text, const char **copy) {
    *copy = NULL;
    if (!text) return true;
    const size_t size = strlen(text) + 1;
    char *taken = take(arena, size);
    if (taken) *copy = memcpy(taken, text, size);
    return taken != NULL;
}

static void free_blocks(memory *memory, arena_block *block) {
    while (block) {
        arena_block *older = block->older;
        memory_free(memory, block);
        block = older;
    }
}

void arena_reset(arena *arena) {
    if (!arena->newest) return;
    free_blocks(arena->memory, arena->newest->older);
    arena->newest->older = NULL;
    arena->used = 0;
}

void arena_free(arena *arena) {
    free_blocks(arena->memory, arena->newest);
    arena->newest = NULL;
    arena->used = 0;
}
