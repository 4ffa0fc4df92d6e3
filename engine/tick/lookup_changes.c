#include "tick/lookup_changes.h"

#include "base/hash.h"
#include "storage/grid.h"
#include "storage/index.h"
#include "storage/value.h"

enum {
    BLOCK_BYTES = 1 << 14
};

static uint64_t digest_value(const field *field, const uint8_t *value) {
    uint64_t bits = 0;
    if (value && field->type == NEAP_STRING)
        return strings_hash(&field->schema->store->strings, *(const neap_string *)value);
    if (value) memcpy(&bits, &(double){value_load(field->type, value)}, sizeof bits);
    return bits;
}

/* Row order counts, as searches give their results in it. */
static uint64_t digest_index(const search_index *index, const bound_list *carried) {
    uint64_t sum = 0;
    VECTOR_EACH (rows, &index->query->spans)
        for (uint32_t i = 0; i < rows->count; i++) {
            const place row = {rows->chunk, rows->begin + i};
            uint64_t digest = neap_mix(neap_mix(rows->first + i) + place_entity(row));
            for (uint32_t part = 0; part < index->field_count; part++) {
                const field *field = index->fields[part];
                bool counts = part < index->part_count;
                for (uint32_t b = 0; carried && b < carried->count; b++)
                    counts |=
                        carried->items[b].access == NEAP_CARRY && carried->items[b].field == field;
                if (!counts) continue;
                sum +=
                    neap_mix((digest + (part < index->part_count ? part : hash_text(field->name))) ^
                             neap_mix(digest_value(field, place_field(row, field))));
            }
        }
    return sum;
}

void lookup_changes_freeze(const store *store, lookup_changes *self, const bound_list *carried) {
    for (uint32_t i = 0; i < self->count; i++) {
        watched_lookup *lookup = &self->items[i];
        const search_index *index = lookup->schema->index;
        if (!index || (index->is_resumed && lookup->fingerprint)) continue;
        /* Short of memory, the system must run, to fail when it searches. */
        const bool is_built =
            index->query->rows_version == store->rows_version && index_is_current(store, index);
        if (is_built && lookup->fingerprint == index->frozen.fingerprint) continue;
        lookup->digest = is_built ? digest_index(index, carried) : lookup->digest + 1;
        lookup->fingerprint = is_built ? index->frozen.fingerprint : 0;
    }
}

static uint64_t digest_cells(const grid *grid, const field *field, uint64_t digest) {
    const uint8_t *values = grid->arrays[field->index];
    const size_t size = grid_array_size(grid, field);
    if (field->type == NEAP_STRING) {
        for (size_t at = 0; at < size; at += sizeof(neap_string))
            digest = neap_mix(digest ^ digest_value(field, values + at));
        return digest;
    }
    if (field->type != NEAP_F32 && field->type != NEAP_F64)
        return XXH3_64bits_withSeed(values, size, digest);
    uint64_t block[BLOCK_BYTES / sizeof(uint64_t)];
    for (size_t at = 0; at < size; at += sizeof block) {
        const size_t length = size - at < sizeof block ? size - at : sizeof block;
        values_canonicalise(field->type, memcpy(block, values + at, length),
                            length / type_size(field->type));
        digest = XXH3_64bits_withSeed(block, length, digest);
    }
    return digest;
}

bool lookup_changes_test(lookup_changes *self) {
    bool has_stamps = false;
    self->now = 0;
    for (const watched_lookup *lookup = self->items; lookup < self->items + self->count; lookup++) {
        const schema *schema = lookup->schema;
        uint64_t digest = lookup->digest;
        for (uint32_t f = 0; schema->grid && f < schema->field_count; f++)
            digest = digest_cells(schema->grid, &schema->fields[f], digest);
        VECTOR_EACH (table, &schema->tables) digest += (*table)->rows;
        has_stamps = has_stamps || (lookup->watch && watch_has_news(lookup->watch));
        self->now += neap_mix(digest ^ hash_text(schema->name));
    }
    self->now |= 1;
    return has_stamps || self->now != self->seen;
}
