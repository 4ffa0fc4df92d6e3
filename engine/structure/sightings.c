#include "structure/sightings.h"

#include "structure/structure.h"

#include <string.h>

enum {
    PRESENCE = 8
};

static bool matches(const sightings *sightings, const table *table) {
    return table && query_matches(sightings->query, table);
}

static bool reserve(store *store, sightings *sightings, size_t count, bool leaving) {
    memory *memory = &store->memory;
    return (VECTOR_RESERVE(memory, &sightings->log, count) &&
            (leaving
                 ? VECTOR_RESERVE(memory, &sightings->kept, count * sightings->kept_size + 1)
                 : bits_reserve(memory, &sightings->entered, store->entities.slots.capacity))) ||
           FAIL_MEMORY(&store->error);
}

static void log_enter(sightings *sightings, neap_entity entity) {
    sightings->log.items[sightings->log.count++] = (sighting){entity, SIGHTING_ENTER};
}

static void log_exit(sightings *sightings, neap_entity entity, place from) {
    if (!bits_has(&sightings->entered, entity_slot(entity))) return;
    bits_put(&sightings->entered, entity_slot(entity), false);
    sightings->log.items[sightings->log.count++] = (sighting){entity, sightings->kept.count};
    uint8_t *kept = memset(sightings->kept.items + sightings->kept.count, 0, sightings->kept_size);
    sightings->kept.count += sightings->kept_size;
    VECTOR_EACH (schema, &sightings->keeps) {
        *kept = table_column(from.chunk->table, *schema) != 0;
        if (*kept) store_read_record(from, *schema, kept + PRESENCE);
        kept += PRESENCE + (*schema)->size;
    }
}

static neap_entity first_leaf(const relation *tree, neap_entity entity) {
    for (uint32_t link; (link = relation_first(tree, TARGET, entity));)
        entity = relation_at(tree, link)->ends[SOURCE];
    return entity;
}

/* Each tree of ChildOf in post-order, so that children leave before their parents. */
static void log_trees(const structure *structure, sightings *sightings) {
    const relation *tree = structure->child_of;
    VECTOR_EACH (root, &tree->rings) {
        if (root->first[SOURCE] || !root->first[TARGET]) continue;
        neap_entity at = first_leaf(tree, relation_at(tree, root->first[TARGET])->ends[SOURCE]);
        for (;;) {
            log_exit(sightings, at, store_locate(&structure->store, at));
            const uint32_t link = relation_first(tree, SOURCE, at);
            if (!link) break;
            const uint32_t next = relation_next(tree, TARGET, link);
            at = next ? first_leaf(tree, relation_at(tree, next)->ends[SOURCE])
                      : relation_at(tree, link)->ends[TARGET];
        }
    }
}

static bool log_all(structure *structure, sightings *sightings, bool leaving) {
    store *store = &structure->store;
    query *query = sightings->query;
    if (!query_refresh(store, query) || !reserve(store, sightings, query->rows, leaving))
        return false;
    if (leaving) log_trees(structure, sightings);
    VECTOR_EACH (span, &query->spans)
        for (uint32_t row = 0; row < span->count; row++) {
            const neap_entity entity = chunk_entities(span->chunk)[row];
            if (leaving)
                log_exit(sightings, entity, (place){span->chunk, row});
            else
                log_enter(sightings, entity);
        }
    return true;
}

bool sightings_start(structure *structure, sightings *sightings) {
    store *store = &structure->store;
    VECTOR_EACH (schema, &sightings->keeps) sightings->kept_size += PRESENCE + (*schema)->size;
    return log_all(structure, sightings, false) &&
           (VECTOR_PUSH(&store->memory, &structure->sightings, sightings) ||
            FAIL_MEMORY(&store->error));
}

void sightings_stop(structure *structure, sightings *sightings) {
    memory *memory = &structure->store.memory;
    VECTOR_REMOVE(&structure->sightings, sightings);
    VECTOR_FREE(memory, &sightings->keeps);
    VECTOR_FREE(memory, &sightings->log);
    VECTOR_FREE(memory, &sightings->kept);
    VECTOR_FREE(memory, &sightings->entered);
}

void sightings_drop_entries(sightings *sightings) {
    size_t exits = 0;
    VECTOR_EACH (sighting, &sightings->log)
        if (sighting->kept != SIGHTING_ENTER) sightings->log.items[exits++] = *sighting;
    sightings->log.count = exits;
}

bool sightings_enter_all(structure *structure, sightings *sightings) {
    return log_all(structure, sightings, false);
}

bool sightings_leave_all(structure *structure, sightings *sightings) {
    if (!log_all(structure, sightings, true)) return false;
    sightings_drop_entries(sightings);
    return true;
}

bool sightings_owes_exits(const sightings *sightings) {
    VECTOR_EACH (byte, &sightings->entered)
        if (*byte) return true;
    return sightings->log.count > 0;
}

bool sightings_reserve(structure *structure, const table *from, const table *to, size_t count) {
    VECTOR_EACH (each, &structure->sightings) {
        const bool matched = matches(*each, from);
        if (matched != matches(*each, to) && !reserve(&structure->store, *each, count, matched))
            return false;
    }
    return true;
}

void sightings_note(structure *structure, neap_entity entity, place from, const table *to) {
    VECTOR_EACH (each, &structure->sightings) {
        const bool matched = from.chunk && matches(*each, from.chunk->table);
        if (matched == matches(*each, to)) continue;
        if (matched)
            log_exit(*each, entity, from);
        else
            log_enter(*each, entity);
    }
}

bool sightings_admit(const store *store, sightings *sightings, neap_entity entity) {
    const place place = store_locate(store, entity);
    if (!place.chunk || !matches(sightings, place.chunk->table) ||
        bits_has(&sightings->entered, entity_slot(entity)))
        return false;
    bits_put(&sightings->entered, entity_slot(entity), true);
    return true;
}

static uint8_t *find_kept(const sightings *sightings, const sighting *exit, const schema *schema) {
    uint8_t *kept = sightings->kept.items + exit->kept;
    VECTOR_EACH (other, &sightings->keeps) {
        if (*other == schema) return kept;
        kept += PRESENCE + (*other)->size;
    }
    return NULL;
}

uint8_t *sighting_record(const sightings *sightings, const sighting *exit, const schema *schema) {
    uint8_t *kept = find_kept(sightings, exit, schema);
    return kept && *kept ? kept + PRESENCE : NULL;
}

uint8_t *sighting_keep(sightings *sightings, const sighting *exit, const schema *schema) {
    uint8_t *kept = find_kept(sightings, exit, schema);
    if (kept) *kept = true;
    return kept ? kept + PRESENCE : NULL;
}

bool sightings_care(const structure *structure, const table *from, const table *to) {
    VECTOR_EACH (each, &structure->sightings)
        if (matches(*each, from) != matches(*each, to)) return true;
    return false;
}
