/* A hash map from bytes to a pointer. Keys are borrowed: each must outlast its entry. A zeroed map
 * is empty. There is no way to iterate, so its order can't reach a result. */
#pragma once

#include "base/memory.h"

typedef struct map {
    struct map_entry *entries;
    size_t count, capacity;
} map;

void *map_get(const map *map, const void *key, size_t size);

/* The key must be new, and the value not NULL. False if memory ran out. */
bool map_put(memory *memory, map *map, const void *key, size_t size, void *value);

/* The key must be there. The entry borrows this copy of it from now on. */
void map_replace(map *map, const void *key, size_t size, void *value);
void map_remove(map *map, const void *key, size_t size);
/* Asks for the memory that a key will be looked for in. `hash` is its XXH3_64bits. */
void map_prefetch(const map *map, uint64_t hash);
void map_free(memory *memory, map *map);

/* The same for a key that is a text, without its 0. */
void *map_get_text(const map *map, const char *key);
bool map_put_text(memory *memory, map *map, const char *key, void *value);
void map_remove_text(map *map, const char *key);
