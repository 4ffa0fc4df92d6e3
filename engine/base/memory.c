#include "base/memory.h"

#include "base/critical_section.h"

#include <stdlib.h>
#include <string.h>

/* Each block starts with its size, so that freeing can keep the count. */
typedef struct header {
    _Alignas(16) size_t size;
} header;

static void *system_resize(void *user, void *block, size_t size) {
    (void)user;
    if (size > 0) return realloc(block, size);
    free(block);
    return NULL;
}

void memory_init(memory *memory, neap_allocator allocator, size_t limit) {
    memory->allocator = allocator.resize ? allocator : (neap_allocator){.resize = system_resize};
    memory->limit = limit < SIZE_MAX / 4 ? limit : SIZE_MAX / 4;
    atomic_init(&memory->used, 0);
}

/* `used` is relaxed throughout: it is a tally, and publishes nothing. */
size_t memory_used(const memory *memory) {
    return atomic_load_explicit(&memory->used, memory_order_relaxed);
}

static HANDLER_LOCAL struct {
    const memory *memory;
    size_t most;
} cap;

bool memory_cap(const memory *memory, size_t most) {
    const bool had_cap = cap.memory != NULL;
    cap.memory = memory;
    cap.most = most;
    return had_cap;
}

bool memory_allows(const memory *memory, size_t size) {
    const size_t limit = cap.memory == memory ? cap.most : memory->limit;
    return size <= limit && memory_used(memory) <= limit - size;
}

void *memory_resize(memory *memory, void *block, size_t size) {
    header *old = block ? (header *)block - 1 : NULL;
    const size_t before = old ? old->size : 0;
    if (size > memory->limit) return NULL;
    size += sizeof(header);
    if (size > before && !memory_allows(memory, size - before)) return NULL;
    critical_section_enter();
    header *resized = memory->allocator.resize(memory->allocator.user, old, size);
    critical_section_leave();
    if (!resized) return NULL;
    resized->size = size;
    atomic_fetch_add_explicit(&memory->used, size - before, memory_order_relaxed);
    return resized + 1;
}

void *memory_alloc(memory *memory, size_t size) {
    void *block = memory_resize(memory, NULL, size);
    return block ? memset(block, 0, size) : NULL;
}

void memory_free(memory *memory, void *block) {
    if (!block) return;
    header *old = (header *)block - 1;
    atomic_fetch_sub_explicit(&memory->used, old->size, memory_order_relaxed);
    critical_section_enter();
    memory->allocator.resize(memory->allocator.user, old, 0);
    critical_section_leave();
}
