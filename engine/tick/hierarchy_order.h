/* The rows of a system with `up`: parents first, each with its nearest ancestors.
 *
 * Rows go by depth under ChildOf, and then in row order. The rows of one depth are a level, and can
 * run together once the levels above are done. */
#pragma once

#include "storage/query.h"
#include "structure/structure.h"

typedef struct hierarchy_order {
    schema_list components;
    VECTOR(place) ancestors; /* for each row, one for each component; no chunk if there is none */
    VECTOR(uint32_t) levels; /* the first row of each, and the end of the last */
    atomic_uint finished;    /* rows, in the present run */
    bool waits;              /* the system writes what it reads from above */

    uint64_t rows_version, links_version; /* what it was listed from */
    VECTOR(uint32_t)
    notes; /* by slot: the listing it is from, a depth, then the ancestors' slots */
    uint32_t pass;
    VECTOR(neap_entity) path;
} hierarchy_order;

/* Lists a refreshed query's rows, unless nothing has moved. No span crosses a level. False with the
 * store's error set. */
bool hierarchy_list(structure *structure, hierarchy_order *hierarchy, const query *query,
                    span_list *rows);

static inline place hierarchy_ancestor(const hierarchy_order *hierarchy, uint32_t row,
                                       const schema *schema) {
    size_t at = 0;
    while (hierarchy->components.items[at] != schema) at++;
    return hierarchy->ancestors.items[row * hierarchy->components.count + at];
}

/* The entry of `levels` for the level that holds a row. */
const uint32_t *hierarchy_level(const hierarchy_order *hierarchy, uint32_t row);
void hierarchy_free(memory *memory, hierarchy_order *hierarchy);
