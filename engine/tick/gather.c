#include "tick/gather.h"
#include "storage/value.h"
#include "tick/columns.h"
#include "tick/where.h"

enum {
    WIDEST_ROW = 256, /* bytes; copying more costs more than a call for each row */
    ROWS_AT_ONCE = 8,
    LONG_SPAN = 32, /* rows */
    WIDE_LEVEL = 4
};

/* Whether the rows go by depth, with enough in each level. */
static bool has_wide_levels(const selection *rows) {
    const hierarchy_order *hierarchy = &rows->hierarchy;
    return hierarchy->levels.count && !hierarchy->by_trees && !rows->where.has_mask &&
           rows->count / hierarchy->levels.count >= WIDE_LEVEL;
}

bool gather_suits(const struct system *system) {
    const selection *rows = &system->rows;
    const bound_list *columns = &system->run.binding.columns;
    if (system->body.interpreted || (selection_is_filtered(rows) && !rows->where.has_mask) ||
        (rows->spans == &rows->ordered && !has_wide_levels(rows)))
        return false;
    /* Gathering by a mask gives rows other numbers, which would show in placeholders. */
    const bool is_masked = rows->where.has_mask && !system->body.scripted;
    for (uint32_t i = 0; is_masked && i < system->run.binding.bundle_count; i++)
        if (system->run.binding.bundles[i].bundle->kind != KIND_EVENT) return false;
    size_t width = 0;
    for (const bound *b = columns->items; b < columns->items + columns->count; b++) {
        if (b->schema->sparse && b->access == NEAP_OPTIONAL) return false;
        /* A list changes behind its handle, where comparing the columns would miss it. */
        if (b->field && b->field->element && b->schema->watched) return false;
        if (b->field) width += b->field->size;
    }
    return width <= WIDEST_ROW &&
           (is_masked || rows->sparse.count || rows->spans->count * LONG_SPAN > rows->count);
}

chunk *gather_rows(context *context, walk *walk) {
    const span *from = walk->span;
    if (walk->row == from->first + from->count) from++;
    chunk *chunk = from->chunk;
    const uint32_t first = walk->row;
    const uint32_t end = walk->end - first < MOST_TURNS ? walk->end : first + MOST_TURNS;
    uint32_t rows[MOST_TURNS + ROWS_AT_ONCE], at = first;
    for (;; from++) {
        const uint32_t last = from->first + from->count < end ? from->first + from->count : end;
        const uint32_t shift = from->begin - from->first;
        /* Writing too many spares a branch that no processor could predict. */
        do
            for (uint32_t i = 0; i < ROWS_AT_ONCE; i++)
                rows[(size_t)at - first + i] = at + shift + i;
        while ((at += ROWS_AT_ONCE) < last);
        at = last;
        if (at == end || from[1].chunk != chunk) break;
    }
    turns *taken = &context->turns;
    const uint32_t count = at - first;
    memcpy(taken->rows, rows, sizeof *rows * count);
    const neap_entity *ids = chunk_entities(chunk);
    for (uint32_t i = 0; i < count; i++) taken->entities[i] = ids[rows[i]];
    context->slice = (span){NULL, 0, count, first};
    context->batch.count = count;
    context->batch.entities = taken->entities;
    walk->span = from;
    walk->row = at;
    return chunk;
}

bool gather_seek(walk *walk) {
    walk->row = mask_find(walk->mask, walk->row, walk->end, true);
    if (walk->row == walk->end) return false;
    while (walk->row >= walk->span->first + walk->span->count) walk->span++;
    return true;
}

static uint32_t end_of_span(const walk *walk) {
    const uint32_t end = walk->span->first + walk->span->count;
    return end < walk->end ? end : walk->end;
}

uint32_t gather_long_stretch(const walk *walk) {
    const uint32_t count = mask_find(walk->mask, walk->row, end_of_span(walk), false) - walk->row;
    return count >= LONG_SPAN ? count : 0;
}

/* With reductions it keeps to one block of rows, whose total then is what it would be ungathered.
 */
chunk *gather_masked_rows(context *context, walk *walk) {
    turns *taken = &context->turns;
    chunk *chunk = walk->span->chunk;
    const uint32_t first = walk->row;
    const uint32_t most =
        context->run->reductions.count ? (first | (BLOCK_ROWS - 1)) + 1 : UINT32_MAX;
    uint32_t count = 0;
    while (count < MOST_TURNS / 2 && walk->row < most && gather_seek(walk) && walk->row < most &&
           walk->span->chunk == chunk) {
        uint32_t end = end_of_span(walk) < most ? end_of_span(walk) : most;
        if (end - walk->row > MOST_TURNS - count) end = walk->row + MOST_TURNS - count;
        count += mask_list(walk->mask + walk->row, end - walk->row,
                           walk->span->begin + walk->row - walk->span->first, taken->rows + count);
        walk->row = end;
    }
    for (uint32_t i = 0; i < count; i++) taken->entities[i] = chunk_entities(chunk)[taken->rows[i]];
    context->slice = (span){NULL, 0, count, first};
    context->batch.count = count;
    context->batch.entities = taken->entities;
    return chunk;
}

