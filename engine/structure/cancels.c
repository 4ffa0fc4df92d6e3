#include "structure/cancels.h"

#include "storage/value.h"

#include <string.h>

typedef struct emission {
    uint64_t sender;
    uint32_t call;
} emission;

static bool is_before(uint64_t sender, uint32_t call, const emission *other) {
    return sender != other->sender ? sender < other->sender : call < other->call;
}

/* -0 equals 0. */
static void drop_signs_of_zeros(neap_type type, uint8_t *values, size_t size) {
    if (type != NEAP_F32 && type != NEAP_F64) return;
    for (uint8_t *at = values; at < values + size; at += type_size(type)) {
        double aligned;
        memcpy(&aligned, at, type_size(type));
        if (value_load(type, &aligned) == 0) memset(at, 0, type_size(type));
    }
}

/* Fills in the scratch key from a bundle's values or an event's record, and returns its size. */
static size_t make_key(const cancels *cancels, const bundle *bundle, const uint8_t *from,
                       bool is_record) {
    uint8_t *key = cancels->key.items;
    size_t size = sizeof bundle->id;
    memcpy(key, &bundle->id, size);
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        memcpy(key + size, from + (is_record ? m->field->offset : m->offset), m->size);
        drop_signs_of_zeros(m->field->type, key + size, m->size);
        size += m->size;
    }
    return size;
}

bool cancels_check(const bundle *bundle, neap_error *error) {
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        if (m->field->type == NEAP_LIST || m->field->type == NEAP_OBJECT)
            return FAIL(error,
                        "cancel can't compare %s.%s, as it is a list or an object; leave it out, "
                        "and choose the events by other fields",
                        m->field->schema->name, m->field->name);
    return true;
}

static bool add_pattern(memory *memory, cancels *cancels, const bundle *bundle) {
    VECTOR_EACH (pattern, &cancels->patterns)
        if (*pattern == bundle) return true;
    return VECTOR_RESERVE(memory, &cancels->key, sizeof bundle->id + bundle->size) &&
           VECTOR_PUSH(memory, &cancels->patterns, bundle);
}

bool cancels_reserve(memory *memory, cancels *cancels, const bundle *bundle,
                     const uint8_t *values) {
    if (!add_pattern(memory, cancels, bundle)) return false;
    const size_t size = make_key(cancels, bundle, values, false);
    if (map_get(&cancels->latest, cancels->key.items, size)) return true;
    cancels->arena.memory = memory;
    emission *made = arena_alloc(&cancels->arena, sizeof *made + size);
    return made && map_put(memory, &cancels->latest, memcpy(made + 1, cancels->key.items, size),
                           size, made);
}

void cancels_add(cancels *cancels, const bundle *bundle, const uint8_t *values, uint64_t sender,
                 uint32_t call) {
    const size_t size = make_key(cancels, bundle, values, false);
    emission *latest = map_get(&cancels->latest, cancels->key.items, size);
    if (!is_before(sender, call, latest)) *latest = (emission){sender, call};
    cancels->debt++;
}

bool cancels_match(const cancels *cancels, const timer *timer, const uint8_t *record) {
    VECTOR_EACH (pattern, &cancels->patterns) {
        const size_t size = make_key(cancels, *pattern, record, true);
        const emission *latest = map_get(&cancels->latest, cancels->key.items, size);
        if (latest && is_before(timer->sender, timer->call, latest)) return true;
    }
    return false;
}

/* Those that go are swapped to the end, where their slots count as free. */
void cancels_sweep(const cancels *cancels, timer_heap *heap) {
    size_t kept = 0;
    VECTOR_EACH (each, &heap->timers) {
        if (timer_is_cancelled(cancels, heap, each)) continue;
        const timer moved = *each;
        *each = heap->timers.items[kept];
        timer_heap_place(heap, kept++, &moved, moved.slot);
    }
    heap->timers.count = kept;
}

void cancels_clear(memory *memory, cancels *cancels) {
    map_free(memory, &cancels->latest);
    VECTOR_FREE(memory, &cancels->patterns);
    VECTOR_FREE(memory, &cancels->key);
    arena_free(&cancels->arena);
    cancels->debt = 0;
}
