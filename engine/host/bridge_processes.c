#include "host/bridge_processes.h"

#include "os/machine.h"
#include "os/process.h"
#include "os/signals.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static neap_ending ending_of(process_exit exit) {
    return (neap_ending){exit.id, exit.code, exit.signal};
}

int32_t neap_bridge_start_process(const char **words, const neap_starting *how) {
    return process_start(words, (process_options){.output = how->output,
                                                  .shares_stdout = how->shares_stdout,
                                                  .is_tied = how->is_tied});
}

bool neap_bridge_wait_process(int32_t pid, bool blocks, neap_ending *ending) {
    process_exit exit = {0};
    const bool ended = process_wait(pid, blocks, &exit);
    *ending = ending_of(exit);
    return ended;
}

void neap_bridge_end_child(int32_t pid) {
    process_kill(pid);
}

void neap_bridge_supervise(void) {
    process_supervise();
}

int32_t neap_bridge_wait_stop(double seconds) {
    return process_wait_stop(seconds);
}

void neap_bridge_wait_child(neap_ending *ending, double seconds) {
    *ending = ending_of(process_wait_any(seconds));
}

int32_t neap_bridge_fork(const char *log) {
    return process_fork(log);
}

void neap_bridge_leave(int32_t code) {
    fflush(NULL);
    process_leave(code);
}

const char *neap_bridge_cause(int32_t signal) {
    return signal ? signal_text(signal) : strerror(errno);
}

int32_t neap_bridge_core_count(void) {
    return (int32_t)cpu_cores();
}
