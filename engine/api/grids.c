/* neap.h: grids. */
#include "api/api.h"

#include "storage/raycast.h"

neap_status neap_world_grid(neap_world *world, const neap_grid_def *def) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 grid_declare(world_store(world), def));
}

neap_status neap_world_cells(neap_world *world, const char *name, neap_type type, neap_grid *grid) {
    item item;
    if (!api_is_idle(world) || !api_given(world, name, "name") || !api_given(world, grid, "grid") ||
        !item_resolve(world_store(world), &(neap_column){name, type, NEAP_WRITE}, NULL, KIND_GRID,
                      &item))
        return api_status(world, false);
    *grid = grid_view(item.schema->grid, item.field);
    return NEAP_OK;
}

neap_status neap_world_raycast(neap_world *world, const char *field, const double *from,
                               const double *to, neap_hit *hit) {
    store *store = world_store(world);
    const bool is_sound = api_is_idle(world) && api_given(world, field, "field") &&
                          api_given(world, from, "from") && api_given(world, to, "to") &&
                          api_given(world, hit, "hit");
    const struct field *found = is_sound ? schema_path(store, field, KIND_GRID) : NULL;
    return api_status(world, found && raycast(found, from, to, hit, &store->error));
}
