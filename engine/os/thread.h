/* Threads, locks and waiting. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A time on clock_now's scale that never comes. */
#define FOREVER UINT64_MAX

typedef struct os_thread {
    uintptr_t opaque;
} os_thread;

/* A zeroed mutex is unlocked and ready. It needs no freeing. */
typedef struct os_mutex {
    uint64_t opaque[6];
} os_mutex;

/* A condition variable. It needs os_condition_init, and no freeing. */
typedef struct os_condition {
    uint64_t opaque[6];
} os_condition;

/* Starts a thread with a large stack. The host's signals, such as Ctrl-C, never go to it. Returns 0
 * or an errno value. */
int os_thread_start(os_thread *thread, void *(*body)(void *), void *argument);
void os_thread_join(os_thread thread);
void os_thread_detach(os_thread thread);

os_thread os_thread_self(void);
bool os_thread_is_self(os_thread thread);

/* The number by which debuggers and profilers know the calling thread. */
int32_t os_thread_id(void);

/* Lets another thread have the core. */
void os_thread_yield(void);

/* From now on, the calling thread gets about a third of the share of a core that others do. */
void os_thread_lower_priority(void);

void os_mutex_lock(os_mutex *mutex);
void os_mutex_unlock(os_mutex *mutex);

void os_condition_init(os_condition *condition);
void os_condition_signal(os_condition *condition);
void os_condition_broadcast(os_condition *condition);

/* Sleeps, with the mutex unlocked, until it is signalled or clock_now reaches `until`. False once
 * that time has come. It may return early. */
bool os_condition_wait(os_condition *condition, os_mutex *mutex, uint64_t until);

/* Sleeps while `*word` is `expected`. It may return early. */
void futex_wait(atomic_uint *word, uint32_t expected);
void futex_wake(atomic_uint *word, uint32_t count);
