/* bulk.h: despawns, and the spawns between them.
 *
 * Spawns are not written at once, but pushed on a stack. If they are for the table that is losing
 * rows, the top of the stack stands for its last row, and so goes straight into the next hole.
 * Until it is written there, the hole's id is 0. */
#include "structure/bulk.h"

#include "structure/spawn.h"
#include "structure/structure.h"

typedef struct pending_spawns {
    const command *first; /* NULL if the sequence can take no spawns */
    const bundle *bundle;
    size_t room; /* in their table */
    uint32_t count, placed, waiting;
    uint32_t stack[BULK_ROWS];
    span places[BULK_ROWS]; /* each with the number of the spawn that goes to its first row */
} pending_spawns;

/* Looks for spawns among the next commands. Their table must be known already, since working it out
 * could fail. */
static void find_spawns(const structure *structure, const command_cursor *cursor,
                        pending_spawns *spawns) {
    enum {
        LOOK_AHEAD = 8
    };
    spawns->first = NULL;
    spawns->bundle = NULL;
    spawns->room = spawns->count = spawns->placed = spawns->waiting = 0;
    const command *first = cursor->next;
    while (first->kind == COMMAND_DESPAWN && first - cursor->next < LOOK_AHEAD &&
           first + 1 < cursor->end)
        first++;
    if (first->kind != COMMAND_SPAWN) return;
    const bundle *bundle = structure->bundles.items[first->bundle];
    if (bundle->gives_shared || bundle->sparse.count ||
        bundle->layout_version != structure->store.layout_version ||
        observer_queue_notices(structure, NULL, bundle->table))
        return;
    spawns->first = first;
    spawns->bundle = bundle;
    spawns->room = table_room(bundle->table);
}

/* Takes the pairs of commands that each make one more spawn and despawn the row after `rows`, which
 * that spawn then fills. `staged` is where the first one's values must be. Returns how many. Out of
 * line, so that its loops have the registers to themselves. */
static __attribute__((noinline)) uint32_t replace_next_rows(entities *all, const command *next,
                                                            size_t most, const span *rows,
                                                            uint32_t spawn_key, uint64_t staged) {
    neap_entity *leaving = chunk_entities(rows->chunk) + rows->begin + rows->count;
    uint32_t count = 0;
    for (; count < most; count++, next += 2)
        if (next[1].entity != leaving[count] || !leaving[count] ||
            next[1].kind != COMMAND_DESPAWN || command_key(next) != spawn_key ||
            next->entity != 1 || next->data != staged + count)
            break;
    entities_release_all(all, leaving, count);
    memset(leaving, 0, sizeof *leaving * count);
    return count;
}

/* Works on copies of the counts and of the ids' list, which the compiler can keep in registers. */
static void despawn_ids(structure *structure, command_cursor *cursor, holes *holes,
                        pending_spawns *spawns) {
    entities ids = structure->store.entities;
    chunk *const *const chunks = structure->store.chunks.items;
    const table *const table = holes->last->table;
    const neap_entity *const last_ids = chunk_entities(holes->last);
    const bool same_table = spawns->first && spawns->bundle->table == table;
    const bool linked = structure->link_count > 0;
    const uint32_t rows = holes->last->count, most = rows < BULK_ROWS ? rows : BULK_ROWS;
    uint32_t left = 0, made = 0, placed = 0, waiting = 0;
    const command *next = cursor->next;
    for (const command *const end = cursor->end; next < end; next++) {
        if (next->kind != COMMAND_DESPAWN) {
            if (next->kind != COMMAND_SPAWN || !spawns->first ||
                next->bundle != spawns->first->bundle || next->data != spawns->first->data + made ||
                next->entity != 1 || made == BULK_ROWS ||
                waiting == spawns->room + (same_table ? left : 0))
                break;
            spawns->stack[waiting++] = made++;
            continue;
        }
        const neap_entity entity = next->entity;
        const slot *slot = entities_find(&ids, entity);
        if (!slot) break;
        const place hole = {chunks[slot->chunk], slot_row(slot)};
        if (hole.chunk->table != table || (linked && relations_involve(structure, entity))) break;
        if (!same_table || !waiting) {
            const neap_entity moved = left < most ? last_ids[rows - 1 - left] : 0;
            if (!moved) break;
            chunk_entities(hole.chunk)[hole.row] = moved;
            entities_place(&ids, moved, slot->chunk, hole.row);
            holes->places[left++] = hole;
            entities_release(&ids, entity);
            continue;
        }
        chunk_entities(hole.chunk)[hole.row] = 0;
        entities_release(&ids, entity);
        span *filled = &spawns->places[placed++];
        *filled = (span){hole.chunk, hole.row, 1, spawns->stack[--waiting]};
        if (linked || filled->first + 1 != made) continue;
        size_t pairs = (size_t)(end - next - 1) / 2;
        if (pairs > BULK_ROWS - made) pairs = BULK_ROWS - made;
        const uint32_t size = hole.chunk->count - (hole.chunk == holes->last ? left : 0);
        if (pairs > size - hole.row - 1) pairs = size - hole.row - 1;
        if (!pairs || next[2].entity != chunk_entities(hole.chunk)[hole.row + 1]) continue;
        structure->store.entities = ids;
        const uint32_t more =
            replace_next_rows(&structure->store.entities, next + 1, pairs, filled,
                              command_key(spawns->first), spawns->first->data + made);
        ids = structure->store.entities;
        filled->count += more;
        made += more;
        next += 2 * (size_t)more;
    }
    structure->store.entities = ids;
    cursor->next = next;
    holes->count = left;
    spawns->count = made;
    spawns->placed = placed;
    spawns->waiting = waiting;
}

