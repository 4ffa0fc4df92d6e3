/* The columns that a kernel is handed for a slice. */
#pragma once

#include "tick/system.h"

/* The arrays of one of the selection's spans, or NULL if they are not cached. */
static inline void *const *columns_of(const struct system *system, const span *whole) {
    const column_cache *kept = &system->rows.columns;
    if (!kept->version) return NULL;
    return kept->arrays.items +
           (whole - system->rows.spans->items) * (system->run.binding.columns.count + 1);
}

/* The ids of a slice of that span. With many small tables, reading the chunk misses the cache. */
static inline const neap_entity *columns_ids(const struct system *system, const span *whole,
                                             span slice) {
    void *const *arrays = whole ? columns_of(system, whole) : NULL;
    if (arrays) return (const neap_entity *)arrays[system->run.binding.columns.count] + slice.begin;
    return slice.chunk ? chunk_entities(slice.chunk) + slice.begin : NULL;
}

/* A NEAP_UP column for the context's slice. NULL with the context's error set. */
void *columns_above(context *context, const struct system *system, const bound *b);

/* These set the batch's columns for the context's slice. `whole` is the span that the slice is of,
 * or NULL if that is not known. False with the context's error set. */
bool columns_find(context *context, const struct system *system);

static inline bool columns_point(context *context, const struct system *system, const span *whole) {
    void *const *arrays = whole ? columns_of(system, whole) : NULL;
    if (!arrays) return columns_find(context, system);
    const size_t begin = context->slice.begin;
    const uint32_t count = begin ? system->run.binding.columns.count : 0;
    const uint32_t *sizes = system->rows.columns.sizes.items;
    void **pointers = context->columns.items;
    for (uint32_t i = 0; i < count; i++)
        pointers[i] = arrays[i] ? (uint8_t *)arrays[i] + begin * sizes[i] : NULL;
    context->batch.columns = begin ? pointers : arrays;
    return true;
}
