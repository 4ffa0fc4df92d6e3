/* Linear probing, at most half full. */
#include "base/map.h"

#include "base/hash.h"

typedef struct map_entry {
    uint64_t hash;
    const void *key;
    size_t size;
    void *value;
} map_entry;

/* The entry with this key, or the empty one where it would go. */
static map_entry *probe(const map *map, uint64_t hash, const void *key, size_t size) {
    for (size_t at = hash;; at++) {
        map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->value) return entry;
        if (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0)
            return entry;
    }
}

void *map_get(const map *map, const void *key, size_t size) {
    return map->count ? probe(map, XXH3_64bits(key, size), key, size)->value : NULL;
}

static bool grow(memory *memory, map *old) {
    map grown = {.count = old->count, .capacity = old->capacity ? old->capacity * 2 : 16};
    grown.entries = memory_alloc(memory, grown.capacity * sizeof(map_entry));
    if (!grown.entries) return false;
    for (size_t i = 0; i < old->capacity; i++) {
        const map_entry *entry = &old->entries[i];
        if (entry->value) *probe(&grown, entry->hash, entry->key, entry->size) = *entry;
    }
    memory_free(memory, old->entries);
    *old = grown;
    return true;
}

bool map_put(memory *memory, map *map, const void *key, size_t size, void *value) {
    if (map->count * 2 >= map->capacity && !grow(memory, map)) return false;
    const uint64_t hash = XXH3_64bits(key, size);
    *probe(map, hash, key, size) = (map_entry){hash, key, size, value};
    map->count++;
    return true;
}

void map_replace(map *map, const void *key, size_t size, void *value) {
    const uint64_t hash = XXH3_64bits(key, size);
    *probe(map, hash, key, size) = (map_entry){hash, key, size, value};
}

void map_prefetch(const map *map, uint64_t hash) {
    if (map->count) __builtin_prefetch(&map->entries[hash & (map->capacity - 1)]);
}

void map_remove(map *map, const void *key, size_t size) {
    if (!map->count) return;
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, XXH3_64bits(key, size), key, size) - map->entries);
    if (!map->entries[hole].value) return;
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        /* An entry may fill the hole if the hole lies on its way from its first choice. */
        if (((at - map->entries[at].hash) & mask) < ((at - hole) & mask)) continue;
        map->entries[hole] = map->entries[at];
        hole = at;
    }
    map->entries[hole].value = NULL;
    map->count--;
}

void map_free(memory *memory, map *map) {
    memory_free(memory, map->entries);
    *map = (struct map){0};
}

void *map_get_text(const map *map, const char *key) {
    return map_get(map, key, strlen(key));
}

bool map_put_text(memory *memory, map *map, const char *key, void *value) {
    return map_put(memory, map, key, strlen(key), value);
}

void map_remove_text(map *map, const char *key) {
    map_remove(map, key, strlen(key));
}
