#include "host/bridge_signals.h"

#include "os/machine.h"
#include "os/signals.h"
#include "os/terminal.h"
#include "tick/world.h"

/* Relaxed: only the main thread and its signal handler touch it. */
static _Atomic(neap_world *) stepping;

static void stop_stepping(void) {
    neap_world *world = atomic_load_explicit(&stepping, memory_order_relaxed);
    if (world) world->time.stopped = true;
}

void neap_bridge_catch_interrupt(neap_bridge *bridge) {
    atomic_store_explicit(&stepping, bridge ? bridge->world : NULL, memory_order_relaxed);
    if (bridge) signals_catch_stop(stop_stepping);
}

void neap_bridge_share_interrupt(neap_bridge *bridge) {
    atomic_store_explicit(&stepping, bridge ? bridge->world : NULL, memory_order_relaxed);
    signals_share_ctrl_c(bridge ? stop_stepping : NULL);
}

void neap_bridge_pass_interrupt(neap_world *from, neap_bridge *to) {
    if (atomic_load_explicit(&stepping, memory_order_relaxed) == from)
        atomic_store_explicit(&stepping, to->world, memory_order_relaxed);
}

bool neap_bridge_guard(neap_bridge *bridge) {
    bridge->world->supervisor.watchdog.exits = true;
    return supervisor_arm(&bridge->world->supervisor);
}

void neap_bridge_catch_broken_pipe(void) {
    signals_catch_broken_pipe();
}

void neap_bridge_catch_size_limit(void) {
    signals_catch_size_limit();
}

bool neap_bridge_interrupted(void) {
    return signals_stop_received() != 0;
}

int32_t neap_bridge_interrupt_signal(void) {
    return signals_stop_received();
}

double neap_bridge_now(void) {
    return (double)clock_now() * 1e-9;
}

void neap_bridge_sleep(double seconds) {
    clock_sleep(seconds);
}

int32_t neap_bridge_terminal_width(void) {
    return terminal_width();
}

void neap_bridge_show_status(const char *line) {
    terminal_show_status(line);
}

int32_t neap_bridge_divert_stdout(bool discards) {
    return terminal_divert_stdout(discards);
}

bool neap_bridge_write(int32_t handle, const char *text, size_t length) {
    return terminal_write(handle, text, length);
}
