/* The functions of neap.h check their call with these, then hand it to the layers below. */
#pragma once

#include "tick/world.h"

static inline neap_status api_status(neap_world *world, bool done) {
    if (done) return NEAP_OK;
    return world->stepper.is_stepping ? NEAP_INVALID : world_store(world)->error.status;
}

/* While a tick is under way the store's error is that tick's, and neap_world_error has the words.
 */
static inline bool api_is_idle(neap_world *world) {
    if (world->stepper.is_stepping) return false;
    return !world->busy || FAIL(&world_store(world)->error,
                                "the world can't be used inside a system or a loop; use the batch");
}

static inline bool api_given(neap_world *world, const void *argument, const char *name) {
    return argument || FAIL(&world_store(world)->error, "`%s` must not be NULL", name);
}

/* The world's bundle of that number, if the world is idle and it holds that kind; else NULL. */
bundle *api_bundle(neap_world *world, uint32_t number, schema_kind kind);

/* The same, having checked `*values`, or made them the defaults if they were NULL. */
bundle *api_values(neap_world *world, uint32_t number, schema_kind kind, const void **values);
