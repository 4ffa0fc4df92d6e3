/* Running Lua systems. Each Lua state has one function, its dispatcher, which the engine calls with
 * a system's number. */
#pragma once

#include "host/vm.h"

/* Runs a system through the dispatcher at that place on the Lua stack. */
void dispatch_system(lua_vm *vm, struct system *system, int dispatcher_at);

/* The `prepare` of a system whose body runs in another Lua state: calls the main dispatcher with no
 * run. */
void dispatch_prepare(neap_world *world, struct system *system);

/* A `refresh`: asks the main dispatcher whether the system can still run as was chosen for it. */
bool dispatch_refresh(neap_world *world, struct system *system);

/* The stepper's `refresh_ahead`, for either of those. It fails no run. */
bool dispatch_refresh_ahead(neap_world *world, struct system *system);

/* The body of a system that the main dispatcher runs, and knows by `number`. */
system_body dispatch_body(int32_t number, bool once);
