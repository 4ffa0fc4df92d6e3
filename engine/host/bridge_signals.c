/* bridge_signals.h. The engine's threads block SIGINT, so the handler runs between the main
 * thread's own instructions, and never finds a world that is being freed. */
#include "host/bridge_signals.h"

#include "os/machine.h"
#include "tick/world.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* timeout(1) signals its child and then the whole group, which is one request to stop. */
static const double SAME_PRESS_SECONDS = 0.1;

enum {
    DEFAULT_TERMINAL_WIDTH = 80
};

/* Relaxed: only the main thread and its handler touch these. */
static _Atomic(neap_world *) stepping;
static _Atomic double interrupted_at;
static atomic_int interrupted_by;

double neap_bridge_now(void) {
    return (double)clock_now() * 1e-9;
}

void neap_bridge_sleep(double seconds) {
    const time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

bool neap_bridge_interrupted(void) {
    return atomic_load_explicit(&interrupted_at, memory_order_relaxed) > 0;
}

int32_t neap_bridge_interrupt_signal(void) {
    return atomic_load_explicit(&interrupted_by, memory_order_relaxed);
}

static void on_interrupt(int number) {
    const double now = neap_bridge_now();
    if (!neap_bridge_interrupted()) {
        atomic_store_explicit(&interrupted_at, now, memory_order_relaxed);
        atomic_store_explicit(&interrupted_by, number, memory_order_relaxed);
        neap_world *world = atomic_load_explicit(&stepping, memory_order_relaxed);
        if (world) world->time.stopped = true;
    } else if ((number == SIGINT || number == SIGTERM) &&
               now - atomic_load_explicit(&interrupted_at, memory_order_relaxed) >
                   SAME_PRESS_SECONDS) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

/* A handler, unlike SIG_IGN, doesn't pass to the programs that this one starts. */
static void catch_unless_ignored(int number, void (*handler)(int)) {
    if (signal_is_ignored(number)) return;
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

static void do_nothing(int number) {
    (void)number;
}

void neap_bridge_catch_size_limit(void) {
    catch_unless_ignored(SIGXFSZ, do_nothing);
}

void neap_bridge_catch_broken_pipe(void) {
    catch_unless_ignored(SIGPIPE, on_interrupt);
}

void neap_bridge_catch_interrupt(neap_bridge *bridge) {
    atomic_store_explicit(&stepping, bridge ? bridge->world : NULL, memory_order_relaxed);
    if (!bridge) return;
    const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    catch_unless_ignored(SIGHUP, on_interrupt);
    catch_unless_ignored(SIGXCPU, on_interrupt);
}

void neap_bridge_pass_interrupt(neap_world *from, neap_bridge *to) {
    if (atomic_load_explicit(&stepping, memory_order_relaxed) == from)
        atomic_store_explicit(&stepping, to->world, memory_order_relaxed);
}

bool neap_bridge_guard(neap_bridge *bridge) {
    bridge->world->supervisor.watchdog.exits = true;
    return supervisor_arm(&bridge->world->supervisor);
}

int32_t neap_bridge_terminal_width(void) {
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
    return size.ws_col ? size.ws_col : DEFAULT_TERMINAL_WIDTH;
}

int32_t neap_bridge_divert_stdout(void) {
    fflush(stdout);
    const int real = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    return real;
}

int32_t neap_bridge_silence_stdout(void) {
    const int real = neap_bridge_divert_stdout();
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0) return real;
    dup2(nowhere, STDOUT_FILENO);
    close(nowhere);
    return real;
}

bool neap_bridge_write(int32_t descriptor, const char *text, size_t length) {
    while (length) {
        const ssize_t written = write(descriptor, text, length);
        if (written < 0) return false;
        text += written;
        length -= (size_t)written;
    }
    return true;
}
