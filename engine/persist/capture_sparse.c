/* capture.h: sparse components. The members among a chunk's rows follow its section, in row order.
 */
#include "base/hash.h"
#include "persist/capture.h"
#include "storage/value.h"
#include <stdlib.h>

sparse_cursor *capture_sparse_begin(writer *writer) {
    store *store = world_store(writer->world);
    sparse_cursor *cursors = writer_scratch(writer, sizeof *cursors * (store->sparse.count + 1));
    size_t count = 0;
    VECTOR_EACH (members, &store->sparse) {
        if (writer->failed || !(*members)->rows) continue;
        schema *schema = sparse_schema(*members);
        query_terms terms = {0};
        query *query = query_find(store, &terms, query_terms_require(store, &terms, schema));
        writer->failed = !query || !query_refresh(store, query);
        if (!writer->failed) cursors[count++] = (sparse_cursor){schema, query, 0};
    }
    if (count) qsort(cursors, count, sizeof *cursors, compare_schemas);
    return cursors;
}

static inline void gather(const place *places, uint32_t count, uint32_t column, uint8_t *to,
                          size_t size) {
    for (uint32_t i = 0; i < count; i++)
        memcpy(to + i * size, places[i].chunk->columns[column] + places[i].row * size, size);
}

static void put_values(writer *writer, const schema *schema, const place *places, uint32_t count) {
    uint8_t *values = writer_scratch(writer, (size_t)schema->size * count);
    for (int i = schema->watched ? CHANGED_COLUMN : 0; values && i < (int)schema->field_count;
         i++) {
        if (i >= 0 && !writer_keeps(writer, &schema->fields[i])) continue;
        const uint32_t column = (uint32_t)(SPARSE_FIELDS + i),
                       size = schema->sparse->strides[column];
        FOR_SIZE(size, gather, places, count, column, values);
        if (i < 0)
            writer_stamps(writer, schema, (const uint32_t *)values, count);
        else
            writer_column(writer, &schema->fields[i], values, size, count);
    }
    memory_free(writer->memory, values);
}

static void put_members(writer *writer, const schema *schema, const span *first, const span *last) {
    const uint32_t count = last->first + last->count - first->first;
    place *places = writer_scratch(writer, (sizeof(place) + sizeof(uint32_t)) * count);
    if (!places) return;
    uint32_t *rows = (uint32_t *)(places + count), at = 0;
    for (const span *span = first; span <= last; span++)
        for (uint32_t row = span->begin; row < span->begin + span->count; row++, at++) {
            rows[at] = row;
            places[at] = sparse_locate(schema->sparse, chunk_entities(span->chunk)[row]);
        }
    writer_begin(writer, "SPRS");
    writer_number(writer, count);
    if (!schema->transient) writer_state(writer, SUBJECT_ENTITIES, true);
    const size_t start = writer->body->count;
    writer_bytes(writer, rows, sizeof *rows * count);
    writer_mark(writer, start, hash_text(schema->name));
    writer_schema(writer, schema);
    put_values(writer, schema, places, count);
    writer_end(writer);
    memory_free(writer->memory, places);
}

void capture_sparse(writer *writer, sparse_cursor *cursors, const chunk *chunk) {
    /* The gathered values don't stay until the deferred copies are made. */
    const bool defers = writer->defers;
    writer->defers = false;
    for (sparse_cursor *cursor = cursors; !writer->failed && cursor->query; cursor++) {
        const span_list *spans = &cursor->query->spans;
        const size_t first = cursor->next;
        while (cursor->next < spans->count && spans->items[cursor->next].chunk == chunk)
            cursor->next++;
        if (cursor->next > first)
            put_members(writer, cursor->schema, &spans->items[first],
                        &spans->items[cursor->next - 1]);
    }
    writer->defers = defers;
}
