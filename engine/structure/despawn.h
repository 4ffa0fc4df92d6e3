/* Despawning an entity, and every entity that a cascading relation links to it. */
#pragma once

#include "structure/bundle.h"

/* Despawns them all, or none and fails with the store's error set. */
bool despawn_entity(structure *structure, neap_entity entity, place place);
