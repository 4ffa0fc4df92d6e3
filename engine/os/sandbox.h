/* Running code that may crash or hang in a child, and memory that shows where it strays. The
 * child is a process, or on Windows a thread. */
#pragma once

#include "os/faults.h"

#include <stddef.h>

typedef struct sandbox {
    /* Runs in the child, which it must end with sandbox_leave. */
    void (*body)(const struct sandbox *sandbox);
    /* Runs in the child's signal handler, and must end it likewise. Any bad access, a stack
     * overflow too, is a FAULT_BAD_POINTER at that address. */
    void (*crashed)(fault fault, uintptr_t address);
    const void *user;
    /* What the child writes here reaches the caller. */
    void *report;
    size_t report_size;
    double seconds; /* for which the child may go without calling sandbox_progress */
} sandbox;

typedef struct sandbox_exit {
    bool timed_out;
    int signal; /* that killed the child, or 0 */
} sandbox_exit;

/* Returns when the child has ended; false with errno set if it couldn't start. The caller should
 * have no other thread. */
bool sandbox_run(sandbox sandbox, sandbox_exit *exit);

/* In the child: starts its time afresh. */
void sandbox_progress(void);

/* Ends the child at once. */
_Noreturn void sandbox_leave(void);

/* Pages between two fences that fault when touched. They are mapped twice, so that one view can be
 * read-only. They last as long as the process. */
typedef struct fenced_pages {
    uint8_t *shown; /* the view between the fences */
    uint8_t *open;  /* a view that is always writable */
    size_t size, fence_size;
} fenced_pages;

/* Rounds both sizes up to whole pages. False if memory ran out. */
bool fenced_pages_map(fenced_pages *pages, size_t size, size_t fence_size, bool writable);
