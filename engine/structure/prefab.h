/* Prefabs: named sets of components and values that a spawn can start from. Their names are
 * separate from those of schemas. */
#pragma once

#include "structure/bundle.h"

typedef struct prefab {
    arena arena;
    const char *name;
    part *parts; /* here `shared` is the record of every component, shared or not */
    uint32_t part_count;
} prefab;

/* The new prefab has the contents of the bundle's prefab, if any, overridden by the values. */
bool prefab_declare(structure *structure, const char *name, const bundle *bundle,
                    const uint8_t *values);

/* Gives a prefab new contents at the same address, so that the bundles which name it get them too.
 */
bool prefab_replace(structure *structure, const char *name, const bundle *bundle,
                    const uint8_t *values);

/* NULL with the error set. Any thread. */
prefab *prefab_find(const structure *structure, const char *name, neap_error *error);

/* The values that a component starts with in a spawn from this prefab, which may be NULL. */
static inline const uint8_t *prefab_record(const prefab *prefab, const schema *schema) {
    for (uint32_t i = 0; prefab && i < prefab->part_count; i++)
        if (prefab->parts[i].schema == schema) return prefab->parts[i].shared;
    return schema->defaults;
}

/* Removes the prefab's name, so that it can't be found. Pointers to it stay valid. */
void prefab_undeclare(structure *structure, prefab *prefab);
void prefab_free(prefab *prefab);
