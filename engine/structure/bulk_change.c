/* bulk.h: adds, sets and removes. */
#include "structure/bulk.h"

#include "storage/value.h"
#include "structure/move.h"
#include "structure/structure.h"

enum {
    AHEAD = 32 /* commands, whose slots are asked for */
};

/* Lists the rows of the stretch, up to `most`. If they are to move to the end of `to`, moves their
 * ids. */
static inline __attribute__((always_inline)) void play(store *store, const backlog *backlog,
                                                       holes *holes, size_t most, const chunk *to) {
    entities ids = store->entities;
    chunk *const *const chunks = store->chunks.items;
    const table *const table = holes->last->table;
    const neap_entity *last = chunk_entities(holes->last) + holes->last->count;
    neap_entity *arrived = to ? chunk_entities(to) : NULL;
    const uint32_t to_id = to ? to->id : 0;
    uint32_t to_row = to ? to->count : 0;
    place *hole = holes->places;
    const command *next = backlog->next;
    const command first = *next, *const stop = backlog->end;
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
        chunk_entities(chunk)[row] = moved;
        entities_place(&ids, moved, id, row);
        arrived[to_row] = entity;
        entities_place(&ids, entity, to_id, to_row++);
    }
    holes->count = (uint32_t)(hole - holes->places);
}

/* Out of line, as is carry_abreast, so that its loop has the registers to itself. */
static __attribute__((noinline)) void play_moves(store *store, const backlog *backlog, holes *holes,
                                                 size_t most, const chunk *to) {
    if (to) play(store, backlog, holes, most, to);
}

/* Takes each value out just before its hole is filled, since a row may move twice. */
static inline void carry(const holes *holes, uint32_t column, uint8_t *to, size_t size) {
    const uint8_t *last = holes->last->columns[column] + holes->last->count * size;
    for (const place *hole = holes->places, *end = hole + holes->count; hole < end;
         hole++, to += size) {
        uint8_t *cell = hole->chunk->columns[column] + hole->row * size;
        memcpy(to, cell, size);
        memmove(cell, last -= size, size);
    }
}

/* Columns of four bytes, the usual size, wait to be carried several at once, so that their cache
 * misses overlap. */
enum {
    ABREAST = 4
};

typedef struct convoy {
    uint32_t count;
    uint32_t columns[ABREAST];
    uint8_t *to[ABREAST];
} convoy;

static __attribute__((noinline)) void carry_abreast(const holes *holes, const convoy *waiting) {
    const convoy convoy = *waiting;
    const size_t count = holes->count;
    const uint32_t *last[ABREAST];
    for (int c = 0; c < ABREAST; c++)
        last[c] =
            (const uint32_t *)holes->last->columns[convoy.columns[c]] + holes->last->count - 1;
    for (size_t i = 0; i < count;) {
        const chunk *chunk = holes->places[i].chunk;
        uint32_t *cells[ABREAST];
        for (int c = 0; c < ABREAST; c++) cells[c] = (uint32_t *)chunk->columns[convoy.columns[c]];
        do {
            const size_t row = holes->places[i].row;
            for (int c = 0; c < ABREAST; c++) {
                ((uint32_t *)convoy.to[c])[i] = cells[c][row];
                cells[c][row] = *(last[c] - i);
            }
        } while (++i < count && holes->places[i].chunk == chunk);
    }
}

static void carry_column(const holes *holes, uint32_t column, uint8_t *to, convoy *convoy) {
    const uint32_t size = holes->last->table->strides[column];
    if (size != sizeof(uint32_t)) {
        FOR_SIZE(size, carry, holes, column, to);
        return;
    }
    convoy->columns[convoy->count] = column;
    convoy->to[convoy->count++] = to;
    if (convoy->count < ABREAST) return;
    carry_abreast(holes, convoy);
    convoy->count = 0;
}

static void carry_columns(const holes *holes, span rows) {
    const table *from = holes->last->table;
    convoy convoy = {0};
    for (const part *part = from->parts; part < from->parts + from->part_count; part++) {
        const int was = (int)table_column(from, part->schema),
                  is = (int)table_column(rows.chunk->table, part->schema);
        for (int i = CHANGED_COLUMN; i < (int)part->schema->field_count; i++) {
            const uint32_t column = (uint32_t)(was + i);
            if (from->strides[column] && is)
                carry_column(holes, column, chunk_cell(rows.chunk, (uint32_t)(is + i), rows.begin),
                             &convoy);
            else if (from->strides[column])
                holes_fill_column(holes, column);
        }
    }
    for (uint32_t i = 0; i < convoy.count; i++)
        carry(holes, convoy.columns[i], convoy.to[i], sizeof(uint32_t));
}

static void finish_arrival(store *store, const table *from, span rows) {
    const table *to = rows.chunk->table;
    for (const part *part = to->parts; part < to->parts + to->part_count; part++)
        if (!table_column(from, part->schema)) move_start_part(part->schema, rows);
    for (uint32_t i = 0; store->watching && i < rows.count; i++)
        chunk_note_stamps(rows.chunk, rows.begin + i);
}

