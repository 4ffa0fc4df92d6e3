/* bulk.h: adds, sets and removes. */
#include "structure/bulk.h"

#include "storage/value.h"
#include "structure/copy_rows.h"
#include "structure/move.h"
#include "structure/structure.h"

enum {
    AHEAD = 32 /* commands, whose slots are prefetched */
};

/* Lists the rows of the sequence, up to `most`. If they are to move to the end of `to`, moves their
 * ids. */
static inline __attribute__((always_inline)) void
list_rows(store *store, const command_cursor *cursor, holes *holes, size_t most, const chunk *to) {
    entities ids = store->entities;
    chunk *const *const chunks = store->chunks.items;
    const table *const table = holes->last->table;
    const neap_entity *const bottom = chunk_entities(holes->last);
    const neap_entity *last = bottom + holes->last->count;
    neap_entity *arrived = to ? chunk_entities(to) : NULL;
    const uint32_t to_id = to ? to->id : 0;
    uint32_t to_row = to ? to->count : 0;
    place *hole = holes->places;
    const command *next = cursor->next;
    const command first = *next, *const stop = cursor->end;
    const command *const end = most < (size_t)(stop - next) ? next + most : stop;
    for (; next < end && command_is_like(next, &first); next++) {
        const neap_entity entity = next->entity;
        const slot *slot = entities_find(&ids, entity);
        if (stop - next > 2L * AHEAD) {
            __builtin_prefetch(next + 2L * AHEAD);
            entities_prefetch(&ids, next[AHEAD].entity);
        }
        if (!slot) break;
        const uint32_t id = slot->chunk, row = slot_row(slot);
        chunk *chunk = chunks[id];
        if (chunk->table != table) break;
        *hole++ = (place){chunk, row};
        if (!to) continue;
        const neap_entity moved = *--last;
        if (last - bottom >= AHEAD) entities_prefetch(&ids, last[-AHEAD]);
        chunk_entities(chunk)[row] = moved;
        entities_place(&ids, moved, id, row);
        arrived[to_row] = entity;
        entities_place(&ids, entity, to_id, to_row++);
    }
    holes->count = (uint32_t)(hole - holes->places);
}

/* Out of line, as is move_column_set, so that its loop has the registers to itself. */
static __attribute__((noinline)) void move_ids(store *store, const command_cursor *cursor,
                                               holes *holes, size_t most, const chunk *to) {
    if (to) list_rows(store, cursor, holes, most, to);
}

/* Takes each value out just before its hole is filled, since a row may move twice. */
static inline void move_cells(const holes *holes, uint32_t column, uint8_t *to, size_t size) {
    const uint8_t *last = holes->last->columns[column] + holes->last->count * size;
    for (const place *hole = holes->places, *end = hole + holes->count; hole < end;
         hole++, to += size) {
        uint8_t *cell = hole->chunk->columns[column] + hole->row * size;
        memcpy(to, cell, size);
        memmove(cell, last -= size, size);
    }
}

/* Columns of four bytes, the usual size, are moved several at once, so that their cache
 * misses overlap. */
enum {
    COLUMNS_AT_ONCE = 4
};

typedef struct column_set {
    uint32_t count;
    uint32_t columns[COLUMNS_AT_ONCE];
    uint8_t *to[COLUMNS_AT_ONCE];
} column_set;

static __attribute__((noinline)) void move_column_set(const holes *holes,
                                                      const column_set *waiting) {
    const column_set set = *waiting;
    const size_t count = holes->count;
    const uint32_t *last[COLUMNS_AT_ONCE];
    for (int c = 0; c < COLUMNS_AT_ONCE; c++)
        last[c] = (const uint32_t *)holes->last->columns[set.columns[c]] + holes->last->count - 1;
    for (size_t i = 0; i < count;) {
        const chunk *chunk = holes->places[i].chunk;
        uint32_t *cells[COLUMNS_AT_ONCE];
        for (int c = 0; c < COLUMNS_AT_ONCE; c++)
            cells[c] = (uint32_t *)chunk->columns[set.columns[c]];
        do {
            const size_t row = holes->places[i].row;
            for (int c = 0; c < COLUMNS_AT_ONCE; c++) {
                ((uint32_t *)set.to[c])[i] = cells[c][row];
                cells[c][row] = *(last[c] - i);
            }
        } while (++i < count && holes->places[i].chunk == chunk);
    }
}

