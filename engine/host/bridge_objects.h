/* The bridge for the handles in object fields; see bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* As object_use in tick/script_data.h. */
typedef struct neap_object_use {
    double key;
    uint32_t handle;
} neap_object_use;

/* One element of an object field: of an entity, of the link from an entity to a target, or with
 * neither of a resource. */
typedef struct neap_object_cell {
    uint32_t *handle;
    double entity, target;
    const char *schema, *field;
    uint32_t element; /* from 1 in an array, and else 0 */
} neap_object_cell;

/* Sets a bit for each object handle that the world holds, and returns the cost of looking. */
double neap_bridge_mark_objects(neap_bridge *bridge, uint8_t *marks, size_t size);

/* Has the dispatcher called whenever commands may have left a template's handle in a field. */
void neap_bridge_expect_templates(neap_bridge *bridge);

/* These list cells, which last until the next call on the bridge, and return how many. The first
 * lists those that hold a template's handle: of one entity, of its link to one target, with -1 of
 * what spawn_many has just made, or with neither of whatever has changed since the last such call.
 * The second lists all that aren't nil.
 */
double neap_bridge_template_cells(neap_bridge *bridge, double entity, double target,
                                  neap_object_cell **cells);
double neap_bridge_object_cells(neap_bridge *bridge, neap_object_cell **cells);

#pragma GCC visibility pop
