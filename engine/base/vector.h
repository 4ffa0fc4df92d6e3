/* Growable arrays. A zeroed vector is empty. The macros evaluate their arguments more than once. */
#pragma once

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef VECTOR(uint8_t) bytes;

bool vector_grow(memory *memory, void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `extra` more items. False if memory ran out, and then nothing has changed. */
#define VECTOR_RESERVE(memory, vector, extra)                                                      \
    ((vector)->count + (extra) <= (vector)->capacity ||                                            \
     vector_grow(memory, &(vector)->items, &(vector)->capacity, (vector)->count + (extra),         \
                 sizeof *(vector)->items))

#define VECTOR_PUSH(memory, vector, ...)                                                           \
    (VECTOR_RESERVE(memory, vector, 1) && ((vector)->items[(vector)->count++] = __VA_ARGS__, true))

/* Appends zeroed items until there are at least `length`. False if memory ran out. */
#define VECTOR_EXTEND(memory, vector, length)                                                      \
    ((vector)->count >= (length) ||                                                                \
     (VECTOR_RESERVE(memory, vector, (length) - (vector)->count) &&                                \
      (memset((vector)->items + (vector)->count, 0,                                                \
              sizeof *(vector)->items * ((length) - (vector)->count)),                             \
       (vector)->count = (length))))

/* qsort may not be given the NULL of an empty one. */
#define VECTOR_SORT(vector, compare)                                                               \
    ((vector)->count > 1                                                                           \
         ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)               \
         : (void)0)

/* For qsort and bsearch: items that start with a uint32_t, or with a pointer to a text. */
int compare_u32(const void *left, const void *right);
int compare_texts(const void *left, const void *right);

/* Gives `to` the items of `from`. False if memory ran out. */
#define VECTOR_COPY(memory, to, from)                                                              \
    ((to)->count = 0,                                                                              \
     !(from)->count || (VECTOR_RESERVE(memory, to, (from)->count) &&                               \
                        (memcpy((to)->items, (from)->items, sizeof *(to)->items * (from)->count),  \
                         (to)->count = (from)->count)))

/* Removes the item equal to `item`, keeping the order of the rest. */
#define VECTOR_REMOVE(vector, item)                                                                \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        for (size_t at_ = 0; at_ < (vector)->count; at_++)                                         \
            if ((vector)->items[at_] != (item)) (vector)->items[kept_++] = (vector)->items[at_];   \
        (vector)->count = kept_;                                                                   \
    } while (0)

#define VECTOR_FREE(memory, vector)                                                                \
    (memory_free(memory, (vector)->items), (vector)->items = NULL,                                 \
     (vector)->count = (vector)->capacity = 0)

/* Loops with `item` pointing at each item in turn. The vector must not grow meanwhile. */
#define VECTOR_EACH(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

/* Appends `size` bytes (zeros if `from` is NULL) and returns them, or NULL if memory ran out. */
uint8_t *bytes_append(memory *memory, bytes *bytes, const void *from, size_t size);

/* A set of small numbers. */
bool bits_reserve(memory *memory, bytes *bits, size_t limit);

static inline bool bits_has(const bytes *bits, size_t index) {
    return index / 8 < bits->count && (bits->items[index / 8] >> (index % 8) & 1);
}

static inline void bits_put(bytes *bits, size_t index, bool on) {
    uint8_t *byte = &bits->items[index / 8];
    *byte = (uint8_t)((*byte & ~(1U << (index % 8))) | (unsigned)on << (index % 8));
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        unsigned char held_[sizeof(a)];                                                            \
        memcpy(held_, &(a), sizeof held_);                                                         \
        memcpy(&(a), &(b), sizeof held_);                                                          \
        memcpy(&(b), held_, sizeof held_);                                                         \
    } while (0)