static void move_column(const holes *holes, uint32_t column, uint8_t *to, column_set *set) {
    const uint32_t size = holes->last->table->strides[column];
    if (size != sizeof(uint32_t)) {
        FOR_SIZE(size, move_cells, holes, column, to);
        return;
    }
    set->columns[set->count] = column;
    set->to[set->count++] = to;
    if (set->count < COLUMNS_AT_ONCE) return;
    move_column_set(holes, set);
    set->count = 0;
}

static void move_columns(const holes *holes, span rows) {
    const table *from = holes->last->table;
    column_set set = {0};
    for (const part *part = from->parts; part < from->parts + from->part_count; part++) {
        const int was = (int)table_column(from, part->schema),
                  is = (int)table_column(rows.chunk->table, part->schema);
        for (int i = CHANGED_COLUMN; i < (int)part->schema->field_count; i++) {
            const uint32_t column = (uint32_t)(was + i);
            if (from->strides[column] && is)
                move_column(holes, column, chunk_cell(rows.chunk, (uint32_t)(is + i), rows.begin),
                            &set);
            else if (from->strides[column])
                holes_fill_column(holes, column);
        }
    }
    for (uint32_t i = 0; i < set.count; i++)
        move_cells(holes, set.columns[i], set.to[i], sizeof(uint32_t));
}

static span move_rows(store *store, const command_cursor *cursor, holes *holes, table *to) {
    table *from = holes->last->table;
    const chunk *end = table_place(to, to->rows).chunk;
    size_t most = holes->last->count < BULK_ROWS ? holes->last->count : BULK_ROWS;
    if (most > end->capacity - end->count) most = end->capacity - end->count;
    move_ids(store, cursor, holes, most, end);
    const span rows = table_append(store, to, holes->count);
    move_columns(holes, rows);
    move_finish(store, from, rows);
    holes_close(store, holes);
    if (!holes->last->count) table_shed(store, from);
    return rows;
}

/* The rows are the span's if they have moved, and else where the list has them. */
static inline void write_column(const holes *list, span moved, uint32_t column,
                                const command *commands, const uint8_t *values, size_t size) {
    if (moved.chunk) {
        uint8_t *to = moved.chunk->columns[column] + moved.begin * size;
        for (size_t i = 0; i < moved.count; i++)
            memcpy(to + i * size, values + commands[i].data, size);
        return;
    }
    for (const place *row = list->places, *end = row + list->count; row < end; row++)
        memcpy(row->chunk->columns[column] + row->row * size, values + commands++->data, size);
}

void bulk_write_rows(structure *structure, const command_cursor *cursor, const holes *rows,
                     span moved, const bundle *bundle) {
    const command *commands = cursor->next;
    const uint8_t *values = cursor->buffer->changes.values.items;
    for (uint32_t i = 0; bundle->types >> NEAP_ENTITY & 1 && i < rows->count; i++)
        placeholders_resolve_command(structure, cursor->commands, cursor->buffer, &commands[i], 1);
    if (bundle_is_watched(bundle)) {
        for (uint32_t i = 0; i < rows->count; i++)
            move_write(moved.chunk ? (place){moved.chunk, moved.begin + i} : rows->places[i],
                       bundle, values + commands[i].data);
        return;
    }
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        const uint32_t column =
            table_column((moved.chunk ? moved.chunk : rows->last)->table, m->field->schema) +
            m->field->index;

        FOR_SIZE(m->field->size, write_column, rows, moved, column, commands, values + m->offset);
    }
}

