#include "host/bridge_objects.h"

#include "host/vm.h"
#include "tick/collector.h"

typedef struct lister {
    lua_vm *vm;
    uint32_t mask; /* a handle is listed if it has any of these bits */
    bool failed;
} lister;

double neap_bridge_mark_objects(neap_bridge *bridge, uint8_t *marks, size_t size) {
    return (double)collect_mark(&bridge->world->structure, &bridge->world->sync_queue, NEAP_OBJECT,
                                &(bytes){marks, size, size});
}

void neap_bridge_expect_templates(neap_bridge *bridge) {
    bridge->world->script.has_templates = true;
}

static void list_value(lister *lister, const field *field, uint8_t *value, neap_entity entity,
                       neap_entity target) {
    uint32_t *handles = (uint32_t *)value;
    for (uint32_t i = 0; i < field->count; i++) {
        if (!(handles[i] & lister->mask)) continue;
        const neap_object_cell cell = {handles + i,    (double)entity,
                                       (double)target, field->schema->name,
                                       field->name,    field->is_array * (i + 1)};
        lister->failed |=
            !bytes_append(&vm_store(lister->vm)->memory, &lister->vm->values, &cell, sizeof cell);
    }
}

static void list_record(lister *lister, const schema *schema, uint8_t *record, neap_entity entity,
                        neap_entity target) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (f->type == NEAP_OBJECT) list_value(lister, f, record + f->offset, entity, target);
}

static void list_column(lister *lister, const field *field, span rows, uint32_t column) {
    const uint32_t *handles = (const uint32_t *)chunk_cell(rows.chunk, column, rows.begin);
    uint32_t any = 0;
    for (size_t i = 0; i < (size_t)rows.count * field->count; i++) any |= handles[i];
    for (uint32_t row = rows.begin; any & lister->mask && row < rows.begin + rows.count; row++)
        list_value(lister, field, chunk_cell(rows.chunk, column, row),
                   chunk_entities(rows.chunk)[row], 0);
}

static void list_rows(lister *lister, span rows) {
    const table *table = rows.chunk->table;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        const schema *schema = part->schema;
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
            if (f->type == NEAP_OBJECT)
                list_column(lister, f, rows, table_column(table, schema) + f->index);
    }
}

static void list_link(lister *lister, const relation *relation, uint32_t link) {
    const neap_entity *ends = relation_at(relation, link)->ends;
    if (ends[SOURCE])
        list_record(lister, relation->schema, relation_payload(relation, link), ends[SOURCE],
                    ends[TARGET]);
}

/* A link can get a template only as a default. */
static bool may_list(const lister *lister, const schema *schema) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
        const uint32_t *defaults = (const uint32_t *)(schema->defaults + f->offset);
        for (uint32_t i = 0; f->type == NEAP_OBJECT && i < f->count; i++)
            if (lister->mask != OBJECT_TEMPLATE || defaults[i] & OBJECT_TEMPLATE) return true;
    }
    return false;
}

static void list_relations(lister *lister) {
    VECTOR_EACH (each, &lister->vm->bridge.world->structure.relations) {
        const bool has_objects = may_list(lister, (*each)->schema);
        for (uint32_t link = 1; has_objects && link <= (*each)->links.count; link++)
            list_link(lister, *each, link);
    }
}

static void list_table(lister *lister, const table *table) {
    VECTOR_EACH (chunk, &table->chunks) list_rows(lister, (span){*chunk, 0, (*chunk)->count, 0});
}

static uint64_t links_version(const neap_world *world) {
    uint64_t sum = 0;
    VECTOR_EACH (relation, &world->structure.relations)
        if (schema_has_type((*relation)->schema, NEAP_OBJECT)) sum += (*relation)->version;
    return sum;
}

bool vm_has_new_objects(lua_vm *vm) {
    return vm->copied_rows != vm_store(vm)->rows_version ||
           vm->copied_links != links_version(vm->bridge.world);
}

static void list_if_changed(lister *lister, table *table) {
    if (table->copied != table->version) list_table(lister, table);
    if (!lister->failed) table->copied = table->version;
}

static void list_entity(lister *lister, place row) {
    list_rows(lister, (span){row.chunk, row.row, 1, 0});
    VECTOR_EACH (members, &vm_store(lister->vm)->sparse) {
        const place held = sparse_locate(*members, place_entity(row));
        if (held.chunk) list_rows(lister, (span){held.chunk, held.row, 1, 0});
    }
}

static void list_changed(lister *lister) {
    lua_vm *vm = lister->vm;
    VECTOR_EACH (table, &vm_store(vm)->tables) list_if_changed(lister, *table);
    VECTOR_EACH (members, &vm_store(vm)->sparse) list_if_changed(lister, *members);
    if (vm->copied_links != links_version(vm->bridge.world)) list_relations(lister);
    if (lister->failed) return;
    vm->copied_rows = vm_store(vm)->rows_version;
    vm->copied_links = links_version(vm->bridge.world);
}

static void list_spawned(lister *lister, const table *table) {
    for (uint32_t row = table->rows - lister->vm->spawned_count; row < table->rows;) {
        const place first = table_place(table, row);
        list_rows(lister, (span){first.chunk, first.row, first.chunk->count - first.row, 0});
        row += first.chunk->count - first.row;
    }
}

static lister begin_list(neap_bridge *bridge, uint32_t mask) {
    vm_of(bridge)->values.count = 0;
    return (lister){vm_of(bridge), mask, false};
}

static double end_list(const lister *lister, neap_object_cell **cells) {
    *cells = (neap_object_cell *)lister->vm->values.items;
    const size_t count = lister->vm->values.count / sizeof **cells;
    if (!lister->failed) return (double)count;
    (void)FAIL_MEMORY(lister->vm->error);
    return -1;
}

double neap_bridge_template_cells(neap_bridge *bridge, double entity, double target,
                                  neap_object_cell **cells) {
    lister lister = begin_list(bridge, OBJECT_TEMPLATE);
    const place place = context_locate(vm_context(lister.vm), vm_entity(entity));
    if (entity == 0) {
        list_changed(&lister);
    } else if (entity < 0) {
        list_spawned(&lister, lister.vm->spawned_table);
        VECTOR_EACH (schema, &lister.vm->spawned_bundle->sparse)
            list_spawned(&lister, (*schema)->sparse);
    } else if (place.chunk && target == 0) {
        list_entity(&lister, place);
    } else if (place.chunk) {
        VECTOR_EACH (relation, &bridge->world->structure.relations) {
            const uint32_t link = relation_find(*relation, vm_entity(entity), vm_entity(target));
            if (link) list_link(&lister, *relation, link);
        }
    }
    return end_list(&lister, cells);
}

double neap_bridge_object_cells(neap_bridge *bridge, neap_object_cell **cells) {
    lister lister = begin_list(bridge, UINT32_MAX);
    VECTOR_EACH (table, &vm_store(lister.vm)->tables) list_table(&lister, *table);
    VECTOR_EACH (members, &vm_store(lister.vm)->sparse) list_table(&lister, *members);
    list_relations(&lister);
    VECTOR_EACH (schema, &vm_store(lister.vm)->schemas)
        if ((*schema)->value) list_record(&lister, *schema, (*schema)->value, 0, 0);
    return end_list(&lister, cells);
}
