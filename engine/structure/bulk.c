/* bulk.h: filling holes, and finding that there will be none. */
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

span cursor_next_rows(command_cursor *cursor, const table *table, uint32_t row) {
    if (!cursor_refill(cursor)) return (span){0};
    return table_span(table, row, (size_t)(cursor->end - cursor->next));
}

bool cursor_covers_table(command_cursor cursor, const table *table) {
    const command first = *cursor.next;
    for (uint32_t row = 0; row < table->rows;) {
        const span rows = cursor_next_rows(&cursor, table, row);
        if (!rows.count) return false;
        const neap_entity *ids = chunk_entities(rows.chunk) + rows.begin;
        for (uint32_t i = 0; i < rows.count; i++, cursor.next++)
            if (cursor.next->entity != ids[i] || !command_is_like(cursor.next, &first))
                return false;
        row += rows.count;
    }
    return true;
}

void bulk_clear_table(store *store, table *table) {
    table_resize(store, table, 0);
    table_shed(store, table);
}

void bulk_forget(store *store, const command *first, const command *end) {
    VECTOR_EACH (members, &store->sparse)
        for (const command *next = first; next < end && (*members)->rows; next++)
            if (next->kind == COMMAND_DESPAWN) sparse_remove(store, *members, next->entity);
}
