#include "base/vector.h"

#include "base/critical_section.h"

#include <string.h>

/* Large arrays grow by a quarter, which bounds the memory spent on each entity. */
enum {
    LARGE_BYTES = 1 << 20
};

bool vector_grow(memory *memory, void *items, size_t *capacity, size_t needed, size_t item_size) {
    size_t grown = *capacity + (*capacity * item_size < LARGE_BYTES ? *capacity : *capacity / 4);
    if (grown < needed) grown = needed;
    if (grown < 4) grown = 4;
    if (grown > SIZE_MAX / item_size) return false;
    void *block;
    memcpy(&block, items, sizeof block);
    critical_section_enter();
    block = memory_resize(memory, block, grown * item_size);
    if (block) {
        memcpy(items, &block, sizeof block);
        *capacity = grown;
    }
    critical_section_leave();
    return block != NULL;
}

uint8_t *bytes_append(memory *memory, bytes *bytes, const void *from, size_t size) {
    if (!VECTOR_RESERVE(memory, bytes, size + 1)) return NULL;
    uint8_t *added = bytes->items + bytes->count;
    bytes->count += size;
    return from ? memcpy(added, from, size) : memset(added, 0, size);
}

bool bits_reserve(memory *memory, bytes *bits, size_t limit) {
    const size_t size = limit / 8 + 1;
    return size <= bits->count || bytes_append(memory, bits, NULL, size - bits->count);
}
