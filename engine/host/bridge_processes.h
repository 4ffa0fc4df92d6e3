/* The bridge for the child processes of `neap sweep`. The caller must have no other thread, so no
 * open world. A call that fails leaves its cause in errno. See bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* A child's end, or with no `pid` a request to stop, or with no `signal` either a timeout. */
typedef struct neap_ending {
    int32_t pid, code, signal;
} neap_ending;

/* From here on, SIGINT, SIGTERM and SIGHUP only show in the two waits below. */
void neap_bridge_supervise(void);

/* As fork. The child has no input, writes its output to `log`, and dies with its parent. */
int32_t neap_bridge_fork(const char *log);

/* For a child: becomes a program on the PATH, and returns only if it can't. */
void neap_bridge_exec(const char **words);

/* For a child: flushes its streams and ends, without running what it inherited. */
void neap_bridge_leave(int32_t code);

void neap_bridge_wait_child(neap_ending *ending, double seconds);

/* The signal that asks this process to stop, or 0 if none comes in time. */
int32_t neap_bridge_wait_stop(double seconds);

/* Kills a child and waits for it. */
void neap_bridge_end_child(int32_t pid);

/* As mkdtemp, and as mkstemp but for leaving the file closed. */
bool neap_bridge_private_folder(char *pattern);
bool neap_bridge_private_file(char *pattern);

/* The text of errno, or with a signal's number the text of that. */
const char *neap_bridge_cause(int32_t signal);

int32_t neap_bridge_core_count(void);

#pragma GCC visibility pop
