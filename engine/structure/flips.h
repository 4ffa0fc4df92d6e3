/* Flips: the sparse components that an entity is about to gain or lose. A change to an entity is a
 * table to move to and a list of flips. For a spawn the entity is 0, so the flips are all gains. */
#pragma once
#include "storage/query.h"
#include "structure/shape.h"

static inline bool flips_include(const schema_list *flips, const schema *schema) {
    VECTOR_EACH (flip, flips)
        if (*flip == schema) return true;
    return false;
}

/* Whether the entity has a component once it is in `to` and the flips are made. */
static inline bool flips_give(const schema_list *flips, neap_entity entity, const table *to,
                              const schema *schema) {
    if (!schema->sparse) return table_column(to, schema) != 0;
    return sparse_has(schema->sparse, entity) != flips_include(flips, schema);
}

/* Whether it then matches a query. */
static inline bool flips_match(const schema_list *flips, neap_entity entity, const table *to,
                               const query *query) {
    if (!query->has_sparse) return query_matches(query, to);
    for (uint32_t i = 0; i < query->term_count; i++)
        if (query->terms[i] &&
            flips_give(flips, entity, to, query->terms[i]) != (i < query->with_count))
            return false;
    for (uint32_t i = 0; i < query->any_count; i++)
        if (flips_give(flips, entity, to, query_any(query)[i])) return true;
    return !query->any_count;
}

/* These return false with the store's error set. */

/* Makes the list hold a flip if the entity needs one, so as to have the component or to lack it. */
bool flips_aim(store *store, schema_list *flips, neap_entity entity, schema *schema, bool has);

/* Sets the list to the flips that a command makes. Those of a spawn include its prefab's. */
bool flips_list(store *store, schema_list *flips, neap_entity entity, change change,
                const bundle *bundle);
