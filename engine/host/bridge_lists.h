/* The bridge for list fields; see bridge.h. Any of a world's Lua states may make these calls.
 *
 * A list field holds a uint32_t handle, which is also its one number in a bundle's `numbers`; 0 is
 * the empty list. Elements cross as the numbers of their type, and are counted from 0. `place`
 * points at the handle in a row or a resource, and any write may change that handle.
 *
 * A handle that goes into a bundle or another field must come from neap_bridge_list_make or
 * neap_bridge_list_copy. One that the world doesn't hold lasts until garbage is next collected, as
 * a string's does.
 *
 * A list of records has a field for each member. It is as long as its longest member: a shorter
 * one reads as its default past its end, and is filled up when it is written there. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

uint32_t neap_bridge_list_count(neap_bridge *bridge, int32_t schema, int32_t field, uint32_t list);

/* Past the end, it gives the default of an element. */
double neap_bridge_list_get(neap_bridge *bridge, int32_t schema, int32_t field, uint32_t list,
                            uint32_t index);

/* The same for the first `count` elements. */
void neap_bridge_list_read(neap_bridge *bridge, int32_t schema, int32_t field, uint32_t list,
                           double *numbers, uint32_t count);

/* Writes one element. At the end, it appends. */
bool neap_bridge_list_set(neap_bridge *bridge, int32_t schema, int32_t field, uint32_t *place,
                          uint32_t index, double number);

/* Replaces `removed` elements from `at` on, or as many as there are, with `added` numbers. To
 * assign a whole list, remove UINT32_MAX from 0, which reuses its memory. */
bool neap_bridge_list_splice(neap_bridge *bridge, int32_t schema, int32_t field, uint32_t *place,
                             uint32_t at, uint32_t removed, uint32_t added, const double *numbers);

/* After this the same splice can't fail. Prepare every member of a list of records, and then splice
 * them, so that a failure changes nothing. */
bool neap_bridge_list_prepare(neap_bridge *bridge, int32_t schema, int32_t field, uint32_t *place,
                              uint32_t at, uint32_t removed, uint32_t added);

/* A handle for a list of these numbers. */
double neap_bridge_list_make(neap_bridge *bridge, int32_t schema, int32_t field,
                             const double *numbers, uint32_t count);

/* A handle for a copy, in constant time. It suits a field with the same type of element and, for an
 * enum, the same values. */
uint32_t neap_bridge_list_copy(neap_bridge *bridge, uint32_t list);

#pragma GCC visibility pop
