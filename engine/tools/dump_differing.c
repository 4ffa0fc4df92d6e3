/* dump.h: finding the entities and cells in which two stores differ. */
#include "base/hash.h"
#include "storage/grid.h"
#include "storage/list_fields.h"
#include "tools/dump_text.h"

static uint64_t digest_field(const store *store, const field *field, const uint8_t *values) {
    uint64_t digest = hash_text(field->name);
    if (field->element) {
        const list *list = field_list(field, values);
        for (size_t i = 0; i < list->count; i++)
            digest = neap_mix(digest ^
                              digest_field(store, field->element, list->items + i * list->size));
        return digest;
    }
    for (uint32_t at = 0; at < field->size; at += type_size(field->type)) {
        const double number = value_load(field->type, values + at);
        uint64_t bits;
        memcpy(&bits, &number, sizeof bits);
        if (field->type == NEAP_STRING) bits = strings_hash(&store->strings, (neap_string)number);
        if (field->type == NEAP_ENUM && number < field->value_count)
            bits = hash_text(field->values[(size_t)number]);
        digest = neap_mix(digest ^ bits);
    }
    return digest;
}

/* A sum over the components, so that it is the same wherever they are stored. */
static uint64_t digest_row(const store *store, place place) {
    const table *table = place.chunk ? place.chunk->table : NULL;
    uint64_t sum = 0;
    for (uint32_t i = 0; table && i < table->part_count; i++) {
        const schema *schema = table->parts[i].schema;
        uint64_t digest = hash_text(schema->name);
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
            if (dump_shows(f))
                digest = neap_mix(digest ^ digest_field(store, f, place_field(place, f)));
        if (!schema->transient) sum += neap_mix(digest);
    }
    return sum;
}

/* Of the entity in a slot, which is 0 if there is none. */
static uint64_t digest_slot(const store *store, size_t at, neap_entity *entity) {
    *entity = 0;
    const slot *slot = at < store->entities.slots.count ? &store->entities.slots.items[at] : NULL;
    if (!slot || slot->chunk & SLOT_VACANT) return 0;
    const place place = {store->chunks.items[slot->chunk], slot_row(slot)};
    *entity = place_entity(place);
    uint64_t digest = *entity + digest_row(store, place);
    VECTOR_EACH (members, &store->sparse)
        digest += digest_row(store, sparse_locate(*members, *entity));
    return digest;
}

size_t dump_differing(const store *a, const store *b, neap_entity *listed, size_t most) {
    size_t count = 0;
    for (size_t at = 1; at < a->entities.slots.count || at < b->entities.slots.count; at++) {
        neap_entity ids[2];
        if (digest_slot(a, at, &ids[0]) == digest_slot(b, at, &ids[1])) continue;
        if (ids[0] == ids[1]) ids[1] = 0;
        for (int i = 0; i < 2; i++)
            if (ids[i] && count++ < most) listed[count - 1] = ids[i];
    }
    return count;
}

static void put_differing_cells(dump *dump, const field *own, const store *store,
                                const field *other, size_t most) {
    const grid *grid = own->schema->grid;
    for (uint32_t cell = 0, at[3]; most && cell < grid->cells; cell++) {
        const uint8_t *value = grid_value(grid, own, cell);
        if (digest_field(dump->store, own, value) ==
            digest_field(store, other, grid_value(other->schema->grid, other, cell)))
            continue;
        grid_coordinates(grid, cell, at);
        dump_add(dump, "grid\t%s\t.%s at ", own->schema->name, own->name);
        for (uint32_t axis = 0; axis < grid->shape.axes; axis++)
            dump_add(dump, "%s%u", axis ? ", " : "", at[axis]);
        dump_end(dump);
        dump_values(dump, own, value, 1);
        dump_end(dump);
        most--;
    }
}

void dump_differing_cells(dump *dump, store *other, size_t most) {
    VECTOR_EACH (each, &dump->store->schemas) {
        const schema *own = *each, *twin = map_get_text(&other->names, own->name);
        if (!own->grid || !twin || !twin->grid || !grid_is_same_size(own->grid, twin->grid))
            continue;
        for (const field *f = own->fields; f < own->fields + own->field_count; f++) {
            const field *same = schema_field(other, twin, f->name);
            if (same && dump_shows(f) && dump_shows(same))
                put_differing_cells(dump, f, other, same, most);
        }
    }
}
