/* What the command line needs of its process: Ctrl-C, the clock and the standard streams. See
 * bridge.h. Everything here is for the main thread. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* From now on, Ctrl-C, SIGTERM, SIGHUP or SIGXCPU ends this world's step after the present tick,
 * and after that one of the first two ends the process. Pass NULL before the world is closed. */
void neap_bridge_catch_interrupt(neap_bridge *bridge);

/* Has SIGPIPE end the step too. */
void neap_bridge_catch_broken_pipe(void);

/* Has a write past `ulimit -f` fail, as on a full disk, and not end the process. */
void neap_bridge_catch_size_limit(void);

/* If it is this world's step that they end, it is the other's from now on. */
void neap_bridge_pass_interrupt(neap_world *from, neap_bridge *to);
bool neap_bridge_interrupted(void);
int32_t neap_bridge_interrupt_signal(void);

/* Seconds on a clock that never goes back. */
double neap_bridge_now(void);

/* A signal cuts it short. */
void neap_bridge_sleep(double seconds);

/* The width of the terminal that stderr is, or 0 if it is none. */
int32_t neap_bridge_terminal_width(void);

/* Sends all that is written to stdout to stderr, and returns a descriptor for the real stdout. */
int32_t neap_bridge_divert_stdout(void);

/* The same, but what is written to stdout goes nowhere. */
int32_t neap_bridge_silence_stdout(void);

/* False, with errno set, unless all of it was written. */
bool neap_bridge_write(int32_t descriptor, const char *text, size_t length);

/* For a program that is Neap's own: catches crashes whatever the world's options, and exits with 1
 * on a hang that can't be left. */
bool neap_bridge_guard(neap_bridge *bridge);

#pragma GCC visibility pop
