#include "structure/placeholders.h"

#include "storage/changes.h"
#include "storage/grid.h"
#include "storage/list_fields.h"
#include "structure/structure.h"

#define UNLISTED UINT32_MAX

enum {
    GRAIN = 4096, /* spawns or records */
    NEAR = 8      /* spawns */
};

bool placeholders_take_ids(structure *structure, command_queue *commands) {
    store *store = &structure->store;
    size_t spawns = 0;
    VECTOR_EACH (range, &commands->ranges) {
        range->spawns_before = spawns;
        spawns += range->spawns;
    }
    commands->first_id = structure->new_ids.count;
    commands->spawns = 0;
    if (!spawns) return true;
    if (!entities_allow(&store->entities, spawns, &store->error)) return false;
    if (!VECTOR_RESERVE(&store->memory, &structure->new_ids, spawns) ||
        !VECTOR_RESERVE(&store->memory, &structure->new_rows, spawns))
        return FAIL_MEMORY(&store->error);
    if (!entities_reserve(&store->memory, &store->entities, spawns, &store->error)) return false;
    entities_take(&store->entities, &store->pool, structure->new_ids.items + commands->first_id,
                  spawns);
    structure->new_rows.items[commands->first_id] = UNLISTED;
    structure->new_rows.count = structure->new_ids.count += commands->spawns = spawns;
    return true;
}

typedef struct resolve_job {
    structure *structure;
    const command_queue *commands;
    const schema *schema;
    uint8_t *records;
} resolve_job;

/* Lists the row that asked for each spawn of some ranges. */
static void list_rows(void *user, uint32_t part, size_t begin, size_t end) {
    const resolve_job *job = user;
    (void)part;
    for (; begin < end; begin++) {
        const command_range *range = &job->commands->ranges.items[begin];
        uint32_t *rows =
            job->structure->new_rows.items + job->commands->first_id + range->spawns_before;
        for (size_t i = range->changes.begin; range->spawns && i < range->changes.end; i++) {
            const command *command = &range->buffer->changes.commands.items[i];
            for (size_t n = 0; command->kind == COMMAND_SPAWN && n < command->entity; n++)
                *rows++ = command->row;
        }
    }
}

void placeholders_prepare(structure *structure, const command_queue *commands) {
    if (!commands->spawns || structure->new_rows.items[commands->first_id] != UNLISTED) return;
    pool *pool = &structure->store.pool;
    parallel_for(pool, commands->ranges.count, parallel_parts(pool, commands->spawns, GRAIN),
                 list_rows, &(resolve_job){.structure = structure, .commands = commands});
}

