/* The order of rows for a system that reads its ancestors' components with `up`: parents first.
 *
 * Rows go by depth under ChildOf, and then in row order. The rows of one depth are a level, and can
 * run together once the levels above are done. */
#pragma once

#include "storage/query.h"
#include "structure/structure.h"

typedef struct hierarchy_order {
    schema_list components;  /* that are read from ancestors */
    VECTOR(place) ancestors; /* for each row and component, the nearest that has it, or no chunk */
    VECTOR(uint32_t) levels; /* each level's first row, and then the last one's end */
    atomic_uint finished;    /* rows that the present run has done */
    bool waits;              /* the system writes a component that it reads with `up` */

    uint64_t rows_version, links_version; /* of the store and ChildOf, when the rows were listed */

    /* Working memory of hierarchy_list. */
    uint32_t pass;            /* counts its calls, so that stale notes need no clearing */
    VECTOR(uint32_t) notes;   /* for each slot: a pass, a depth, then the ancestors' slots */
    VECTOR(neap_entity) path; /* from an entity up to its first ancestor with a note */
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
