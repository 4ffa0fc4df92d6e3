/* The bridge: child processes. Signals stay blocked and are waited for, so none is ever missed. */
#include "host/bridge_processes.h"

#include "os/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t watched(bool children) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    if (!signal_is_ignored(SIGHUP)) sigaddset(&set, SIGHUP);
    if (children) sigaddset(&set, SIGCHLD);
    return set;
}

static int wait_signal(bool children, double seconds) {
    const sigset_t set = watched(children);
    const time_t whole = (time_t)seconds;
    const struct timespec limit = {whole, (long)((seconds - (double)whole) * 1e9)};
    const int number = sigtimedwait(&set, NULL, &limit);
    return number > 0 && number != SIGCHLD ? number : 0;
}

void neap_bridge_supervise(void) {
    const sigset_t set = watched(true);
    /* If it was inherited as ignored, children would leave no status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void become_child(pid_t parent, int output) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (getppid() != parent || nothing < 0) _exit(EXIT_FAILURE);
    dup2(nothing, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    close(nothing);
    const sigset_t set = watched(true);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int32_t neap_bridge_fork(const char *log) {
    const int output = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (output < 0) return -1;
    fflush(NULL);
    const pid_t parent = getpid(), child = fork();
    if (child == 0) become_child(parent, output);
    close(output);
    return child;
}

void neap_bridge_exec(const char **words) {
    execvp(words[0], (char *const *)words);
}

void neap_bridge_leave(int32_t code) {
    fflush(NULL);
    _exit(code);
}

static bool reap(neap_ending *ending) {
    int status;
    const pid_t pid = waitpid(-1, &status, WNOHANG);
    if (pid <= 0) return false;
    *ending = (neap_ending){pid, WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                            WIFSIGNALED(status) ? WTERMSIG(status) : 0};
    return true;
}

void neap_bridge_wait_child(neap_ending *ending, double seconds) {
    *ending = (neap_ending){.signal = wait_signal(false, 0)};
    if (ending->signal || reap(ending)) return;
    ending->signal = wait_signal(true, seconds);
    if (!ending->signal) reap(ending);
}

int32_t neap_bridge_wait_stop(double seconds) {
    return wait_signal(false, seconds);
}

void neap_bridge_end_child(int32_t pid) {
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

bool neap_bridge_private_folder(char *pattern) {
    return mkdtemp(pattern) != NULL;
}

bool neap_bridge_private_file(char *pattern) {
    const int file = mkostemp(pattern, O_CLOEXEC);
    return file >= 0 && close(file) == 0;
}

const char *neap_bridge_cause(int32_t signal) {
    return signal ? strsignal(signal) : strerror(errno);
}

int32_t neap_bridge_core_count(void) {
    return (int32_t)cpu_cores();
}
