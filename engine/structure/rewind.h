/* Taking back the newest schemas, with the tables, bundles, queues and relations made for them.
 * Nothing else may know of them: no entity, link, query, rule, system or script. */
#pragma once

#include "structure/structure.h"

typedef struct rewind_point {
    size_t schemas;
    size_t bundles;
} rewind_point;

static inline rewind_point rewind_mark(const structure *structure) {
    return (rewind_point){structure->store.schemas.count, structure->bundles.count};
}

/* It can't fail. */
void rewind_to(structure *structure, rewind_point point);