void bulk_write_moved(structure *structure, command_cursor *cursor, span rows) {
    holes list;
    list.count = rows.count;
    if (cursor->next->kind != COMMAND_REMOVE)
        bulk_write_rows(structure, cursor, &list, rows,
                        structure->bundles.items[cursor->next->bundle]);
    cursor->next += rows.count;
}

static void move_whole_table(structure *structure, command_cursor *cursor, table *from, table *to) {
    for (uint32_t row = 0; row < from->rows;) {
        const span leaving = cursor_next_rows(cursor, from, row);
        const span arrived = table_append(&structure->store, to, leaving.count);
        copy_rows(&structure->store, (row_list){leaving.chunk, NULL, leaving.begin},
                  (row_list){arrived.chunk, NULL, arrived.begin}, arrived.count);
        move_finish(&structure->store, from, arrived);
        bulk_write_moved(structure, cursor, arrived);
        row += arrived.count;
    }
    bulk_clear_table(&structure->store, from);
}

/* Where the command takes the rows of a table, or NULL if they must be applied singly. */
static table *destination(structure *structure, table *from, command_kind kind,
                          const bundle *bundle) {
    if (bundle->gives_shared && kind != COMMAND_REMOVE) return NULL;
    if (kind == COMMAND_SET) return move_missing(from, bundle) ? NULL : from;
    if (rules_go_by_entity(structure, bundle)) return NULL;
    table *to =
        shape_known(structure, from, kind == COMMAND_ADD ? CHANGE_ADD : CHANGE_REMOVE, bundle);
    if (!to || to == from) return to;
    return rules_table_is_final(structure, to) && table_room(to) &&
                   !observer_queue_notices(structure, from, to) &&
                   removed_reserve_move(&structure->store, from, to)
               ? to
               : NULL;
}

bool bulk_change(structure *structure, command_cursor *cursor) {
    store *store = &structure->store;
    const command *first = cursor->next;
    if ((first->kind != COMMAND_ADD && first->kind != COMMAND_SET &&
         first->kind != COMMAND_REMOVE) ||
        first + 1 == cursor->end || !command_is_like(first, first + 1))
        return false;
    const place place = store_locate(store, first->entity);
    if (!place.chunk) return false;
    const bundle *bundle = structure->bundles.items[first->bundle];
    if (bundle->has_sparse) return false;
    table *from = place.chunk->table, *to = destination(structure, from, first->kind, bundle);
    if (!to) return false;
    if (first->kind != COMMAND_REMOVE) move_count_writes(bundle);
    if (to != from && table_room(to) >= from->rows && cursor_covers_table(*cursor, from)) {
        move_whole_table(structure, cursor, from, to);
        return true;
    }
    holes holes;
    holes.last = table_place(from, from->rows - 1).chunk;
    span moved = {0};
    if (to == from)
        list_rows(store, cursor, &holes, BULK_ROWS, NULL);
    else
        moved = move_rows(store, cursor, &holes, to);
    if (first->kind != COMMAND_REMOVE) bulk_write_rows(structure, cursor, &holes, moved, bundle);
    cursor->next += holes.count;
    return true;
}

bool bulk_set(structure *structure, command_cursor *cursor) {
    const bundle *bundle = structure->bundles.items[cursor->next->bundle];
    holes rows;
    rows.last = store_locate(&structure->store, cursor->next->entity).chunk;
    if (!rows.last) return false;
    if (move_missing(rows.last->table, bundle)) {
        /* As when it is applied singly, a bad placeholder is an error even in a dropped set. */
        placeholders_resolve_command(structure, cursor->commands, cursor->buffer, cursor->next, 1);
        return false;
    }
    list_rows(&structure->store, cursor, &rows, BULK_ROWS, NULL);
    bulk_write_rows(structure, cursor, &rows, (span){0}, bundle);
    cursor->next += rows.count;
    return true;
}
