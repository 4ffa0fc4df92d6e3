/* Guarded calls, which survive a crash or a hang in a body: a kernel, or a script's function.
 *
 * Each thread that runs bodies has a guard. It shows a heartbeat to the watchdog, and holds the
 * recovery point to which the thread's signal handlers jump. */
#pragma once

#include "os/faults.h"
#include "os/float_mode.h"

#include <stddef.h>

struct guard;

/* What a guard knows of the body that it is running. */
typedef struct guarded_body {
    const char *name;
    double deadline; /* in seconds; 0 for the watchdog's default */
    /* For a body that can't be jumped out of. When it hangs, this is called from a signal handler
     * on its thread, again and again, to make it return. May be NULL. */
    void (*interrupt)(struct guard *guard);
} guarded_body;

typedef struct guard {
    /* Odd exactly while a body runs. It never repeats, so a stale timeout can't abort a later call.
     * Only the thread itself writes it. */
    _Atomic uint64_t heartbeat;
    /* A heartbeat that has lasted too long. Relaxed: it publishes nothing. */
    _Atomic uint64_t overdue;
    _Atomic(const guarded_body *) body;
    /* A counter of the body's own, which shows progress between heartbeats. Relaxed: it is only
     * compared with itself. */
    _Atomic(const int32_t *) progress;

    bool armed;              /* guard_call sets a recovery point */
    volatile bool can_jump;  /* the present body may be jumped out of */
    volatile bool in_engine; /* the body is making a call into the engine */
    bool may_block;          /* the body may wait for a user, so it is never reported as stuck */
    struct guard *outer;     /* of the world whose system is stepping this one */

    bool adopted; /* `thread` and `stack_end` are set */
    os_thread thread;
    uintptr_t stack_end; /* its lowest address */
    recovery_point *recovery_point;
    fault fault; /* why the last jump was made */

    /* The watchdog's notes, under its lock. */
    uint64_t seen_heartbeat;
    int32_t seen_progress;
    double stalled;   /* seconds without progress */
    double ignored;   /* seconds since it was overdue */
    uint64_t expired; /* a heartbeat of a body that has already hung on another thread */
} guard;

/* The calling thread's innermost guard, or NULL. */
guard *guard_current(void);

/* Makes this guard the calling thread's innermost, until it is popped. */
void guard_push(guard *guard);
void guard_pop(guard *guard);

/* Keeps the process's signal handlers installed until a matching faults_release. */
void guard_install_handlers(void);

/* What Neap changed on a thread of the host's in order to run bodies there. */
typedef struct host_thread_state {
    bool changed_mode, changed_mask;
    float_mode mode;
    signal_mask mask;
} host_thread_state;

/* Readies the calling thread for guarded calls. Asking about a thread takes system calls, so unless
 * `afresh` this trusts what it learnt the last time that the guard was on this thread. */
void guard_enter_thread(guard *guard, host_thread_state *state, bool afresh);
void guard_leave_thread(guard *guard, const host_thread_state *state);

/* Calls the function. False if a body inside it crashed or hung, and was jumped out of: `fault`
 * then says why. A guard that has no thread yet takes the calling one for good. */
bool guard_call(guard *guard, void (*function)(void *), void *argument);

/* Ends the present body, and makes the innermost guard_call return false. */
_Noreturn void guard_jump(guard *guard, fault fault);

/* The same if the body may be jumped out of. Otherwise it returns. */
void guard_give_up(guard *guard, fault fault);

/* Has the guard's thread abort the body that has this heartbeat. See faults_interrupt. */
void guard_interrupt(guard *guard, uint64_t heartbeat, bool patient);

/* A crash's cause, in words. */
const char *guard_describe_crash(fault fault);

/* For other threads. Acquire: pairs with guard_advance, so `body` and `thread` are no older. */
static inline uint64_t guard_heartbeat(const guard *guard) {
    return atomic_load_explicit(&guard->heartbeat, memory_order_acquire);
}

/* Release: pairs with guard_heartbeat. */
static inline void guard_advance(guard *guard, unsigned steps) {
    const uint64_t heartbeat = atomic_load_explicit(&guard->heartbeat, memory_order_relaxed);
    atomic_store_explicit(&guard->heartbeat, heartbeat + steps, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void guard_begin_body(guard *guard) {
    guard_advance(guard, 1);
}

static inline void guard_end_body(guard *guard) {
    guard_advance(guard, 1);
}

/* Starts the body's deadline afresh. */
static inline void guard_note_progress(guard *guard) {
    guard_advance(guard, 2);
}

/* Release: pairs with guard_body, as the watchdog may see a body newer than the heartbeat. */
static inline void guard_set_body(guard *guard, const guarded_body *body) {
    atomic_store_explicit(&guard->body, body, memory_order_release);
}

static inline const guarded_body *guard_body(const guard *guard) {
    return atomic_load_explicit(&guard->body, memory_order_acquire);
}

/* The counter must stay readable until the world's present call returns. NULL for none. */
static inline void guard_follow_counter(guard *guard, const int32_t *counter) {
    atomic_store_explicit(&guard->progress, counter, memory_order_relaxed);
}

static inline bool guard_is_overdue(const guard *guard) {
    return atomic_load_explicit(&guard->overdue, memory_order_relaxed) ==
           atomic_load_explicit(&guard->heartbeat, memory_order_relaxed);
}

/* These go round each call that a body makes into the engine, so that the engine is not left half
 * way: a stack that is nearly full overflows before the call, and a hang is acted on after it. */
static inline void guard_enter_engine(guard *guard) {
    if ((uintptr_t)__builtin_frame_address(0) - guard->stack_end < STACK_RESERVE)
        guard_give_up(guard, FAULT_STACK_OVERFLOW);
    guard->in_engine = true;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void guard_leave_engine(guard *guard) {
    atomic_signal_fence(memory_order_seq_cst);
    guard->in_engine = false;
    if (guard_is_overdue(guard)) guard_give_up(guard, FAULT_HANG);
}
