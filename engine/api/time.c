/* neap.h: the world's time, and delayed events. */
#include "api/api.h"

double neap_world_time(const neap_world *world) {
    return (double)neap_world_tick(world) * world->options.dt;
}

double neap_world_dt(const neap_world *world) {
    return world->options.dt;
}

uint64_t neap_world_seed(const neap_world *world) {
    return world->options.seed;
}

neap_status neap_world_emit_after(neap_world *world, uint32_t number, const void *values,
                                  double seconds) {
    const bundle *bundle = api_values(world, number, KIND_EVENT, &values);
    return api_status(world, bundle && world_emit_after(world, bundle, values, seconds));
}
