/* Prefetching for a run that takes its rows one at a time, in an order that scatters them. */
#pragma once

#include "tick/system.h"

enum {
    CACHED_ROWS = 1 << 16, /* a run with fewer has no need of it */
    ROWS_APART = 2
};

/* Asks for a later row's id and a kernel's columns. Following a row's write in a live index takes
 * two more reads, each waiting for the last, so each is asked for some rows before the next. */
static inline void order_prefetch(const store *store, const struct system *system, uint32_t row) {
    const size_t count = system->rows.ordered.count;
    if (count < CACHED_ROWS || row + ROWS_APART * 3 >= count) return;
    const neap_entity *ids[3];
    const span *turn = &system->rows.ordered.items[row];
    for (uint32_t i = 0; i < 3; i++) {
        turn += ROWS_APART;
        ids[i] = chunk_entities(turn->chunk) + turn->begin;
    }
    __builtin_prefetch(ids[2]);
    const bound_list *columns = &system->run.binding.columns;
    for (const bound *b = columns->items; b < columns->items + columns->count; b++) {
        const uint32_t column = b->field ? table_column(turn->chunk->table, b->schema) : 0;
        if (column)
            __builtin_prefetch(chunk_cell(turn->chunk, column + b->field->index, turn->begin));
    }
    if (!system->run.live_indexes.count) return;
    __builtin_prefetch(&store->entities.slots.items[entity_slot(*ids[1])]);
    VECTOR_EACH (index, &system->run.live_indexes) index_prefetch(store, *index, *ids[0], *ids[1]);
}
