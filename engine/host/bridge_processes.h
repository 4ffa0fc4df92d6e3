/* The bridge to os/process.h, which describes each call; see also bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* As process_exit. */
typedef struct neap_ending {
    int32_t pid, code, signal;
} neap_ending;

/* As in process_options. */
typedef struct neap_starting {
    const char *output;
    bool shares_stdout, is_tied;
} neap_starting;

/* Starts a program with no shell, and returns its pid, or -1 with errno set. */
int32_t neap_bridge_start_process(const char **words, const neap_starting *how);

/* False while it is running. */
bool neap_bridge_wait_process(int32_t pid, bool blocks, neap_ending *ending);

/* Kills a child, with its group if it has its own, and waits for it. */
void neap_bridge_end_child(int32_t pid);

/* These need the caller to have no other thread, and so no open world. */
void neap_bridge_supervise(void);
int32_t neap_bridge_wait_stop(double seconds);
void neap_bridge_wait_child(neap_ending *ending, double seconds);
int32_t neap_bridge_fork(const char *log);
void neap_bridge_leave(int32_t code); /* flushes the streams first */

/* The text of errno, or with a signal's number the text of that. */
const char *neap_bridge_cause(int32_t signal);

int32_t neap_bridge_core_count(void);

#pragma GCC visibility pop
