/* The cancels of one type of event, which say what to take out of its timer heaps.
 *
 * A cancel names some fields' values, and takes back the delayed events that have them and were
 * emitted before it. Finding those at once would take a search of every heap. So a cancel is only
 * noted, a timer is tested wherever it is used or listed, and now and then a sweep removes those
 * that are cancelled and forgets the cancels. No result depends on when that is. */
#pragma once

#include "base/map.h"
#include "structure/bundle.h"
#include "structure/timer_heap.h"

typedef struct cancels {
    map latest;                      /* from a bundle's id and values to an `emission` */
    VECTOR(const bundle *) patterns; /* the bundles that are among its keys */
    arena arena;
    bytes key;   /* scratch, with room for any pattern's */
    size_t debt; /* the work that they have caused, which pays for a sweep */
} cancels;

/* False, with the error set, if the bundle has a field whose values can't be compared. */
bool cancels_check(const bundle *bundle, neap_error *error);

/* Makes room for a cancel, which has no effect until cancels_add. False if memory ran out. */
bool cancels_reserve(memory *memory, cancels *cancels, const bundle *bundle, const uint8_t *values);

/* `sender` and `call` are its place in the order of emission, as a timer's are. */
void cancels_add(cancels *cancels, const bundle *bundle, const uint8_t *values, uint64_t sender,
                 uint32_t call);

bool cancels_match(const cancels *cancels, const timer *timer, const uint8_t *record);

/* Removes the cancelled timers from a heap. */
void cancels_sweep(const cancels *cancels, timer_heap *heap);

void cancels_clear(memory *memory, cancels *cancels);

static inline bool timer_is_cancelled(const cancels *cancels, const timer_heap *heap,
                                      const timer *timer) {
    return cancels->patterns.count && timer->is_delayed &&
           cancels_match(cancels, timer, timer_heap_record(heap, timer->slot));
}
