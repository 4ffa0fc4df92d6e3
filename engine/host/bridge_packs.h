/* The bridge for packs: what lua/neap/packs and `neap pack` call. See bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* A pack that is loaded and checked, but not registered. NULL on failure. It must be registered or
 * closed before its world is. */
void *neap_bridge_pack_open(neap_bridge *bridge, const char *path);
void *neap_bridge_pack_standard(neap_bridge *bridge, const char *name, bool avx2);
const char *neap_bridge_pack_name(void *opened);
const neap_kernel *neap_bridge_pack_kernels(void *opened);
void neap_bridge_pack_close(void *opened);

/* Takes the pack over, also when it fails. */
bool neap_bridge_pack_register(neap_bridge *bridge, void *opened);

/* The name of standard pack number `index`, from 0; NULL past the last. */
const char *neap_bridge_standard_name(uint32_t index);

/* The name of the newest system before place `*before` that belongs to a pack, which also moves
 * that place to it. NULL if there is none. */
const char *neap_bridge_pack_system(neap_bridge *bridge, const char *name, size_t *before);

/* The full name of the system that a name means to `pack`, which may be NULL. That is "" if there
 * is none, and NULL, with the error set, if there are several. */
const char *neap_bridge_resolve_system(neap_bridge *bridge, const char *name, const char *pack);

/* These take the full name of a system that there is. Its time is under the option `profile`. One
 * has failed if that is why it is off, and retrying switches it on as it was before. */
double neap_bridge_system_seconds(neap_bridge *bridge, const char *name);
bool neap_bridge_system_is_on(neap_bridge *bridge, const char *name);
bool neap_bridge_system_has_failed(neap_bridge *bridge, const char *name);
bool neap_bridge_retry_system(neap_bridge *bridge, const char *name);

/* From now on a step or an advance returns after each tick in which a failure is listed. */
void neap_bridge_end_steps_at_failures(neap_bridge *bridge);
/* Gives the world the guard, and limits the Lua heaps in which sandboxed code runs: the main
 * state's to so many bytes, and each worker Lua state's to a quarter of that. */
bool neap_bridge_start_sandbox(neap_bridge *bridge, double heap_bytes);

/* The world's deadline in seconds, or the default if it was given none. */
double neap_bridge_deadline(neap_bridge *bridge);

/* Tries a kernel on generated rows; see tools/kernel_tester/tester.h. `avx2` may be NULL. The
 * verdict's message is the fault, or after a pass anything that could not be tried. */
bool neap_bridge_test_kernel(const neap_kernel *baseline, const neap_kernel *avx2, double seconds,
                             neap_error *verdict);

#pragma GCC visibility pop
