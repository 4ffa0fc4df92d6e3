/* A timer heap: events of one type, each with a moment, from which the earliest is taken first. */
#pragma once

#include "storage/schema.h"
#include "structure/moment.h"

typedef struct timer {
    moment at;
    /* The order of emission, for equal moments: the run (see timekeeper), and the place in it. */
    uint64_t sender;
    uint32_t call;
    uint32_t slot : 31;      /* of its record */
    uint32_t is_delayed : 1; /* it was emitted with a delay */
} timer;

/* The moment of the events that an `on` system holds, which go by when they were put aside. */
#define HELD_MOMENT ((moment){LAST_MOMENT_TICK, TICK_PARTS})

typedef struct timer_heap {
    schema *schema;
    const char *owner;    /* of an inbox, the system's name; else NULL */
    VECTOR(timer) timers; /* after them, up to `slots`, lie the slots that are free */
    size_t slots;
    bytes records;               /* by slot; only the capacity is kept up */
    VECTOR(uint32_t) unresolved; /* the slots that may hold placeholders */

    /* Scratch for timers.h. */
    size_t expected;
    struct listed_timer *first_listed;
} timer_heap;

static inline bool timer_precedes(const timer *a, const timer *b) {
    if (a->at.tick != b->at.tick) return a->at.tick < b->at.tick;
    if (a->at.part != b->at.part) return a->at.part < b->at.part;
    return a->sender != b->sender ? a->sender < b->sender : a->call < b->call;
}

static inline uint8_t *timer_heap_record(const timer_heap *heap, uint32_t slot) {
    return heap->records.items + (size_t)slot * heap->schema->size;
}

/* Makes room for `more` timers. False if memory ran out. */
static inline bool timer_heap_reserve(memory *memory, timer_heap *heap, size_t more,
                                      bool unresolved) {
    const size_t count = heap->timers.count + more;
    return (count <= heap->slots ||
            (count <= INT32_MAX && VECTOR_RESERVE(memory, &heap->timers, more) &&
             VECTOR_RESERVE(memory, &heap->records, count * heap->schema->size))) &&
           (!unresolved || VECTOR_RESERVE(memory, &heap->unresolved, more));
}

/* Adds a timer to the heap that the first `at` form. It is stored member by member, as a whole one
 * would be put together on the stack first. */
static inline __attribute__((always_inline)) void
timer_heap_place(timer_heap *heap, size_t at, const timer *added, uint32_t slot) {
    timer *timers = heap->timers.items;
    for (; at && timer_precedes(added, &timers[(at - 1) / 2]); at = (at - 1) / 2)
        timers[at] = timers[(at - 1) / 2];
    timers[at].at.tick = added->at.tick;
    timers[at].at.part = added->at.part;
    timers[at].sender = added->sender;
    timers[at].call = added->call;
    timers[at].slot = slot & INT32_MAX;
    timers[at].is_delayed = added->is_delayed;
}

/* Adds a timer for which there is room, and returns its record for the caller to fill. */
static inline __attribute__((always_inline)) uint8_t *
timer_heap_push(timer_heap *heap, const timer *added, bool unresolved) {
    const size_t at = heap->timers.count++;
    const uint32_t slot = at < heap->slots ? heap->timers.items[at].slot : (uint32_t)heap->slots++;
    timer_heap_place(heap, at, added, slot);
    if (unresolved) heap->unresolved.items[heap->unresolved.count++] = slot;
    return timer_heap_record(heap, slot);
}

/* Removes the earliest, which is `timers.items[0]`. */
void timer_heap_pop(timer_heap *heap);

/* Moves the earliest to a heap that has room, where its timer is `as`. */
void timer_heap_move(timer_heap *from, timer_heap *to, timer as, bool unresolved);

/* Puts the timers in order, in which they are still a heap. */
void timer_heap_sort(timer_heap *heap);

/* Keeps its memory. */
void timer_heap_clear(timer_heap *heap);
void timer_heap_free(memory *memory, timer_heap *heap);
