/* Changes made between ticks, which act at once instead of waiting for a sync point. The entity
 * goes straight to the table that the rules choose. So each call either succeeds whole, or changes
 * nothing and fails with the store's error set. */
#pragma once

#include "structure/shape.h"

/* These fail on a placeholder, which means nothing outside its run. */
bool direct_check_entity(store *store, neap_entity entity);
bool direct_check_values(store *store, const bundle *bundle, const uint8_t *values);

/* The new entities are the last rows of the table that is returned. */
table *direct_spawn(structure *structure, bundle *bundle, const uint8_t *values, size_t count);
bool direct_despawn(structure *structure, neap_entity entity);
bool direct_change(structure *structure, neap_entity entity, change change, const bundle *bundle,
                   const uint8_t *values);
bool direct_relate(structure *structure, neap_entity source, const bundle *bundle,
                   neap_entity target, const uint8_t *values);
bool direct_unrelate(structure *structure, neap_entity source, const bundle *bundle,
                     neap_entity target);
bool direct_get(store *store, neap_entity entity, const bundle *bundle, uint8_t *values);
