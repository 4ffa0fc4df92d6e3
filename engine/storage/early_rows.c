#include "storage/early_rows.h"

#include <string.h>

enum {
    FIRST_LINKS = 16,
    LARGEST_CHUNK = 1024
};

early_table *early_make_table(early_rows *early, const part *parts, uint32_t count) {
    uint32_t mask = 0, columns = 1;
    for (const part *part = parts; part < parts + count; part++) {
        while (mask < part->schema->id) mask = mask * 2 + 1;
        columns += part->schema->field_count - CHANGED_COLUMN;
    }
    early_table *made = arena_alloc(&early->arena, sizeof *made);
    const table table = {
        .column_map = {arena_alloc(&early->arena, sizeof(column_slot) * (mask + 1)), mask},
        .parts = arena_alloc(&early->arena, sizeof *parts * count),
        .part_count = count,
        .column_count = columns,
        .strides = arena_alloc(&early->arena, sizeof(uint32_t) * columns)};
    if (!made || !table.column_map.slots || !table.parts || !table.strides) return NULL;
    table.strides[0] = sizeof(neap_entity);
    for (uint32_t i = 0, column = 1; i < count; i++) {
        schema *schema = table.parts[i].schema = parts[i].schema;
        column -= CHANGED_COLUMN;
        table.column_map.slots[schema->id] = (column_slot){(uint16_t)schema->id, (uint16_t)column};
        for (uint32_t f = 0; f < schema->field_count; f++)
            table.strides[column++] = schema->shared ? 0 : schema->fields[f].size;
    }
    *made = (early_table){.table = table, .next = early->tables};
    return early->tables = made;
}

static chunk *make_chunk(arena *arena, table *table, uint32_t capacity) {
    chunk *made = arena_alloc(arena, sizeof *made + sizeof(void *) * table->column_count);
    if (!made) return NULL;
    *made = (chunk){.table = table, .id = EARLY_CHUNK, .capacity = capacity};
    made->columns[0] = arena_alloc(arena, sizeof(neap_entity) * capacity);
    if (!made->columns[0]) return NULL;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        uint8_t **columns = made->columns + table_column(table, schema);
        for (uint32_t f = 0; f < schema->field_count; f++) {
            const size_t rows = schema->shared ? 1 : capacity;
            columns[f] = arena_alloc(arena, schema->fields[f].size * rows);
            if (!columns[f]) return NULL;
        }
    }
    return made;
}

static uint32_t *probe(const early_rows *early, neap_entity entity) {
    for (uint64_t at = neap_mix(entity);; at++) {
        uint32_t *link = &early->links.items[at & (early->links.count - 1)];
        if (!*link || place_entity(early->rows.items[*link - 1].place) == entity) return link;
    }
}

static bool grow_links(early_rows *early) {
    const size_t size = early->links.count ? early->links.count * 2 : FIRST_LINKS;
    if (!VECTOR_RESERVE(early->arena.memory, &early->links, size - early->links.count))
        return false;
    early->links.count = size;
    memset(early->links.items, 0, sizeof(uint32_t) * size);
    for (uint32_t i = 0; i < early->rows.count; i++)
        *probe(early, place_entity(early->rows.items[i].place)) = i + 1;
    return true;
}

bool early_reserve(early_rows *early, early_table *table, bool alone, place *place) {
    if (!VECTOR_RESERVE(early->arena.memory, &early->rows, 1) ||
        (early->rows.count >= early->links.count / 2 && !grow_links(early)))
        return false;
    if (!table->last || table->last->count == table->last->capacity) {
        const uint32_t wanted = table->last && !alone ? table->last->capacity * 2 : 1;
        chunk *made = make_chunk(&early->arena, &table->table,
                                 wanted < LARGEST_CHUNK ? wanted : LARGEST_CHUNK);
        if (!made) return false;
        table->last = made;
    }
    *place = (struct place){table->last, table->last->count};
    return true;
}

static early_table *table_of(place place) {
    return (early_table *)place.chunk->table;
}

void early_add(early_rows *early, place place, neap_entity placeholder) {
    chunk_entities(place.chunk)[place.chunk->count++] = placeholder;
    table_of(place)->alive++;
    early->rows.items[early->rows.count++] = (early_row){.place = place};
    *probe(early, placeholder) = (uint32_t)early->rows.count;
}

void early_despawn(early_rows *early, early_row *row) {
    row->is_gone = true;
    table_of(row->place)->alive--;
    early->gone++;
}

early_row *early_find(const early_rows *early, neap_entity entity) {
    const uint32_t link = early->rows.count ? *probe(early, entity) : 0;
    return link ? &early->rows.items[link - 1] : NULL;
}

bool early_matches(const query *query, const chunk *chunk) {
    for (uint32_t i = 0; i < query->term_count; i++)
        if (query->terms[i] &&
            !table_column(chunk->table, query->terms[i]) == (i < query->with_count))
            return false;
    for (uint32_t i = 0; i < query->any_count; i++)
        if (table_column(chunk->table, query_any(query)[i])) return true;
    return !query->any_count;
}

uint32_t early_count(const early_rows *early, const query *query) {
    uint32_t count = 0;
    for (const early_table *table = early->tables; table; table = table->next)
        if (table->alive && early_matches(query, table->last)) count += table->alive;
    return count;
}

bool early_join(const early_rows *early, const query *query, span_list *spans, uint32_t *rows) {
    spans->count = 0;
    *rows = query->rows;
    VECTOR_EACH (span, &query->spans)
        if (!VECTOR_PUSH(early->arena.memory, spans, *span)) return false;
    VECTOR_EACH (row, &early->rows)
        if (!row->is_gone && early_matches(query, row->place.chunk) &&
            !VECTOR_PUSH(early->arena.memory, spans,
                         (span){row->place.chunk, row->place.row, 1, (*rows)++}))
            return false;
    return true;
}

void early_free(early_rows *early) {
    memory *memory = early->arena.memory;
    VECTOR_FREE(memory, &early->rows);
    VECTOR_FREE(memory, &early->links);
    arena_free(&early->arena);
    *early = (early_rows){0};
}
