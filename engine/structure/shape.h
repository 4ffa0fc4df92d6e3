/* Working out which table an entity goes to when it is spawned or its components change. The rules
 * may then send it on to another: see rules_final_table.
 *
 * A shape is an editable list of a table's components. The structure has one, which shape_change
 * and shape_spawn overwrite. Both return NULL with the store's error set if they fail. */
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

/* A cached result of shape_change. */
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

table *shape_change(structure *structure, table *from, change change, const bundle *bundle,
                    const uint8_t *values);
table *shape_spawn(structure *structure, const bundle *bundle, const uint8_t *values);

/* The cached result of shape_change, or NULL if there is none. It can't fail. */
table *shape_known(const structure *structure, const table *from, change change,
                   const bundle *bundle);

/* Adds a component unless the shape has it, or it is sparse. `record` is its value if it is shared.
 */
bool shape_add(store *store, shape *shape, schema *schema, const uint8_t *record);
bool shape_has(const shape *shape, const schema *schema);
