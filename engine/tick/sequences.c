#include "tick/sequences.h"

#include "tick/where.h"

static bool is_of_cells(sequence_kind kind) {
    return kind == SEQUENCE_CELLS || kind == SEQUENCE_SHUFFLED_CELLS;
}

bool sequences_need_main_thread(const sequence_def *defs) {
    for (; defs && defs->kind; defs++)
        if (is_of_cells(defs->kind) || (defs->kind == SEQUENCE_ROWS && defs->name)) return true;
    return false;
}

static bool bind(store *store, arena *arena, const sequence_def *def, sequence *sequence) {
    sequence->kind = def->kind;
    if (is_of_cells(def->kind)) {
        sequence->schema = schema_find(store, def->name, KIND_GRID);
        return sequence->schema &&
               where_parse(store, arena, def->where, sequence->schema->grid, &sequence->where);
    }
    if (def->kind == SEQUENCE_EVENTS || def->kind == SEQUENCE_LINKS) {
        sequence->schema = schema_find(store, def->name,
                                       def->kind == SEQUENCE_EVENTS ? KIND_EVENT : KIND_RELATION);
        return sequence->schema != NULL;
    }
    sequence->query = query_by_names(store, def->with, def->without, def->any);
    return sequence->query && where_parse(store, arena, def->where, NULL, &sequence->where) &&
           ordering_parse(store, def->name, &sequence->ordering);
}

bool sequences_bind(store *store, arena *arena, const sequence_def *defs, sequences *sequences) {
    if (!defs) return true;
    uint32_t count = 0;
    while (defs[count].kind) count++;
    sequences->items = arena_alloc(arena, sizeof(sequence) * count);
    sequences->views = arena_alloc(arena, sizeof(sequence_view) * count);
    if (!sequences->items || !sequences->views) return FAIL_MEMORY(&store->error);
    sequences->count = count;
    for (uint32_t i = 0; i < count; i++)
        if (!bind(store, arena, &defs[i], &sequences->items[i])) return false;
    return true;
}

static sequence_view view_events(const reader *reader) {
    const size_t count = reader_count(reader);
    return (sequence_view){.items = count ? reader_record(reader, 0) : NULL,
                           .count = count,
                           .size = reader->queue->schema->size};
}

static sequence_view view_links(const relation *relation) {
    return (sequence_view){.items = relation->payloads.items,
                           .size = relation->schema->size,
                           .relation = relation,
                           .links = relation->links.items,
                           .rings = relation->rings.items,
                           .ring_count = relation->rings.count};
}

/* False if memory ran out. */
static bool view_rows(sequence *sequence, const span_list *spans, sequence_view *view) {
    *view = (sequence_view){0};
    if (sequence->where.count) {
        if (!where_list(&sequence->where, spans, &sequence->passing)) return false;
        spans = &sequence->passing;
    }
    *view = (sequence_view){.items = spans->items, .count = spans->count};
    return true;
}

static bool view_query(store *store, sequence *sequence, sequence_view *view) {
    query *query = sequence->query;
    uint32_t rows = 0;
    *view = (sequence_view){0};
    sequence->gone = (gone_tally){0};
    if (sequence->kind == SEQUENCE_COUNT && sequence->where.count) {
        if (!query_refresh(store, query)) return false;
        view->count = where_count(&sequence->where, query, NULL);
    } else if (sequence->kind == SEQUENCE_COUNT) {
        if (!query_count(store, query, &rows)) return false;
        view->count = rows;
    } else {
        if (!query_refresh(store, query)) return false;
        if (!view_rows(sequence, &query->spans, view)) return FAIL_MEMORY(&store->error);
    }
    return true;
}

bool sequences_begin_run(store *store, sequences *sequences, const run *run) {
    bool is_ready = true;
    for (uint32_t i = 0; i < sequences->count; i++) {
        sequence *sequence = &sequences->items[i];
        if (sequence->query)
            is_ready &= view_query(store, sequence, &sequences->views[i]);
        else if (sequence->kind == SEQUENCE_EVENTS)
            sequences->views[i] = view_events(run_reader(run, sequence->schema));
        else if (sequence->kind == SEQUENCE_LINKS)
            sequences->views[i] = view_links(sequence->schema->relation);
    }
    return is_ready;
}

static bool view_cells(store *store, sequence *sequence, uint64_t key, sequence_view *view) {
    const grid *grid = sequence->schema->grid;
    const bool is_shuffled = sequence->kind == SEQUENCE_SHUFFLED_CELLS;
    cell_order *cells = &sequence->cells;
    if (is_shuffled && !cells_shuffle(store, grid, key, cells)) return false;
    if (!is_shuffled && !VECTOR_RESERVE(&store->memory, cells, grid->cells))
        return FAIL_MEMORY(&store->error);
    *view = (sequence_view){.items = cells->items, .count = grid->cells};
    if (!sequence->where.count) return true;
    if (!where_mark_cells(store, &sequence->where, grid, cells, &sequence->mask)) return false;
    uint32_t count = 0;
    for (uint32_t at = 0; at < grid->cells; at++) {
        cells->items[count] = is_shuffled ? cells->items[at] : at;
        count += sequence->mask.items[at];
    }
    view->count = count;
    return true;
}

bool sequences_order(store *store, sequences *sequences, uint32_t number,
                     const declaration *declaration, const early_rows *early, uint64_t key) {
    sequence *sequence = &sequences->items[number];
    if (is_of_cells(sequence->kind))
        return view_cells(store, sequence, key, &sequences->views[number]);
    ordering ordering = sequence->ordering;
    for (uint32_t part = 0; ordering.index && part < ordering.index->part_count; part++)
        if (declaration_uses(declaration, ordering.index->fields[part]->schema) & USES_WRITING)
            ordering.keys_written = true;
    if (!query_refresh(store, sequence->query) ||
        !ordering_list_early(store, &ordering, sequence->query, early, key, &sequence->ordered))
        return false;
    return view_rows(sequence, &sequence->ordered, &sequences->views[number]) ||
           FAIL_MEMORY(&store->error);
}

bool sequences_join(sequences *sequences, uint32_t number, const early_rows *early) {
    sequence *sequence = &sequences->items[number];
    const span_list *spans = &sequence->query->spans;
    uint32_t rows;
    if (early_count(early, sequence->query)) {
        if (!early_join(early, sequence->query, &sequence->ordered, &rows)) return false;
        spans = &sequence->ordered;
    }
    return view_rows(sequence, spans, &sequences->views[number]);
}

uint32_t sequences_count(sequences *sequences, uint32_t number, const context *context) {
    sequence *sequence = &sequences->items[number];
    if (sequence->where.count) return where_count(&sequence->where, sequence->query, context);
    return context_count(context, sequence->query, (uint32_t)sequences->views[number].count,
                         &sequence->gone);
}

void sequences_free(memory *memory, sequences *sequences) {
    for (uint32_t i = 0; i < sequences->count; i++) {
        VECTOR_FREE(memory, &sequences->items[i].ordered);
        VECTOR_FREE(memory, &sequences->items[i].cells);
        VECTOR_FREE(memory, &sequences->items[i].mask);
        VECTOR_FREE(memory, &sequences->items[i].passing);
    }
}
