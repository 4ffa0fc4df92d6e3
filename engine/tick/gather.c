#include "tick/gather.h"
#include "storage/value.h"

enum {
    WIDEST_ROW = 256, /* bytes; copying more costs more than a call for each row */
    LONG_SPAN = 32    /* rows */
};

bool gather_suits(const struct system *system) {
    const selection *rows = &system->rows;
    const bound_list *columns = &system->run.binding.columns;
    if (system->body.interpreted || selection_is_filtered(rows) ||
        rows->spans != &rows->query->spans)
        return false;
    size_t width = 0;
    for (const bound *b = columns->items; b < columns->items + columns->count; b++) {
        if (b->schema->sparse && b->access == NEAP_OPTIONAL) return false;
        /* A list changes behind its handle, where comparing the columns would miss it. */
        if (b->field && b->field->element && b->schema->watched) return false;
        if (b->field) width += b->field->size;
    }
    return width <= WIDEST_ROW &&
           (rows->sparse.count || rows->spans->count * LONG_SPAN > rows->count);
}

chunk *gather_rows(context *context, walk *walk) {
    turns *taken = &context->turns;
    const span *from = walk->span;
    if (walk->row == from->first + from->count) from++;
    chunk *chunk = from->chunk;
    const neap_entity *ids = chunk_entities(chunk);
    const uint32_t most = walk->end - walk->row < MOST_TURNS ? walk->end - walk->row : MOST_TURNS;
    uint32_t count = 0;
    for (uint32_t row = from->begin + walk->row - from->first, end = from->begin + from->count;;) {
        taken->rows[count] = row;
        taken->entities[count] = ids[row];
        if (++count == most) break;
        if (++row < end) continue;
        if (from[1].chunk != chunk) break;
        row = (++from)->begin;
        end = row + from->count;
    }
    context->slice = (span){NULL, 0, count, walk->row};
    context->batch.count = count;
    context->batch.entities = taken->entities;
    walk->span = from;
    walk->row += count;
    return chunk;
}

/* Where the value of each row of the slice is. */
typedef struct source {
    const turns *taken;
    uint32_t count;
    chunk *chunk;
    const table *members; /* if the component is sparse */
    uint32_t column;
} source;

static source source_of(const context *context, chunk *chunk, const field *field) {
    const table *members = field->schema->sparse;
    const uint32_t first = members ? SPARSE_FIELDS : table_column(chunk->table, field->schema);
    return (source){&context->turns, context->slice.count, chunk, members, first + field->index};
}

static inline place cell_place(source in, uint32_t i) {
    if (!in.members) return (place){in.chunk, in.taken->rows[i]};
    return table_place(in.members,
                       sparse_map_find(&in.members->members, in.taken->entities[i]) - 1);
}

static inline void copy_cells(source in, uint8_t *dense, bool is_back, size_t size) {
    uint8_t *const array = in.members ? NULL : in.chunk->columns[in.column];
    for (uint32_t i = 0; i < in.count; i++, dense += size) {
        const place at = cell_place(in, i);
        uint8_t *cell = (array ? array : at.chunk->columns[in.column]) + at.row * size;
        memcpy(is_back ? cell : dense, is_back ? dense : cell, size);
    }
}

static void *gather(context *context, const bound_list *columns, const bound *b, chunk *chunk) {
    /* Columns of one field are one array, as they are in a chunk. */
    for (const bound *earlier = columns->items; earlier < b; earlier++)
        if (earlier->field == b->field && context->columns.items[earlier - columns->items])
            return context->columns.items[earlier - columns->items];
    const source from = source_of(context, chunk, b->field);
    uint8_t *dense = context_scratch(context, (size_t)b->field->size * from.count);
    if (dense && b->schema->shared)
        values_fill(dense, chunk->columns[from.column], b->field->size, from.count);
    else if (dense)
        FOR_SIZE(b->field->size, copy_cells, from, dense, false);
    return dense;
}

bool gather_columns(context *context, const struct system *system, chunk *chunk) {
    const bound_list *columns = &system->run.binding.columns;
    void **pointers = context->columns.items;
    context->batch.columns = pointers;
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        const place first = place_for((place){chunk, context->turns.rows[0]}, b->schema);
        pointers[i] = first.chunk ? selection_array(b, first.chunk) : NULL;
        if (!pointers[i] || !b->field) continue;
        pointers[i] = gather(context, columns, b, chunk);
        if (!pointers[i]) return false;
    }
    return true;
}

static void stamp_changes(source in, const field *field, const uint8_t *dense) {
    for (uint32_t i = 0; i < in.count; i++, dense += field->size) {
        const place at = cell_place(in, i);
        if (values_differ(field->type, chunk_cell(at.chunk, in.column, at.row), dense, field->size))
            changes_stamp((span){at.chunk, at.row, 1, 0}, in.column - field->index + CHANGED_COLUMN,
                          field->schema->clock);
    }
}

void gather_write_back(context *context, const struct system *system, chunk *chunk) {
    const bound_list *columns = &system->run.binding.columns;
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        if (b->access != NEAP_WRITE || !b->field) continue;
        const source to = source_of(context, chunk, b->field);
        if (b->schema->watched) stamp_changes(to, b->field, context->columns.items[i]);
        FOR_SIZE(b->field->size, copy_cells, to, context->columns.items[i], true);
    }
}
