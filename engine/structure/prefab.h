/* Prefabs: named templates, copied at spawn. They have a namespace of their own. */
#pragma once

#include "structure/bundle.h"

typedef struct prefab {
    arena arena;
    const char *name;
    part *parts; /* here `shared` is the record of every component, shared or not */
    uint32_t part_count;
} prefab;

/* The bundle's own prefab, if any, with the values over it. */
bool prefab_declare(structure *structure, const char *name, const bundle *bundle,
                    const uint8_t *values);

/* Gives a prefab new contents where it stands, so that the bundles which name it follow. */
bool prefab_replace(structure *structure, const char *name, const bundle *bundle,
                    const uint8_t *values);

/* NULL with the error set. Any thread. */
prefab *prefab_find(const structure *structure, const char *name, neap_error *error);

/* What a component starts as in a spawn from this prefab, which may be NULL. */
const uint8_t *prefab_record(const prefab *prefab, const schema *schema);
/* Takes its name away. Pointers to it stay good. */
void prefab_bury(structure *structure, prefab *prefab);
void prefab_free(prefab *prefab);