/* The ids are in (row, call) order, so a placeholder's is `call` past the first of its row. */
neap_entity placeholder_resolve_near(structure *structure, const command_queue *commands,
                                     neap_entity entity, size_t next_id) {
    if (entity >> PLACEHOLDER_BITS != commands->tag) return entity;
    const uint64_t bits = placeholder_row_and_call(entity, commands->offset);
    const uint64_t row = bits >> commands->call_bits;
    const uint32_t *rows = structure->new_rows.items;
    placeholders_prepare(structure, commands);
    const size_t end = commands->first_id + commands->spawns;
    size_t low = commands->first_id, high = end;
    if (next_id >= low + NEAR && rows[next_id - NEAR] < row && row <= rows[next_id - 1]) {
        low = next_id - NEAR + 1;
        high = next_id - 1;
    }
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (rows[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    const size_t at = low + (bits & ((1ULL << commands->call_bits) - 1));
    if (at < end && rows[at] == row) return structure->new_ids.items[at];
    if (!commands->dropped)
        atomic_store_explicit(&structure->met_stale, true, memory_order_relaxed);
    return 0;
}

neap_entity placeholder_landed(structure *structure, const command_queue *commands,
                               neap_entity entity) {
    const neap_entity id = placeholder_resolve(structure, commands, entity);
    atomic_store_explicit(&structure->met_stale, false, memory_order_relaxed);
    return id ? id : entity;
}

void placeholders_resolve(structure *structure, const command_queue *commands,
                          neap_entity *entities, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (is_placeholder(entities[i]))
            entities[i] = placeholder_resolve(structure, commands, entities[i]);
}

/* Returns whether the list had any of the queue's placeholders. If there is no memory to copy a
 * frozen list, all who hold it get the ids. */
static bool resolve_list(structure *structure, const command_queue *commands, const field *field,
                         void *value) {
    const list *list = field_list(field, value);
    const uint32_t count = list->count;
    neap_entity *ids = (neap_entity *)list->items;
    uint32_t settled = list_settled(list);
    while (settled < count && !is_placeholder(ids[settled])) settled++;
    if (settled != list_settled(list)) list_set_settled(list, settled);
    uint32_t first = settled;
    while (first < count && ids[first] >> PLACEHOLDER_BITS != commands->tag) first++;
    if (first >= count) return false;
    neap_error ignored;
    neap_entity *own =
        field_splice(field, value, (list_edit){first, count - first, count - first}, &ignored);
    placeholders_resolve(structure, commands, own ? own : ids + first, count - first);
    return true;
}

/* `count` adjacent values of any field. */
static void resolve_values(structure *structure, const command_queue *commands, const field *field,
                           void *values, size_t count) {
    if (field->type == NEAP_ENTITY)
        placeholders_resolve(structure, commands, values, count * field->count);
    for (size_t i = 0; field->kind.type == NEAP_ENTITY && i < count; i++)
        resolve_list(structure, commands, field, (neap_list *)values + i);
}

void placeholders_resolve_command(structure *structure, const command_queue *commands,
                                  const command_buffer *buffer, const command *command,
                                  size_t count) {
    const bundle *bundle = structure->bundles.items[command->bundle];
    if (!(bundle->types >> NEAP_ENTITY & 1)) return;
    for (uint32_t i = 0; i < bundle->member_count; i++) {
        const field *field = bundle->members[i].field;
        if (!field_holds_entities(field)) continue;
        uint8_t *values = command_values(buffer, &buffer->changes, command, bundle, i);
        resolve_values(structure, commands, field, values, count);
    }
}

static void resolve_records(void *user, uint32_t part, size_t begin, size_t end) {
    const resolve_job *job = user;
    const schema *schema = job->schema;
    (void)part;
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        for (size_t i = begin; field_holds_entities(f) && i < end; i++)
            resolve_values(job->structure, job->commands, f,
                           job->records + i * schema->size + f->offset, 1);
}

void placeholders_resolve_records(structure *structure, const command_queue *commands,
                                  const schema *schema, uint8_t *records, size_t count) {
    const uint32_t parts = parallel_parts(&structure->store.pool, count, GRAIN);
    if (parts > 1) placeholders_prepare(structure, commands);
    parallel_for(&structure->store.pool, count, parts, resolve_records,
                 &(resolve_job){structure, commands, schema, records});
}

/* A watch may have seen the placeholder already, so the id is a change of its own. */
static void resolve_rows(const resolve_job *job, chunk *chunk, uint32_t begin, uint32_t end) {
    const schema *schema = job->schema;
    const uint32_t column = table_column(chunk->table, schema), tag = job->commands->tag;
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        for (uint32_t row = begin; f->kind.type == NEAP_ENTITY && row < end; row++)
            if (resolve_list(job->structure, job->commands, f,
                             chunk_cell(chunk, column + f->index, row)) &&
                schema->watched)
                changes_stamp((span){chunk, row, 1, 0}, column + CHANGED_COLUMN, schema->clock);
        if (f->type != NEAP_ENTITY) continue;
        neap_entity *values = (neap_entity *)chunk->columns[column + f->index];
        for (size_t i = (size_t)begin * f->count, count = (size_t)end * f->count; i < count; i++) {
            if (values[i] >> PLACEHOLDER_BITS != tag) continue;
            values[i] = placeholder_resolve(job->structure, job->commands, values[i]);
            if (schema->watched)
                changes_stamp((span){chunk, (uint32_t)(i / f->count), 1, 0},
                              column + CHANGED_COLUMN, schema->clock);
        }
    }
}

static void resolve_chunk(const void *job, chunk *chunk) {
    resolve_rows(job, chunk, 0, chunk->count);
}

void placeholders_resolve_row(structure *structure, const command_queue *commands,
                              const schema *schema, place at) {
    if (at.chunk)
        resolve_rows(&(resolve_job){structure, commands, schema, NULL}, at.chunk, at.row,
                     at.row + 1);
}

void placeholders_resolve_table(structure *structure, const command_queue *commands,
                                const schema *schema, const table *table) {
    if (!table_column(table, schema)) return;
    if (parallel_parts(&structure->store.pool, table->rows, CHUNK_ROWS) > 1)
        placeholders_prepare(structure, commands);
    table_for_chunks(&structure->store, table, resolve_chunk,
                     &(resolve_job){structure, commands, schema, NULL});
}

static void resolve_cells(void *user, uint32_t part, size_t begin, size_t end) {
    const resolve_job *job = user;
    const schema *schema = job->schema;
    (void)part;
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (f->type == NEAP_ENTITY)
            placeholders_resolve(job->structure, job->commands,
                                 (neap_entity *)grid_value(schema->grid, f, (uint32_t)begin),
                                 (end - begin) * f->count);
}

void placeholders_resolve_grid(structure *structure, const command_queue *commands,
                               const schema *schema) {
    pool *pool = &structure->store.pool;
    const uint32_t parts = parallel_parts(pool, schema->grid->cells, CHUNK_ROWS);
    if (parts > 1) placeholders_prepare(structure, commands);
    parallel_for(pool, schema->grid->cells, parts, resolve_cells,
                 &(resolve_job){structure, commands, schema, NULL});
}
