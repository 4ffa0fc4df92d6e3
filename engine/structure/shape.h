/* Working out which table an entity goes to. A shape is a table's parts, open to editing; the
 * structure has one, which each call here overwrites. All return NULL with the store's error set.
 */
#pragma once

#include "structure/bundle.h"

typedef enum change {
    CHANGE_ADD,
    CHANGE_SET,
    CHANGE_REMOVE
} change;

typedef struct shape {
    VECTOR(part) parts; /* sorted by name */
    arena records;      /* edited shared values */
} shape;

/* A remembered answer of shape_change. */
typedef struct edge {
    const table *from;
    const bundle *bundle;
    change change;
    uint64_t layout_version;
    table *to;
} edge;

enum {
    EDGE_CACHE = 1024
};

/* Before the rules have their say. */
table *shape_change(structure *structure, table *from, change change, const bundle *bundle,
                    const uint8_t *values);

/* After the rules: a spawn lands in its final table. */
table *shape_spawn(structure *structure, const bundle *bundle, const uint8_t *values);

/* Where the rules send the entities of a table. */
table *shape_settle(structure *structure, table *table);

/* What shape_change and shape_settle have said before, or else NULL and false. These can't fail. */
table *shape_known(const structure *structure, const table *from, change change,
                   const bundle *bundle);
bool shape_is_settled(const structure *structure, const table *table);

bool shape_has(const shape *shape, const schema *schema);

/* Adds a component that is absent. `record` is its value if it is shared. */
bool shape_add(store *store, shape *shape, schema *schema, const uint8_t *record);
void shape_remove(shape *shape, const schema *schema);
