/* A world's memory: counted, capped, and able to fail. Safe on any thread. */
#pragma once

#include <neap/neap.h>
#include <stdatomic.h>

enum {
    CACHE_LINE = 64
};

typedef struct memory {
    neap_allocator allocator;
    size_t limit;
    atomic_size_t used;
} memory;

void memory_init(memory *memory, neap_allocator allocator, size_t limit);

/* Whether `size` more bytes are within the limit, so that a huge job is refused before it starts.
 */
bool memory_allows(const memory *memory, size_t size);
size_t memory_used(const memory *memory);

/* Until the next call, this thread's allocations from `memory` are held to `most` bytes in use, in
 * place of its limit. NULL ends that. Returns whether it had such a cap before. */
bool memory_cap(const memory *memory, size_t most);

/* Zeroed. */
void *memory_alloc(memory *memory, size_t size);

/* As realloc: new bytes are not zeroed, and on failure the block is left alone. */
void *memory_resize(memory *memory, void *block, size_t size);
void memory_free(memory *memory, void *block);

static inline size_t round_up(size_t size, size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

static inline void *align_to_line(void *pointer) {
    return (char *)pointer + (-(uintptr_t)pointer & (CACHE_LINE - 1));
}