static void write_spawns(structure *structure, command_cursor *cursor, pending_spawns *spawns) {
    for (uint32_t i = 0; i < spawns->waiting;) {
        const span rows =
            table_append(&structure->store, spawns->bundle->table, spawns->waiting - i);
        for (uint32_t row = rows.begin; row < rows.begin + rows.count; row++)
            spawns->places[spawns->placed++] = (span){rows.chunk, row, 1, spawns->stack[i++]};
    }
    placeholders_resolve_command(structure, cursor->commands, cursor->buffer, spawns->first,
                                 spawns->count);
    const spawn_values values = {.columns =
                                     cursor->buffer->stagings.items[spawns->bundle->id]->columns,
                                 .first = spawns->first->data};
    spawn_into(&structure->store, spawns->bundle, values,
               structure->new_ids.items + cursor->next_id, spawns->places, spawns->placed);
    cursor->next_id += spawns->count;
}

static void despawn_whole_table(store *store, command_cursor *cursor, table *table) {
    for (uint32_t row = 0; row < table->rows;) {
        const span rows = cursor_next_rows(cursor, table, row);
        const neap_entity *leaving = chunk_entities(rows.chunk) + rows.begin;
        entities_release_all(&store->entities, leaving, rows.count);
        sparse_forget(store, leaving, rows.count);
        cursor->next += rows.count;
        row += rows.count;
    }
    bulk_clear_table(store, table);
}

bool bulk_despawn(structure *structure, command_cursor *cursor) {
    store *store = &structure->store;
    const command *first = cursor->next;
    if (first->kind != COMMAND_DESPAWN || first + 1 == cursor->end ||
        (first[1].kind != COMMAND_DESPAWN && first[1].kind != COMMAND_SPAWN))
        return false;
    const place place = store_locate(store, first->entity);
    if (!place.chunk || observer_queue_notices(structure, place.chunk->table, NULL)) return false;
    table *table = place.chunk->table;
    if (!structure->link_count && cursor_covers_table(*cursor, table)) {
        despawn_whole_table(store, cursor, table);
        return true;
    }
    holes holes;
    pending_spawns spawns;
    holes.last = table_place(table, table->rows - 1).chunk;
    find_spawns(structure, cursor, &spawns);
    despawn_ids(structure, cursor, &holes, &spawns);
    if (cursor->next == first) return false;
    bulk_forget(store, first, cursor->next);
    for (uint32_t i = 1; i < table->array_count; i++) holes_fill_column(&holes, table->arrays[i]);
    holes_close(store, &holes);
    if (spawns.count) write_spawns(structure, cursor, &spawns);
    if (!holes.last->count) table_shed(store, table);
    return true;
}
