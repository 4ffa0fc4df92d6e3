/* A run on one entity, its target. Nothing here takes longer in a larger world. */
#pragma once

#include "tick/selection.h"

/* Whether the entity is among the rows of a selection that has a query, change filters aside. */
bool target_matches(const store *store, const selection *selection, neap_entity entity);

/* As selection_list, for a selection whose `target` is set and matches. */
bool target_list(structure *structure, selection *selection);
