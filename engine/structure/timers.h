/* Events with a moment.
 *
 * A delayed event waits in its queue's timer heap until its tick begins, and is then delivered. To
 * deliver an event is to add it to the queue, for the systems that consume it, and to the inbox of
 * each `on` system. A delayed one also goes to the inbox of each consumer that has a `when`. */
#pragma once

#include "structure/commands.h"
#include "structure/events.h"

typedef struct timekeeper {
    uint64_t tick;     /* the last that has begun: events up to it are delivered at once */
    uint64_t next_due; /* no event waits for an earlier tick */
    /* Runs that emit are numbered in the listed order, whichever of them ends first. A system of a
     * stage has a number by its position, above `settled`. */
    uint64_t settled, last_sender;
    uint64_t rounds; /* of making room for a run's events */
    bool is_used;    /* there has been a delayed event or an `on` system */
} timekeeper;

/* The number for a run that follows all so far, and precedes all to come. */
static inline uint64_t timers_next_sender(timekeeper *keeper) {
    return keeper->settled = ++keeper->last_sender;
}

/* The number for a system of a stage. */
static inline uint64_t timers_staged_sender(timekeeper *keeper, uint32_t position) {
    const uint64_t sender = keeper->settled + 1 + position;
    if (sender > keeper->last_sender) keeper->last_sender = sender;
    return sender;
}

/* Where some events come from. */
typedef struct emitter {
    moment now; /* their delays count from here */
    double dt;
    uint64_t sender;
    bool is_handler; /* an `on` system, whose events are queued only if something consumes them */
} emitter;

/* These return false with the store's error set, and then no event has been added or lost. */

/* Sends one event, from outside any run. Fields that the bundle leaves out take their defaults. */
bool timers_send(structure *structure, const bundle *bundle, const uint8_t *values, moment at);

/* Cancels the delayed events that have these values, from outside any run. */
bool timers_cancel(structure *structure, const bundle *bundle, const uint8_t *values);

/* As publish_events, for a run that may have delayed or cancelled some, or whose events have
 * inboxes. */
bool timers_publish(structure *structure, const command_queue *commands, const emitter *emitter);

/* The same, for a call of an `on` system that has spawned nothing. */
bool timers_publish_call(structure *structure, const command_queue *commands,
                         const emitter *emitter);

/* Delivers the events that have come due by the keeper's tick. */
bool timers_release(structure *structure);

/* Gives an `on` system an inbox, which must stay where it is until stopped. */
bool inbox_start(structure *structure, inbox *inbox, schema *event, const char *owner);
void inbox_stop(structure *structure, inbox *inbox);

/* Adds the events that a new reader would see. There must be room. */
void inbox_take_fresh(const structure *structure, timer_heap *inbox);

/* Gives ids to one run's placeholders in a queue's timers. */
void timers_resolve(structure *structure, const command_queue *commands, const event_queue *queue);

/* After a sync point has done that for all its runs. */
void timers_end_resolving(const event_queue *queue);

/* Removes the cancelled timers: always if `now`, and otherwise once that has been paid for. No
 * stage or call of an `on` system may be under way. */
void timers_sweep(structure *structure, bool now);

/* Frees the memory of heaps that are large and empty. */
void timers_trim(structure *structure);

/* Cancelled ones count until they are swept. */
size_t timers_count_waiting(const structure *structure);

typedef struct listed_timer {
    timer timer;
    timer_heap *heap;
    bool is_marked; /* see timers_marked_rank */
    uint64_t rank;  /* its place in the order of all, which the copies of one event share */
    struct listed_timer *next; /* of its heap, from the heap's `first_listed` on */
} listed_timer;

typedef VECTOR(listed_timer) timer_list;

#define DELAYED_RANK (1ULL << 63)

/* The rank as it is hashed and saved. It has a bit for a delayed event that is in the inbox of an
 * `on` system, and for one that a consumer holds. */
static inline uint64_t timers_marked_rank(const listed_timer *listed) {
    return listed->rank | (listed->is_marked ? DELAYED_RANK : 0);
}

/* Lists all the timers that are not cancelled, in order, in an empty list. Transient events count
 * only with `whole`. False if memory ran out. */
bool timers_list(const structure *structure, memory *memory, bool whole, timer_list *list);
