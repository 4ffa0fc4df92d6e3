#include "async/async.h"

bool async_start(neap_world *world) {
    if (world->addon) return true;
    if (!supervisor_arm_for_jobs(&world->supervisor)) return false;
    world->addon = memory_alloc(&world_store(world)->memory, sizeof(async));
    if (!world->addon) return FAIL_MEMORY(&world_store(world)->error);
    async_of(world)->tasks.store = world_store(world);
    return true;
}
