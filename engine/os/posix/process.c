#include "os/process.h"

#include "os/posix/system.h"
#include "os/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CANT_RUN = 127,
    OUTPUT_FLAGS = O_WRONLY | O_CREAT | O_TRUNC
};

/* Returns 0 or an errno value. */
static int redirect(posix_spawn_file_actions_t *actions, process_options options) {
    const char *output = options.output;
    int status = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!status && output)
        status =
            posix_spawn_file_actions_addopen(actions, STDERR_FILENO, output, OUTPUT_FLAGS, 0666);
    if (status || options.shares_stdout) return status;
    return posix_spawn_file_actions_adddup2(actions, STDERR_FILENO, STDOUT_FILENO);
}

/* posix_spawn can't have a child die with its parent. */
static int32_t start_tied(const char *const *words, const char *output) {
    const int32_t id = process_fork(output);
    if (id != 0) return id;
    execvp(words[0], (char *const *)words);
    fprintf(stderr, "can't start %s: %s\n", words[0], strerror(errno));
    _exit(CANT_RUN);
}

int32_t process_start(const char *const *words, process_options options) {
    if (options.is_tied) return start_tied(words, options.output);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, options.own_group
                                              ? POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP
                                              : POSIX_SPAWN_SETSIGMASK);
    pid_t id = -1;
    int status = redirect(&actions, options);
    if (!status)
        status = posix_spawnp(&id, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (!status && options.low_priority)
        setpriority(options.own_group ? PRIO_PGRP : PRIO_PROCESS, (id_t)id,
                    getpriority(PRIO_PROCESS, 0) + LOW_PRIORITY_NICENESS);
    errno = status;
    return status ? -1 : id;
}

static process_exit exit_of(pid_t id, int status) {
    return (process_exit){id, WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                          WIFSIGNALED(status) ? WTERMSIG(status) : 0};
}

bool process_wait(int32_t id, bool blocks, process_exit *exit) {
    int status;
    pid_t ended;
    do ended = waitpid(id, &status, blocks ? 0 : WNOHANG);
    while (ended < 0 && errno == EINTR);
    if (ended) *exit = ended > 0 ? exit_of(id, status) : (process_exit){id, -1, 0};
    return ended != 0;
}

void process_kill(int32_t id) {
    if (id <= 1) return; /* kill would take it to mean many processes */
    if (kill(-id, SIGKILL) != 0) kill(id, SIGKILL);
    process_wait(id, true, &(process_exit){0});
}

/* A supervisor keeps these blocked and waits for them, so that none is ever missed. */
static sigset_t supervised_signals(bool children) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    if (!signal_is_ignored(SIGHUP)) sigaddset(&set, SIGHUP);
    if (children) sigaddset(&set, SIGCHLD);
    return set;
}

static int wait_signal(bool children, double seconds) {
    const sigset_t set = supervised_signals(children);
    const time_t whole = (time_t)seconds;
    const struct timespec limit = {whole, (long)((seconds - (double)whole) * 1e9)};
    const int number = sigtimedwait(&set, NULL, &limit);
    return number > 0 && number != SIGCHLD ? number : 0;
}

void process_keep_children(void) {
    signal(SIGCHLD, SIG_DFL);
}

void process_supervise(void) {
    const sigset_t set = supervised_signals(true);
    process_keep_children();
    sigprocmask(SIG_BLOCK, &set, NULL);
}

int32_t process_wait_stop(double seconds) {
    return wait_signal(false, seconds);
}

static process_exit reap_any(void) {
    int status;
    const pid_t id = waitpid(-1, &status, WNOHANG);
    return id > 0 ? exit_of(id, status) : (process_exit){0};
}

process_exit process_wait_any(double seconds) {
    process_exit exit = {.signal = wait_signal(false, 0)};
    if (!exit.signal) exit = reap_any();
    if (exit.signal || exit.id) return exit;
    exit.signal = wait_signal(true, seconds);
    return exit.signal ? exit : reap_any();
}

static void become_child(pid_t parent, int output) {
    system_die_with_parent();
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (getppid() != parent || nothing < 0) _exit(EXIT_FAILURE);
    dup2(nothing, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    close(nothing);
    const sigset_t set = supervised_signals(true);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int32_t process_fork(const char *log) {
    const int output = open(log, OUTPUT_FLAGS | O_CLOEXEC, 0666);
    if (output < 0) return -1;
    fflush(NULL);
    const pid_t parent = getpid(), child = fork();
    if (child == 0) become_child(parent, output);
    close(output);
    return child;
}

void process_leave(int32_t code) {
    _exit(code);
}
