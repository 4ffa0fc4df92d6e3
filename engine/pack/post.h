/* A thread's post: what it shows of its work to the watchdog and to its own signal handlers, and
 * where it lands if a body has to be left.
 *
 * `beat` is odd exactly while a body runs, and never repeats, so a verdict on one beat can't strike
 * a later one. Only the thread itself writes it. */
#pragma once

#include "base/shelter.h"

#include <neap/neap.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

enum {
    /* More than any call into the engine takes. */
    STACK_RESERVE = 32 << 10
};

typedef struct mishap {
    int signal; /* 0 for a hang */
    int code;
    uintptr_t address;
} mishap;

typedef struct post {
    _Atomic uint64_t beat;
    _Atomic uint64_t overdue; /* relaxed: a beat that has lasted too long; it publishes nothing */

    /* Relaxed: the next beat publishes `system`, and `row` is only compared with itself. */
    _Atomic(struct system *) system;
    _Atomic(const int32_t *) row; /* a driver's own count, which shows progress within a slice */

    volatile bool can_jump;  /* a body that runs now has `landing` set, and may be left */
    volatile bool in_engine; /* the body is making a call */
    bool is_timed_call;      /* a script's code between ticks, which may wait for a user */
    neap_world *world;
    struct post *outer; /* of the world whose system is stepping this one */
    pthread_t thread;
    uintptr_t stack_end; /* its lowest address */
    bool adopted;        /* `thread` and `stack_end` are set */
    mishap mishap;
    sigjmp_buf *landing;

    /* The watchdog's notes, under its lock. */
    uint64_t seen_beat;
    int32_t seen_row;
    double stalled;  /* seconds */
    double ignored;  /* seconds since it was overdue */
    uint64_t doomed; /* a beat of a run that has hung elsewhere */
} post;

/* Release: pairs with the watchdog's load, after which it reads the system and its run. */
static inline void post_advance(post *post, unsigned steps) {
    const uint64_t beat = atomic_load_explicit(&post->beat, memory_order_relaxed);
    atomic_store_explicit(&post->beat, beat + steps, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void post_begin_body(post *post) {
    post_advance(post, 1);
}

static inline void post_end_body(post *post) {
    post_advance(post, 1);
}

static inline void post_progress(post *post) {
    post_advance(post, 2);
}

/* The count must stay readable until the world's present call returns. NULL for none. */
static inline void post_follow(post *post, const int32_t *row) {
    atomic_store_explicit(&post->row, row, memory_order_relaxed);
}

static inline bool post_in_body(const post *post) {
    return atomic_load_explicit(&post->beat, memory_order_relaxed) & 1;
}

static inline bool post_is_overdue(const post *post) {
    return atomic_load_explicit(&post->overdue, memory_order_relaxed) ==
           atomic_load_explicit(&post->beat, memory_order_relaxed);
}

/* Leaves the body. From a handler, `mask` is the signal mask to go on with; otherwise NULL. */
void post_jump(post *post, mishap mishap, const sigset_t *mask);

/* Leaves the body as having hung, or as having run out of stack, if it may be left. */
void post_give_up(post *post, bool overflowed);

/* These go round each call that a body which can be left makes into the engine. A hang waits for
 * the call's end, and a stack that is nearly full overflows before it. */
static inline void post_begin_call(post *post) {
    if ((uintptr_t)__builtin_frame_address(0) - post->stack_end < STACK_RESERVE)
        post_give_up(post, true);
    post->in_engine = true;
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void post_end_call(post *post) {
    atomic_signal_fence(memory_order_seq_cst);
    post->in_engine = false;
    if (post_is_overdue(post)) post_give_up(post, false);
}

/* The host table, with those two round each call. */
extern const neap_host guarded_host_table;
