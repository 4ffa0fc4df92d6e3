/* What POSIX lacks, and each such system does in a way of its own. Its folder defines these, beside
 * the calls of the other headers that have no POSIX version. A `context` is a ucontext_t. */
#pragma once

#include "os/thread.h"

enum {
    LOW_PRIORITY_NICENESS = 5
};

typedef struct code_range {
    uintptr_t start, size;
} code_range;

/* Where a signal stopped a thread, and what its last system call returned if that was just now. */
typedef struct stopped_code {
    uintptr_t place;
    intptr_t result;
} stopped_code;

stopped_code system_stopped_code(const void *context);

/* Has a stopped thread trap after its next instruction, or not. False if the processor can't. */
bool system_set_stepping(void *context, bool on);

/* The handler finds SI_QUEUE, and the value. */
void system_send_signal(os_thread thread, int number, void *value);

/* The code of the library that has a function. */
code_range system_code_of(const char *function);

/* The lowest address of the calling thread's stack, or 0 if that is unknown. */
uintptr_t system_stack_end(void);

/* The descriptor of a new file that is only in memory, or -1. */
int system_memory_file(const char *label);

/* From now on, this process is killed when its parent ends. */
void system_die_with_parent(void);
