#include "structure/timer_heap.h"

#include <stdlib.h>
#include <string.h>

void timer_heap_pop(timer_heap *heap) {
    timer *timers = heap->timers.items;
    const size_t count = --heap->timers.count;
    if (!count) return;
    const timer freed = *timers;
    size_t at = 0;
    for (size_t child; (child = at * 2 + 1) < count; at = child) {
        child += child + 1 < count && timer_precedes(&timers[child + 1], &timers[child]);
        if (!timer_precedes(&timers[child], &timers[count])) break;
        timers[at] = timers[child];
    }
    timers[at] = timers[count];
    timers[count].slot = freed.slot;
}

void timer_heap_move(timer_heap *from, timer_heap *to, timer as, bool unresolved) {
    memcpy(timer_heap_push(to, &as, unresolved), timer_heap_record(from, from->timers.items->slot),
           from->schema->size);
    timer_heap_pop(from);
}

static int compare_timers(const void *left, const void *right) {
    return timer_precedes(right, left) - timer_precedes(left, right);
}

void timer_heap_sort(timer_heap *heap) {
    VECTOR_SORT(&heap->timers, compare_timers);
}

void timer_heap_clear(timer_heap *heap) {
    heap->timers.count = heap->slots = heap->unresolved.count = 0;
}

void timer_heap_free(memory *memory, timer_heap *heap) {
    VECTOR_FREE(memory, &heap->timers);
    VECTOR_FREE(memory, &heap->records);
    VECTOR_FREE(memory, &heap->unresolved);
    heap->slots = 0;
}
