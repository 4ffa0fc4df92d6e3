#include "host/bridge_grids.h"

#include "host/vm.h"
#include "storage/grid.h"

void **neap_bridge_grid_arrays(neap_bridge *bridge, int32_t schema) {
    return (void **)vm_schema(vm_of(bridge), schema)->grid->arrays;
}
