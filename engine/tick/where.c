#include "tick/where.h"

enum {
    MARK_GRAIN = 1 << 17, /* rows */
    BLOCK = 2048
};

bool where_parse(store *store, arena *arena, const char *const *texts, const grid *over,
                 conditions *where) {
    if (!conditions_parse_where(store, arena, texts, where)) return false;
    for (uint32_t i = 0; i < where->count; i++) {
        const schema *schema = where->items[i].field->schema;
        if (over ? !schema->grid || !grid_is_same_size(over, schema->grid) : schema->grid != NULL)
            return FAIL(&store->error,
                        "where = \"%s\": the rows are %s%s, which have no %s; use an `if`",
                        where->items[i].text, over ? "the cells of " : "entities",
                        over ? over->schema->name : "", schema->name);
    }
    return true;
}

static bool table_passes(const conditions *where, span rows) {
    uint8_t passes = true;
    for (uint32_t i = 0; i < where->count; i++) {
        const field *field = where->items[i].field;
        if (field->schema->shared)
            condition_test(&where->items[i], place_field((place){rows.chunk, rows.begin}, field), 1,
                           &passes);
    }
    return passes;
}

/* Tests what is not shared. */
static void test_rows(const conditions *where, span rows, uint8_t *mask) {
    for (uint32_t i = 0; i < where->count; i++) {
        const field *field = where->items[i].field;
        const uint32_t step = table_column(rows.chunk->table, field->schema) ? rows.count : 1;
        for (uint32_t at = 0; !field->schema->shared && at < rows.count; at += step)
            condition_test(&where->items[i],
                           place_field((place){rows.chunk, rows.begin + at}, field), step,
                           mask + at);
    }
}

static void mark_span(const conditions *where, span rows, uint8_t *mask) {
    const bool may_pass = table_passes(where, rows);
    memset(mask, may_pass, rows.count);
    if (may_pass) test_rows(where, rows, mask);
}

static bool row_passes(const conditions *where, place row) {
    uint8_t passes;
    mark_span(where, (span){row.chunk, row.row, 1, 0}, &passes);
    return passes;
}

bool where_skip_tables(memory *memory, const conditions *where, const span_list *from,
                       span_list *to, uint32_t *rows) {
    const size_t count = from->count;
    to->count = *rows = 0;
    if (!VECTOR_RESERVE(memory, to, count + 1)) return false;
    for (size_t i = 0; i < count; i++) {
        const span next = from->items[i];
        if (!table_passes(where, next)) continue;
        to->items[to->count++] = (span){next.chunk, next.begin, next.count, *rows};
        *rows += next.count;
    }
    return true;
}

typedef struct marker {
    const conditions *where;
    const span_list *spans;
    const uint32_t *order; /* of cells, or NULL */
    uint8_t *mask;
} marker;

static void mark_rows(void *user, uint32_t part, size_t begin, size_t end) {
    const marker *self = user;
    (void)part;
    for (const span *whole = spans_seek(self->spans, (uint32_t)begin); begin < end; whole++) {
        const uint32_t skipped = (uint32_t)begin - whole->first, left = whole->count - skipped;
        const uint32_t count = left < end - begin ? left : (uint32_t)(end - begin);
        mark_span(self->where, (span){whole->chunk, whole->begin + skipped, count, 0},
                  self->mask + begin);
        begin += count;
    }
}

static void mark_cells(void *user, uint32_t part, size_t begin, size_t end) {
    const marker *self = user;
    const size_t step = self->order ? 1 : end - begin;
    (void)part;
    memset(self->mask + begin, true, end - begin);
    for (uint32_t i = 0; i < self->where->count; i++) {
        const condition *test = &self->where->items[i];
        for (size_t at = begin; at < end; at += step)
            condition_test(test,
                           grid_value(test->field->schema->grid, test->field,
                                      self->order ? self->order[at] : (uint32_t)at),
                           step, self->mask + at);
    }
}

static bool mark(store *store, range_job *job, marker self, uint32_t rows, bytes *mask) {
    mask->count = 0;
    if (!VECTOR_RESERVE(&store->memory, mask, (size_t)rows + 1)) return FAIL_MEMORY(&store->error);
    mask->count = rows;
    self.mask = mask->items;
    if (rows)
        parallel_for(&store->pool, rows, parallel_parts(&store->pool, rows, MARK_GRAIN), job,
                     &self);
    return true;
}

bool where_mark(store *store, const conditions *where, const span_list *spans, uint32_t rows,
                bytes *mask) {
    return mark(store, mark_rows, (marker){.where = where, .spans = spans}, rows, mask);
}

bool where_mark_cells(store *store, const conditions *where, const grid *grid,
                      const cell_order *order, bytes *mask) {
    return mark(store, mark_cells,
                (marker){.where = where, .order = order->count ? order->items : NULL}, grid->cells,
                mask);
}

static span block_of(span rows, uint32_t done) {
    const uint32_t left = rows.count - done;
    return (span){rows.chunk, rows.begin + done, left < BLOCK ? left : BLOCK, 0};
}

bool where_list(const conditions *where, const span_list *from, span_list *to) {
    memory *memory = &where->items->field->schema->store->memory;
    uint8_t mask[BLOCK];
    to->count = 0;
    VECTOR_EACH (whole, from)
        for (uint32_t done = 0; done < whole->count && table_passes(where, *whole); done += BLOCK) {
            const span rows = block_of(*whole, done);
            mark_span(where, rows, mask);
            for (uint32_t at = 0, end = 0;
                 (at = mask_find(mask, end, rows.count, 1)) < rows.count;) {
                end = mask_find(mask, at, rows.count, 0);
                if (!VECTOR_PUSH(memory, to, (span){rows.chunk, rows.begin + at, end - at, 0}))
                    return false;
            }
        }
    return true;
}

uint32_t where_count(const conditions *where, const query *query, const context *context) {
    uint8_t mask[BLOCK];
    uint32_t count = 0;
    VECTOR_EACH (whole, &query->spans)
        for (uint32_t done = 0; done < whole->count && table_passes(where, *whole); done += BLOCK) {
            const span rows = block_of(*whole, done);
            mark_span(where, rows, mask);
            for (uint32_t i = 0; i < rows.count; i++) count += mask[i];
        }
    if (!context || !context->run) return count;
    const store *store = &context->structure->store;
    VECTOR_EACH (number, &context->gone_slots) {
        const slot *gone = &store->entities.slots.items[*number];
        const place row = {store->chunks.items[gone->chunk], slot_row(gone)};
        count -= query_holds(query, row) && row_passes(where, row);
    }
    VECTOR_EACH (row, &context->run->early.rows)
        count += !row->is_gone && early_matches(query, row->place.chunk) &&
                 row_passes(where, row->place);
    return count;
}

/* Writing too many spares a branch that no processor could predict. */
uint32_t mask_list(const uint8_t *mask, uint32_t count, uint32_t base, uint32_t *places) {
    uint32_t listed = 0, at = 0;
    for (uint64_t word; at + sizeof word <= count; at += sizeof word) {
        memcpy(&word, mask + at, sizeof word);
        for (uint32_t i = 0; word && i < sizeof word; i++) {
            places[listed] = base + at + i;
            listed += mask[at + i];
        }
    }
    for (; at < count; at++) {
        places[listed] = base + at;
        listed += mask[at];
    }
    return listed;
}
