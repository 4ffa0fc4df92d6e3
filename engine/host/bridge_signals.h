/* The bridge to os/signals.h, os/terminal.h and the clock; see bridge.h. All of it is for the main
 * thread. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* From now on, a request to stop ends this world's step after the present tick. Pass NULL before
 * the world is closed. */
void neap_bridge_catch_interrupt(neap_bridge *bridge);

/* For a host that handles Ctrl-C itself: until this is called with NULL, Ctrl-C also ends this
 * world's step after the present tick. */
void neap_bridge_share_interrupt(neap_bridge *bridge);

/* If a request to stop would end the step of `from`, it ends that of `to` instead. */
void neap_bridge_pass_interrupt(neap_world *from, neap_bridge *to);

/* For Neap's own program: catches crashes whatever the world's options say, and exits with 1 on a
 * hang that can't be interrupted. */
bool neap_bridge_guard(neap_bridge *bridge);

void neap_bridge_catch_broken_pipe(void);
void neap_bridge_catch_size_limit(void);
bool neap_bridge_interrupted(void);
int32_t neap_bridge_interrupt_signal(void);

/* Seconds on a clock that never goes back. */
double neap_bridge_now(void);
void neap_bridge_sleep(double seconds);

int32_t neap_bridge_terminal_width(void);
void neap_bridge_show_status(const char *line);   /* NULL takes it away */
int32_t neap_bridge_divert_stdout(bool discards); /* to nowhere, or else to stderr */
bool neap_bridge_write(int32_t handle, const char *text, size_t length);

#pragma GCC visibility pop
