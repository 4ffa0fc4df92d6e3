/* Outliving a body that crashes or hangs. In an armed world each batch has a landing; a signal
 * handler jumps to it, and the run then fails as it would by an error.
 *
 * Every world, armed or not, runs its systems in the default floating-point mode. */
#pragma once

#include "exec/guard/watchdog.h"
#include "exec/system.h"

#include <fenv.h>
#include <signal.h>

typedef struct guard {
    bool armed;
    double deadline; /* of a system that gives none; INFINITY for no limit */
    double withheld; /* what that would be, if the world had asked to be armed; else 0 */
    watchdog watchdog;

    /* The stepping thread's own, to be put back when the outermost call returns. */
    uint32_t depth;
    bool changed_mode;
    femode_t mode;
    bool changed_mask;
    sigset_t mask;
} guard;

/* These three return false with the store's error set. Starting arms the world if its options ask
 * for that, and admitting does if a system's deadline does. */
bool guard_start(neap_world *world, double deadline);
bool guard_admit(neap_world *world, double deadline);
bool guard_arm(neap_world *world);

/* For work beside the tick, these two arm the world without giving its systems a deadline. An
 * errand's deadline of 0 becomes the default. False with the store's error set. */
bool guard_arm_quietly(neap_world *world);
bool guard_admit_errand(neap_world *world, double *deadline);
double guard_errand_deadline(const neap_world *world);

/* Safe on a zeroed guard. */
void guard_stop(neap_world *world);

/* These go round every call that may run systems, and keep the world busy. */
void guard_enter(neap_world *world);
void guard_leave(neap_world *world);

/* Readies the calling thread, which works for this post alone, for its first guarded batch. */
void guard_adopt_worker(post *post);

/* After a jump to the context's landing: fails the run, and lets its driver start afresh. */
void guard_recover(neap_world *world, context *context, struct system *system);

/* Fails the context's run as by a crash, in any world, armed or not. */
void guard_note_exception(context *context);

double guard_deadline(const neap_world *world, const struct system *system);

/* Appends what a hang is, in words. */
void guard_word_hang(const neap_world *world, const struct system *system, neap_error *text);

/* Leaves out the exception flags, which change no result. */
static inline bool float_mode_is_default(void) {
#if defined(__x86_64__)
    return (__builtin_ia32_stmxcsr() & ~0x3fU) == 0x1f80;
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
}