static span move_rows(store *store, const backlog *backlog, holes *holes, table *to) {
    table *from = holes->last->table;
    const chunk *end = table_place(to, to->rows).chunk;
    size_t most = holes->last->count < STRETCH ? holes->last->count : STRETCH;
    if (most > end->capacity - end->count) most = end->capacity - end->count;
    play_moves(store, backlog, holes, most, end);
    const span rows = table_append(store, to, holes->count);
    carry_columns(holes, rows);
    finish_arrival(store, from, rows);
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

static bool has_watched(const bundle *bundle) {
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (bundle->schemas[i]->watched) return true;
    return false;
}

static void write_rows(structure *structure, const backlog *backlog, const holes *rows, span moved,
                       const bundle *bundle) {
    const command *commands = backlog->next;
    const uint8_t *values = backlog->buffer->changes.values.items;
    for (uint32_t i = 0; bundle->types >> NEAP_ENTITY & 1 && i < rows->count; i++)
        claim_values(structure, backlog->commands, backlog->buffer, &commands[i], 1);
    if (has_watched(bundle)) {
        for (uint32_t i = 0; i < rows->count; i++)
            move_write(moved.chunk ? (place){moved.chunk, moved.begin + i} : rows->places[i],
                       bundle, values + commands[i].data);
        return;
    }
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        const uint32_t column =
            table_column((moved.chunk ? moved.chunk : rows->last)->table, m->field->schema) +
            m->field->index;
        m->field->schema->writes++;
        FOR_SIZE(m->field->size, write_column, rows, moved, column, commands, values + m->offset);
    }
}

static void copy_rows(store *store, span from, span to) {
    const table *table = from.chunk->table;
    const neap_entity *ids = chunk_entities(from.chunk) + from.begin;
    memcpy(chunk_entities(to.chunk) + to.begin, ids, sizeof *ids * to.count);
    entities slots = store->entities;
    for (uint32_t i = 0, id = to.chunk->id; i < to.count; i++) {
        if (i + AHEAD < to.count) entities_prefetch(&slots, ids[i + AHEAD]);
        entities_place(&slots, ids[i], id, to.begin + i);
    }
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const uint32_t was = table_column(table, part->schema);
        const uint32_t is = table_column(to.chunk->table, part->schema);
        for (int i = CHANGED_COLUMN; is && i < (int)part->schema->field_count; i++)
            if (table->strides[was + i])
                memcpy(chunk_cell(to.chunk, is + i, to.begin),
                       chunk_cell(from.chunk, was + i, from.begin),
                       (size_t)table->strides[was + i] * to.count);
    }
}

static void drain(structure *structure, backlog *backlog, table *from, table *to,
                  const bundle *bundle) {
    holes list;
    for (uint32_t row = 0; row < from->rows; row += list.count) {
        const span leaving = backlog_drained(backlog, from, row);
        const span arrived = table_append(&structure->store, to, leaving.count);
        copy_rows(&structure->store, leaving, arrived);
        finish_arrival(&structure->store, from, arrived);
        list.count = arrived.count;
        if (backlog->next->kind != COMMAND_REMOVE)
            write_rows(structure, backlog, &list, arrived, bundle);
        backlog->next += arrived.count;
    }
    bulk_empty(&structure->store, from);
}

/* Where the command takes the rows of a table, or NULL if they must go singly. */
static table *destination(structure *structure, table *from, command_kind kind,
                          const bundle *bundle) {
    if (bundle->gives_shared && kind != COMMAND_REMOVE) return NULL;
    if (kind == COMMAND_SET) return move_missing(from, bundle) ? NULL : from;
    table *to =
        shape_known(structure, from, kind == COMMAND_ADD ? CHANGE_ADD : CHANGE_REMOVE, bundle);
    if (!to || to == from) return to;
    return shape_is_settled(structure, to) && table_room(to) &&
                   !observer_queue_care(structure, from, to)
               ? to
               : NULL;
}

bool bulk_change(structure *structure, backlog *backlog) {
    store *store = &structure->store;
    const command *first = backlog->next;
    if ((first->kind != COMMAND_ADD && first->kind != COMMAND_SET &&
         first->kind != COMMAND_REMOVE) ||
        first + 1 == backlog->end || !command_is_like(first, first + 1))
        return false;
    const place place = store_locate(store, first->entity);
    if (!place.chunk) return false;
    const bundle *bundle = structure->bundles.items[first->bundle];
    table *from = place.chunk->table, *to = destination(structure, from, first->kind, bundle);
    if (!to) return false;
    if (to != from && table_room(to) >= from->rows && backlog_drains(*backlog, from)) {
        drain(structure, backlog, from, to, bundle);
        return true;
    }
    holes holes;
    holes.last = table_place(from, from->rows - 1).chunk;
    span moved = {0};
    if (to == from)
        play(store, backlog, &holes, STRETCH, NULL);
    else
        moved = move_rows(store, backlog, &holes, to);
    if (first->kind != COMMAND_REMOVE) write_rows(structure, backlog, &holes, moved, bundle);
    backlog->next += holes.count;
    return true;
}
