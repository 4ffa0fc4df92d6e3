#include "os/signals.h"

#include "os/machine.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

enum {
    /* timeout(1) signals its child and then the whole group, which is one request to stop. */
    SAME_REQUEST_NANOSECONDS = 100000000
};

static void (*volatile stop_handler)(void);

/* Relaxed: only the main thread and its handlers touch these. */
static _Atomic uint64_t stopped_at;
static atomic_int stopped_by;

bool signal_is_ignored(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

const char *signal_text(int number) {
    return strsignal(number);
}

/* Acquire: pairs with on_stop_signal, which may be on another thread, so `stopped_at` is set. */
int signals_stop_received(void) {
    return atomic_load_explicit(&stopped_by, memory_order_acquire);
}

static void on_stop_signal(int number) {
    const uint64_t now = clock_now();
    if (!signals_stop_received()) {
        atomic_store_explicit(&stopped_at, now, memory_order_relaxed);
        atomic_store_explicit(&stopped_by, number, memory_order_release);
        if (stop_handler) stop_handler();
    } else if ((number == SIGINT || number == SIGTERM) &&
               now > atomic_load_explicit(&stopped_at, memory_order_relaxed) +
                         SAME_REQUEST_NANOSECONDS) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void install(int number, void (*handler)(int)) {
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

static void install_unless_ignored(int number, void (*handler)(int)) {
    if (!signal_is_ignored(number)) install(number, handler);
}

void signals_catch_stop(void (*on_stop)(void)) {
    stop_handler = on_stop;
    install(SIGINT, on_stop_signal);
    install(SIGTERM, on_stop_signal);
    install_unless_ignored(SIGHUP, on_stop_signal);
    install_unless_ignored(SIGXCPU, on_stop_signal);
}

void signals_catch_broken_pipe(void) {
    install_unless_ignored(SIGPIPE, on_stop_signal);
}

void signals_catch_ctrl_c(void (*handler)(int)) {
    install(SIGINT, handler ? handler : SIG_DFL);
}

static void (*volatile ctrl_c_listener)(void);
static struct sigaction hosts_ctrl_c;

static void on_shared_ctrl_c(int number) {
    void (*listener)(void) = ctrl_c_listener;
    if (listener) listener();
    hosts_ctrl_c.sa_handler(number);
}

void signals_share_ctrl_c(void (*listener)(void)) {
    if (ctrl_c_listener) sigaction(SIGINT, &hosts_ctrl_c, NULL);
    ctrl_c_listener = NULL;
    if (!listener || sigaction(SIGINT, NULL, &hosts_ctrl_c) != 0) return;
    struct sigaction shared = hosts_ctrl_c;
    if (shared.sa_flags & SA_SIGINFO || shared.sa_handler == SIG_DFL ||
        shared.sa_handler == SIG_IGN)
        return;
    shared.sa_handler = on_shared_ctrl_c;
    ctrl_c_listener = listener;
    sigaction(SIGINT, &shared, NULL);
}

/* A handler, unlike SIG_IGN, doesn't pass to the programs that this one starts. */
static void do_nothing(int number) {
    (void)number;
}

void signals_catch_size_limit(void) {
    install_unless_ignored(SIGXFSZ, do_nothing);
}
