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
    return VECTOR_EXTEND(memory, bits, limit / 8 + 1);
}

int compare_u32(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

int compare_texts(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
