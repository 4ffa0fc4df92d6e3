/* The order of rows for a system that reads its ancestors' components with `up`: parents first.
 *
 * Rows go by depth under ChildOf, and then in row order. The rows of one depth are a level, and can
 * run together once the levels above are done.
 *
 * That scatters a tree's rows over the run. So a body that can't tell gets them by trees where that
 * is quicker: in row order, but with an ancestor moved before its first descendant. Then a level is
 * some whole trees, and no level waits for another. */
#pragma once

#include "storage/query.h"
#include "structure/structure.h"

typedef struct hierarchy_order {
    schema_list components;     /* that are read from ancestors */
    VECTOR(ancestor) ancestors; /* for each component, each row's nearest that has it */
    uint32_t rows;
    VECTOR(uint32_t) levels; /* each level's first row, and then the last one's end */
    atomic_uint finished;    /* rows that the present run has done */
    bool waits;              /* the system writes a component that it reads with `up` */
    bool any_order;          /* the present run's body can't tell which order it has */

    /* As the rows were listed. */
    bool was_any_order, by_trees;
    uint64_t version; /* of the tables that hold the rows and the ancestors, or 0 for no list */
    uint64_t layout_version, links_version; /* of the store and of ChildOf */

    /* Working memory of hierarchy_list. */
    uint32_t pass;            /* counts its calls, so that stale notes need no clearing */
    VECTOR(uint32_t) notes;   /* for each slot */
    VECTOR(neap_entity) path; /* from an entity up to its first ancestor with a note */
} hierarchy_order;

/* Lists the rows of `narrowed`, which is the refreshed query or some of its tables, unless nothing
 * that concerns them has moved. False with the store's error set. */
bool hierarchy_list(structure *structure, hierarchy_order *hierarchy, const query *whole,
                    const query *narrowed, span_list *rows);

/* Lists the ancestors of a run's only row. False if memory ran out. */
bool hierarchy_list_one(structure *structure, hierarchy_order *hierarchy, neap_entity entity);

/* Whether each level must wait for those above it. */
static inline bool hierarchy_has_levels(const hierarchy_order *hierarchy) {
    return hierarchy->waits && !hierarchy->by_trees;
}

/* Those of the run's rows from `row` on. */
static inline const ancestor *hierarchy_ancestors(const hierarchy_order *hierarchy, uint32_t row,
                                                  const schema *schema) {
    size_t at = 0;
    while (hierarchy->components.items[at] != schema) at++;
    return &hierarchy->ancestors.items[at * hierarchy->rows + row];
}

/* The entry of `levels` for the level that holds a row. */
const uint32_t *hierarchy_level(const hierarchy_order *hierarchy, uint32_t row);
void hierarchy_free(memory *memory, hierarchy_order *hierarchy);
