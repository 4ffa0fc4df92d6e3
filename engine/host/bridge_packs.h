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

/* Tries a kernel on generated rows; see tools/kernel_tester/tester.h. `avx2` may be NULL. The
 * verdict's message is the fault, or after a pass anything that could not be tried. */
bool neap_bridge_test_kernel(const neap_kernel *baseline, const neap_kernel *avx2, double seconds,
                             neap_error *verdict);

#pragma GCC visibility pop
