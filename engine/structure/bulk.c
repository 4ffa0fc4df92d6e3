/* bulk.h: filling holes. */
#include "structure/bulk.h"

#include "storage/value.h"

static inline void fill(const holes *holes, uint32_t column, size_t size) {
    const uint8_t *last = holes->last->columns[column] + holes->last->count * size;
    for (const place *hole = holes->places, *end = hole + holes->count; hole < end; hole++)
        memmove(hole->chunk->columns[column] + hole->row * size, last -= size, size);
}

void holes_fill_column(const holes *holes, uint32_t column) {
    FOR_SIZE(holes->last->table->strides[column], fill, holes, column);
}

void holes_close(store *store, const holes *holes) {
    for (uint32_t i = 0; store->watching && i < holes->count; i++)
        chunk_note_stamps(holes->places[i].chunk, holes->places[i].row);
    table_shorten(store, holes->last, holes->count);
}
