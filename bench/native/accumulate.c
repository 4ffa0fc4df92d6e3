/* The scene of groups/accumulate.lua in plain C: each unit damages another, found by its id. */
#include <stdint.h>

typedef struct id_entry {
    uint32_t generation, row;
} id_entry;

void damage_targets(uint32_t count, const uint64_t *targets, const float *damages,
                    const id_entry *ids, uint32_t id_count, float *hp);

void damage_targets(uint32_t count, const uint64_t *targets, const float *damages,
                    const id_entry *ids, uint32_t id_count, float *hp) {
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t slot = (uint32_t)targets[i];
        if (slot < id_count && ids[slot].generation == targets[i] >> 32)
            hp[ids[slot].row] -= damages[i];
    }
}
