#include "structure/timer_heap.h"

void timer_heap_pop(timer_heap *heap) {
    timer *timers = heap->timers.items;
    const size_t count = --heap->timers.count;
    if (!count) return;
    const uint32_t freed = timers->slot;
    size_t at = 0;
    for (size_t child; (child = at * 2 + 1) < count; at = child) {
        child += child + 1 < count && timer_precedes(&timers[child + 1], &timers[child]);
        if (!timer_precedes(&timers[child], &timers[count])) break;
        timers[at] = timers[child];
    }
    timers[at] = timers[count];
    timers[count].slot = freed;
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
