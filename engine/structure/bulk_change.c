/* bulk.h: adds, sets and removes. */
#include "structure/bulk.h"

#include "storage/value.h"
#include "structure/move.h"
#include "structure/structure.h"

static inline bool is_like(const command *a, const command *b) {
    return a->kind == b->kind && a->bundle == b->bundle;
}

/* Lists the rows of the stretch, up to `most`. If they are to move to the end of `to`, moves their
 * ids. */
static inline void play(store *store, const backlog *backlog, holes *holes, size_t most,
                        const chunk *to) {
    entities ids = store->entities;
    chunk *const *const chunks = store->chunks.items;
    const table *const table = holes->last->table;
    const neap_entity *last = chunk_entities(holes->last) + holes->last->count;
    const command first = *backlog->next, *const commands = backlog->next;
    const size_t waiting = (size_t)(backlog->end - commands);
    const uint32_t to_id = to ? to->id : 0, to_row = to ? to->count : 0;
    uint32_t count = 0;
    for (most = most < waiting ? most : waiting; count < most && is_like(&commands[count], &first);
         count++) {
        const neap_entity entity = commands[count].entity;
        const slot *slot = entities_find(&ids, entity);
        if (!slot) break;
        const place hole = {chunks[slot->chunk], slot_row(slot)};
        if (hole.chunk->table != table) break;
        holes->places[count] = hole;
        if (!to) continue;
        const neap_entity moved = *--last;
        chunk_entities(hole.chunk)[hole.row] = moved;
        entities_place(&ids, moved, slot->chunk, hole.row);
        chunk_entities(to)[to_row + count] = entity;
        entities_place(&ids, entity, to_id, to_row + count);
    }
    holes->count = count;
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

static void carry_part(const holes *holes, const schema *schema, span rows) {
    const table *from = holes->last->table;
    const int was = (int)table_column(from, schema),
              is = (int)table_column(rows.chunk->table, schema);
    for (int i = CHANGED_COLUMN; i < (int)schema->field_count; i++) {
        const uint32_t column = (uint32_t)(was + i), size = from->strides[column];
        if (size && is)
            FOR_SIZE(size, carry, holes, column,
                     chunk_cell(rows.chunk, (uint32_t)(is + i), rows.begin));
        else if (size)
            holes_fill_column(holes, column);
    }
}

/* Afterwards the holes' places are the rows' new ones. */
static void move_rows(store *store, const backlog *backlog, holes *holes, table *to) {
    table *from = holes->last->table;
    const chunk *end = table_place(to, to->rows).chunk;
    size_t most = holes->last->count < STRETCH ? holes->last->count : STRETCH;
    if (most > end->capacity - end->count) most = end->capacity - end->count;
    play(store, backlog, holes, most, end);
    const span rows = table_append(store, to, holes->count);
    for (const part *part = from->parts; part < from->parts + from->part_count; part++)
        carry_part(holes, part->schema, rows);
    for (const part *part = to->parts; part < to->parts + to->part_count; part++)
        if (!table_column(from, part->schema)) move_start_part(part->schema, rows);
    for (uint32_t i = 0; store->watching && i < rows.count; i++)
        chunk_note_stamps(rows.chunk, rows.begin + i);
    holes_close(store, holes);
    if (!holes->last->count) table_shed(store, from);
    for (uint32_t i = 0; i < rows.count; i++)
        holes->places[i] = (place){rows.chunk, rows.begin + i};
}

static inline void write_column(const holes *rows, uint32_t column, const command *commands,
                                const uint8_t *values, size_t size) {
    for (const place *row = rows->places, *end = row + rows->count; row < end; row++)
        memcpy(row->chunk->columns[column] + row->row * size, values + commands++->data, size);
}

static bool has_watched(const bundle *bundle) {
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (bundle->schemas[i]->watched) return true;
    return false;
}

static void write_rows(const structure *structure, const backlog *backlog, const holes *rows,
                       const bundle *bundle) {
    const command *commands = backlog->next;
    const uint8_t *values = backlog->lane->changes.values.items;
    for (uint32_t i = 0; bundle->types >> NEAP_ENTITY & 1 && i < rows->count; i++)
        claim_values(structure, backlog->outbox, backlog->lane, &commands[i], 1);
    if (has_watched(bundle)) {
        for (uint32_t i = 0; i < rows->count; i++)
            move_write(rows->places[i], bundle, values + commands[i].data);
        return;
    }
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        const uint32_t column =
            table_column(rows->places[0].chunk->table, m->field->schema) + m->field->index;
        m->field->schema->writes++;
        FOR_SIZE(m->field->size, write_column, rows, column, commands, values + m->offset);
    }
}

/* Where the command takes the rows of a table, or NULL if they must go singly. */
static table *destination(structure *structure, table *from, command_kind kind,
                          const bundle *bundle) {
    if (bundle->gives_shared && kind != COMMAND_REMOVE) return NULL;
    if (kind == COMMAND_SET) return move_missing(from, bundle) ? NULL : from;
    table *to =
        shape_known(structure, from, kind == COMMAND_ADD ? CHANGE_ADD : CHANGE_REMOVE, bundle);
    if (!to || to == from) return to;
    return shape_is_settled(structure, to) && table_room(to) && !sightings_care(structure, from, to)
               ? to
               : NULL;
}

bool bulk_change(structure *structure, backlog *backlog) {
    store *store = &structure->store;
    const command *first = backlog->next;
    if ((first->kind != COMMAND_ADD && first->kind != COMMAND_SET &&
         first->kind != COMMAND_REMOVE) ||
        first + 1 == backlog->end || !is_like(first, first + 1))
        return false;
    const place place = store_locate(store, first->entity);
    if (!place.chunk) return false;
    const bundle *bundle = structure->bundles.items[first->bundle];
    table *from = place.chunk->table, *to = destination(structure, from, first->kind, bundle);
    if (!to) return false;
    holes holes;
    holes.last = table_place(from, from->rows - 1).chunk;
    if (to == from)
        play(store, backlog, &holes, STRETCH, NULL);
    else
        move_rows(store, backlog, &holes, to);
    if (first->kind != COMMAND_REMOVE) write_rows(structure, backlog, &holes, bundle);
    backlog->next += holes.count;
    return true;
}