/* Where one component of each of the slice's rows is. */
typedef struct source {
    const schema *schema;
    uint32_t count;
    chunk *chunk;         /* NULL if they are in several */
    const uint32_t *rows; /* in that chunk, or else in the sparse component's table */
    uint32_t members[MOST_TURNS];
} source;

/* It does nothing if the source is of that component already. */
static void find_source(source *in, const context *context, chunk *chunk, const schema *schema) {
    if (in->schema == schema) return;
    const uint32_t count = in->count = context->slice.count;
    const table *members = schema->sparse;
    in->schema = schema;
    in->chunk = chunk;
    in->rows = members ? in->members : context->turns.rows;
    if (!members) return;
    uint32_t *const *pages = members->members.pages, any = 0, all = UINT32_MAX;
    for (uint32_t i = 0; i < count; i++) {
        const neap_entity id = context->turns.entities[i];
        any |= in->members[i] = pages[entity_slot(id) / SPARSE_PAGE][id % SPARSE_PAGE] - 1;
        all &= in->members[i];
    }
    in->chunk = (any ^ all) >> members->chunk_shift ? NULL : table_place(members, any).chunk;
    const uint32_t first_row = in->chunk ? in->chunk->first_row : 0;
    for (uint32_t i = 0; i < count; i++) in->members[i] -= first_row;
}

static inline place place_in(const source *in, uint32_t i) {
    return in->chunk ? (place){in->chunk, in->rows[i]}
                     : table_place(in->schema->sparse, in->rows[i]);
}

static uint32_t first_column(const source *in) {
    return in->chunk ? table_column(in->chunk->table, in->schema) : SPARSE_FIELDS;
}

static inline __attribute__((always_inline)) void
copy_field(const source *in, const field *field, uint8_t *dense, bool is_back, size_t size) {
    const uint32_t column = first_column(in) + field->index, count = in->count, *rows = in->rows;
    uint8_t *const array = in->chunk ? in->chunk->columns[column] : NULL;
    for (uint32_t i = 0; array && i < count; i++) {
        uint8_t *cell = array + rows[i] * size;
        memcpy(is_back ? cell : dense + i * size, is_back ? dense + i * size : cell, size);
    }
    for (uint32_t i = 0; !array && i < count; i++) {
        const place at = table_place(in->schema->sparse, rows[i]);
        uint8_t *cell = at.chunk->columns[column] + at.row * size;
        memcpy(is_back ? cell : dense + i * size, is_back ? dense + i * size : cell, size);
    }
}

static void *gather(context *context, const source *in, const field *field) {
    uint8_t *dense = context_scratch(context, (size_t)field->size * in->count);
    if (dense && in->schema->shared)
        values_fill(dense, in->chunk->columns[first_column(in) + field->index], field->size,
                    in->count);
    else if (dense)
        FOR_SIZE(field->size, copy_field, in, field, dense, false);
    return dense;
}

bool gather_columns(context *context, const struct system *system, chunk *chunk) {
    const bound *columns = system->run.binding.columns.items;
    void **pointers = context->columns.items;
    context->batch.columns = pointers;
    source from;
    from.schema = NULL;
    for (uint32_t i = 0; i < system->run.binding.columns.count; i++) {
        const bound *b = &columns[i];
        if (b->access == NEAP_UP) {
            if (!(pointers[i] = columns_above(context, system, b))) return false;
            continue;
        }
        const place first = place_for((place){chunk, context->turns.rows[0]}, b->schema);
        pointers[i] = first.chunk ? selection_array(b, first.chunk) : NULL;
        if (!pointers[i] || !b->field) continue;
        /* Columns of one field are one array, as they are in a chunk. */
        uint32_t same = 0;
        while (columns[same].field != b->field || columns[same].access == NEAP_UP ||
               !pointers[same])
            same++;
        find_source(&from, context, chunk, b->schema);
        pointers[i] = same < i ? pointers[same] : gather(context, &from, b->field);
        if (!pointers[i]) return false;
    }
    return true;
}

static void stamp_changes(const source *in, const field *field, const uint8_t *dense) {
    const uint32_t first = first_column(in);
    for (uint32_t i = 0; i < in->count; i++, dense += field->size) {
        const place at = place_in(in, i);
        if (values_differ(field->type, chunk_cell(at.chunk, first + field->index, at.row), dense,
                          field->size))
            changes_stamp((span){at.chunk, at.row, 1, 0}, first + CHANGED_COLUMN,
                          in->schema->clock);
    }
}

void gather_write_back(context *context, const struct system *system, chunk *chunk) {
    const bound_list *columns = &system->run.binding.columns;
    source to;
    to.schema = NULL;
    for (uint32_t i = 0; i < columns->count; i++) {
        const bound *b = &columns->items[i];
        if (b->access != NEAP_WRITE || !b->field) continue;
        find_source(&to, context, chunk, b->schema);
        if (b->schema->watched) stamp_changes(&to, b->field, context->columns.items[i]);
        FOR_SIZE(b->field->size, copy_field, &to, b->field, context->columns.items[i], true);
    }
}
