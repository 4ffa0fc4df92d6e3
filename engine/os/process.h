/* Child processes. A call that fails leaves its cause in errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How a process ended. */
typedef struct process_exit {
    int32_t id;
    int32_t code;   /* -1 if the host has discarded it, by ignoring SIGCHLD */
    int32_t signal; /* that killed it, or 0 */
} process_exit;

typedef struct process_options {
    const char *output; /* the file for its stdout and stderr; NULL sends both to our stderr */
    bool own_group;     /* Ctrl-C doesn't reach it, and process_kill also ends its children */
    bool low_priority;
    bool shares_stdout; /* with no `output`, its stdout is ours */
    /* It dies with this process, which must have only one thread. If its program can't be run, it
     * may say so in its `output`, and exit with 127. */
    bool is_tied;
} process_options;

/* Starts the program `words[0]`, found on the PATH, with no shell and no input. The list ends with
 * NULL. Other threads may be running. Returns the process's id, or -1. */
int32_t process_start(const char *const *words, process_options options);

/* False if the process is still running, which it never is if this `blocks`. After true, the id is
 * no longer valid. */
bool process_wait(int32_t id, bool blocks, process_exit *exit);

/* Kills a process and waits for it. */
void process_kill(int32_t id);

/* ---- For a process that has only one thread ---- */

/* Keeps children's exit codes for process_wait, even if SIGCHLD was inherited as ignored. */
void process_keep_children(void);

/* From now on, the signals that ask this process to stop only show in the two waits below. */
void process_supervise(void);

/* Returns the signal that asks this process to stop, or 0 if none comes in time. */
int32_t process_wait_stop(double seconds);

/* Waits for any child to end. If none did, `id` is 0, and `signal` is as from process_wait_stop. */
process_exit process_wait_any(double seconds);

/* As fork, which Windows lacks. The child has no input, writes its output to `log`, and dies with
 * its parent. */
int32_t process_fork(const char *log);

/* For a forked child: ends at once, with no flushing and no exit handlers. */
_Noreturn void process_leave(int32_t code);
