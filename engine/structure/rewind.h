/* Undoing the newest schema declarations, with the tables, bundles, queues and relations made for
 * them. No entity, link, query, rule, system or script may still refer to them. */
#pragma once

#include "structure/structure.h"

typedef struct rewind_point {
    size_t schemas;
    size_t bundles;
} rewind_point;

static inline rewind_point rewind_mark(const structure *structure) {
    return (rewind_point){structure->store.schemas.count, structure->bundles.count};
}

/* Undoes what was declared since the mark. It can't fail. */
void rewind_to(structure *structure, rewind_point point);
