/* Crashes and interrupts: the process's signal handlers, and jumping out of the code that they
 * stopped. A signal that Neap does not act on goes to the handler that was there before. */
#pragma once

#include "os/thread.h"

enum {
    /* A stack with less than this left counts as full. No call into the engine takes as much. */
    STACK_RESERVE = 96 << 10
};

typedef enum fault {
    FAULT_HANG,
    FAULT_ABORT,
    FAULT_DIVISION,
    FAULT_ARITHMETIC,
    FAULT_INSTRUCTION,
    FAULT_STACK_OVERFLOW,
    FAULT_NULL_POINTER,
    FAULT_BAD_POINTER
} fault;

/* These are called in a signal handler, on the thread that the signal stopped. */
typedef struct fault_handlers {
    /* The thread has crashed. If this returns, the signal is passed on. */
    void (*crashed)(fault fault);
    /* Another thread has called faults_interrupt. Unless `may_jump`, this thread is busy in the C
     * library, and returning true asks to be called again as soon as it leaves. */
    bool (*interrupted)(bool may_jump);
    /* The system that is running, or NULL: for the message before a fatal signal ends the process.
     */
    const char *(*running)(void);
} fault_handlers;

/* Installs the signal handlers. Calls are counted, and the last release puts the earlier ones back.
 * Every call must give the same `handlers`. */
void faults_acquire(const fault_handlers *handlers);
void faults_release(void);

/* The address that the calling thread's last crash was about. */
uintptr_t faults_last_address(void);

/* Gives the calling thread a stack for signal handlers, unless it has one. Returns the lowest
 * address of the thread's own stack. */
uintptr_t faults_ready_thread(void);
bool faults_thread_is_ready(void);

typedef struct signal_mask {
    uint64_t opaque[16];
} signal_mask;

/* Lets these signals reach the calling thread, and returns whether any was blocked. */
bool faults_unblock(signal_mask *before);
void faults_restore_mask(const signal_mask *before);

/* Makes a thread call `interrupted`. Unless `patient`, it may jump even out of the C library. */
void faults_interrupt(os_thread thread, bool patient);

/* The place to which recovery_jump returns. */
typedef struct recovery_point recovery_point;

/* Calls the function with `*point` set, and then puts `*point` back. False if it was jumped out of.
 */
bool recovery_call(recovery_point **point, void (*function)(void *), void *argument);

/* May be called from one of the fault_handlers, or from ordinary code. */
_Noreturn void recovery_jump(recovery_point *point);

/* For a thread that may have stopped while it held a stream's lock. Writes to stderr with no lock.
 */
void faults_say(const char *text);

/* Likewise flushes stdout if that is free, says the text, and ends the process with a failure. */
_Noreturn void faults_exit(const char *text);
