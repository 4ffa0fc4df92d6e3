#include "persist/delta.h"

#include "base/hash.h"
#include "storage/value.h"

void delta_fold(uint32_t *items, size_t count, uint32_t numbered) {
    for (uint32_t *item = items; item < items + count; item++) {
        const bool is_new = *item - 1 == numbered;
        *item = is_new ? 1 : *item + (*item - 1 < numbered);
        numbered += is_new;
    }
}

void delta_unfold(uint32_t *items, size_t count, uint32_t numbered) {
    for (uint32_t *item = items; item < items + count; item++)
        *item = *item == 1 ? ++numbered : *item - (*item - 1 <= numbered);
}

/* A sum whose top bit is set comes from an exponent of all ones. */
static bool may_hold_nan(const stretch *stretch, const uint8_t *data) {
    const bool is_wide = stretch->type == NEAP_F64;
    const uint64_t exponents = is_wide ? 0x7ff0000000000000 : 0x7f8000007f800000;
    const uint64_t ones = is_wide ? 0x0010000000000000 : 0x0080000000800000;
    const uint64_t *words = (const uint64_t *)data;
    uint64_t sums = 0;
    for (size_t i = 0; i < stretch->size / WORD; i++) sums |= (words[i] & exponents) + ones;
    return sums & ~exponents;
}

cell_array delta_cells(const neap_snapshot *snapshot, const stretch *stretch, memory *memory,
                       bytes *scratch) {
    const uint8_t *data = snapshot->body.items + stretch->offset;
    const size_t count = stretch->size / sizeof(uint32_t);
    const size_t values = stretch->type == NEAP_F64 ? count / 2 : count;
    const bool is_float = stretch->type == NEAP_F32 || stretch->type == NEAP_F64;
    if (!stretch_is_numbered(stretch) && !(is_float && may_hold_nan(stretch, data)))
        return (cell_array){(const uint32_t *)data, count};
    scratch->count = 0;
    uint32_t *copy = (uint32_t *)bytes_append(memory, scratch, data, stretch->size);
    if (copy && is_float) values_canonicalise(stretch->type, copy, values);
    if (copy && !is_float) delta_fold(copy, count, stretch->numbered);
    return (cell_array){copy, count};
}

bool delta_describe(const neap_snapshot *snapshot, memory *memory, bytes *scratch,
                    delta_header *header) {
    header->tick = snapshot->outline.tick;
    memcpy(header->digests, snapshot->outline.facts + 1, sizeof header->digests);
    VECTOR_EACH (stretch, &snapshot->outline.stretches) {
        if (!stretch->is_source) continue;
        const cell_array cells = delta_cells(snapshot, stretch, memory, scratch);
        if (!cells.items) return false;
        uint64_t *digest = &header->digests[stretch->subject - 1];
        *digest = neap_mix(*digest + stretch->name + stretch->type) +
                  XXH3_64bits(cells.items, stretch->size);
    }
    return true;
}

uint64_t delta_checksum(const uint8_t *data, size_t size) {
    const size_t start = offsetof(delta_header, tick);
    return XXH3_64bits(data + start, size - start);
}
