#include "structure/timer_heap.h"

#include <stdlib.h>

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

/* The push takes the slot that the pop has freed, so the record stays. */
void timer_heap_hold(timer_heap *heap, uint64_t sender) {
    timer_heap_pop(heap);
    timer_heap_push(heap, (timer){.at = HELD_MOMENT, .sender = sender, .is_delayed = true}, false);
    heap->held++;
}

static int compare_timers(const void *left, const void *right) {
    return timer_precedes(right, left) - timer_precedes(left, right);
}

void timer_heap_sort(timer_heap *heap) {
    qsort(heap->timers.items, heap->timers.count, sizeof(timer), compare_timers);
}

void timer_heap_clear(timer_heap *heap) {
    heap->timers.count = heap->slots = heap->held = heap->unresolved.count = 0;
}

void timer_heap_free(memory *memory, timer_heap *heap) {
    VECTOR_FREE(memory, &heap->timers);
    VECTOR_FREE(memory, &heap->records);
    VECTOR_FREE(memory, &heap->unresolved);
    heap->slots = heap->held = 0;
}
