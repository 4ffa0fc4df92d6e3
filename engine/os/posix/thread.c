#include "os/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

_Static_assert(sizeof(pthread_t) == sizeof(os_thread) &&
                   sizeof(pthread_mutex_t) <= sizeof(os_mutex) &&
                   sizeof(pthread_cond_t) <= sizeof(os_condition),
               "the opaque types must hold the system's");

enum {
    STACK_BYTES = 8 << 20,
    /* Wide, so that a large frame overflows into it and not past it. */
    STACK_GAP_BYTES = 1 << 20,
    NANOSECONDS = 1000000000
};

/* A thread inherits the signal mask of the one that starts it. */
int os_thread_start(os_thread *thread, void *(*body)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setguardsize(&attributes, STACK_GAP_BYTES);
    const int status = pthread_create((pthread_t *)&thread->opaque, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

void os_thread_join(os_thread thread) {
    pthread_join((pthread_t)thread.opaque, NULL);
}

void os_thread_detach(os_thread thread) {
    pthread_detach((pthread_t)thread.opaque);
}

os_thread os_thread_self(void) {
    return (os_thread){(uintptr_t)pthread_self()};
}

bool os_thread_is_self(os_thread thread) {
    return pthread_equal((pthread_t)thread.opaque, pthread_self());
}

void os_thread_yield(void) {
    sched_yield();
}

void os_mutex_lock(os_mutex *mutex) {
    pthread_mutex_lock((pthread_mutex_t *)mutex);
}

void os_mutex_unlock(os_mutex *mutex) {
    pthread_mutex_unlock((pthread_mutex_t *)mutex);
}

void os_condition_init(os_condition *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init((pthread_cond_t *)condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void os_condition_signal(os_condition *condition) {
    pthread_cond_signal((pthread_cond_t *)condition);
}

void os_condition_broadcast(os_condition *condition) {
    pthread_cond_broadcast((pthread_cond_t *)condition);
}

bool os_condition_wait(os_condition *condition, os_mutex *mutex, uint64_t until) {
    pthread_cond_t *native = (pthread_cond_t *)condition;
    if (until == FOREVER) return pthread_cond_wait(native, (pthread_mutex_t *)mutex) == 0;
    const struct timespec end = {(time_t)(until / NANOSECONDS), (long)(until % NANOSECONDS)};
    return pthread_cond_timedwait(native, (pthread_mutex_t *)mutex, &end) != ETIMEDOUT;
}
