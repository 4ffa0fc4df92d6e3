/* Windows tells of Ctrl-C on a thread of its own. That stops the main thread while a handler runs,
 * as a signal would. Ctrl-Break counts as SIGTERM, and the console's closing as SIGHUP. */
#include "os/signals.h"

#include "os/windows/win32.h"

#include <signal.h>

enum {
    SIGHUP = 1,
    SIGKILL = 9
};

static os_thread main_thread;
static HANDLE signal_event;
static void (*volatile stop_handler)(void);
static void (*volatile ctrl_c_handler)(int);
static void (*volatile ctrl_c_listener)(void);
static volatile bool catches_stop, ctrl_c_stops, ignores_ctrl_c;

/* Relaxed: it publishes nothing. */
static atomic_int stopped_by;

__attribute__((constructor)) static void on_load(void) {
    signal_event = CreateEventW(NULL, FALSE, FALSE, NULL);
}

HANDLE windows_signal_event(void) {
    return signal_event;
}

int signals_stop_received(void) {
    return atomic_load_explicit(&stopped_by, memory_order_relaxed);
}

typedef struct delivery {
    int number;
    bool handled;
} delivery;

static bool deliver(CONTEXT *registers, void *user) {
    (void)registers;
    delivery *signal = user;
    const bool is_ctrl_c = signal->number == SIGINT;
    if (is_ctrl_c && ctrl_c_listener) ctrl_c_listener();
    if (is_ctrl_c && ignores_ctrl_c) {
        signal->handled = true;
    } else if (is_ctrl_c && ctrl_c_handler) {
        ctrl_c_handler(SIGINT);
        signal->handled = true;
    } else if ((is_ctrl_c ? ctrl_c_stops : catches_stop) && !signals_stop_received()) {
        atomic_store_explicit(&stopped_by, signal->number, memory_order_relaxed);
        if (stop_handler) stop_handler();
        signal->handled = true;
    }
    return false;
}

/* Returning false passes it to the host's handler, or else ends the process. */
static BOOL WINAPI on_console_event(DWORD event) {
    delivery signal = {.number = event == CTRL_C_EVENT       ? SIGINT
                                 : event == CTRL_BREAK_EVENT ? SIGTERM
                                                             : SIGHUP};
    windows_stop_thread(main_thread, deliver, &signal);
    if (signal.handled) SetEvent(signal_event);
    /* Once the console has closed, the process lives until this returns, or for five seconds. */
    if (signal.number == SIGHUP && catches_stop) Sleep(INFINITE);
    return signal.handled;
}

/* The handler that was added last is asked first. */
static void listen_first(void) {
    main_thread = os_thread_self();
    SetConsoleCtrlHandler(on_console_event, FALSE);
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

void signals_catch_stop(void (*on_stop)(void)) {
    stop_handler = on_stop;
    ctrl_c_handler = NULL;
    catches_stop = ctrl_c_stops = true;
    listen_first();
}

void signals_catch_ctrl_c(void (*handler)(int)) {
    ctrl_c_handler = handler;
    ctrl_c_stops = false;
    listen_first();
}

void signals_share_ctrl_c(void (*listener)(void)) {
    ctrl_c_listener = listener;
    if (listener) listen_first();
}

void windows_ignore_ctrl_c(bool ignores) {
    ignores_ctrl_c = ignores;
    ResetEvent(signal_event);
    listen_first();
}

/* Windows has neither signal: such a write just fails. */
void signals_catch_broken_pipe(void) {
}
void signals_catch_size_limit(void) {
}

bool signal_is_ignored(int number) {
    (void)number;
    return false;
}

const char *signal_text(int number) {
    switch (number) {
    case SIGHUP: return "Hangup";
    case SIGINT: return "Interrupt";
    case SIGILL: return "Illegal instruction";
    case SIGFPE: return "Floating point exception";
    case SIGKILL: return "Killed";
    case SIGSEGV: return "Segmentation fault";
    case SIGTERM: return "Terminated";
    default: return "Aborted";
    }
}
