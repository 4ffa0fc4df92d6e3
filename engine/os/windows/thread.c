#include "os/thread.h"

#include "os/machine.h"
#include "os/windows/win32.h"

#include <errno.h>
#include <process.h>

_Static_assert(sizeof(SRWLOCK) <= sizeof(os_mutex) &&
                   sizeof(CONDITION_VARIABLE) <= sizeof(os_condition),
               "the opaque types must hold the system's");

enum {
    STACK_BYTES = 8 << 20,
    /* For all the thread-local variables of the engine. */
    VARIABLE_BYTES = 7 << 10
};

/* What an os_thread points at. A thread of the host's gets one when it first needs it. */
typedef struct thread_record {
    HANDLE handle;
    /* The thread, and its starter. Acquire and release: the last to leave frees it. */
    atomic_int owners;
    void *(*body)(void *);
    void *argument;
    _Alignas(64) uint8_t variables[VARIABLE_BYTES];
} thread_record;

/* Both hold the thread's record: the first to be read, and the second to be told of its end. */
static DWORD record_slot, ending_slot;

static void release(thread_record *record) {
    if (atomic_fetch_sub_explicit(&record->owners, 1, memory_order_acq_rel) > 1) return;
    CloseHandle(record->handle);
    VirtualFree(record, 0, MEM_RELEASE);
}

/* Deleting a fiber calls this too, and ends no thread. */
static void WINAPI on_thread_end(void *record) {
    if (IsThreadAFiber() || record != TlsGetValue(record_slot)) return;
    TlsSetValue(record_slot, NULL);
    release(record);
}

/* The library is never unloaded: threads call into it as they end, and a world's may outlive it. */
__attribute__((constructor)) static void on_load(void) {
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (const wchar_t *)&record_slot, &(HMODULE){0});
    record_slot = TlsAlloc();
    ending_slot = FlsAlloc(on_thread_end);
}

/* Not from the heap, which a thread that has crashed may have left in disorder. */
static thread_record *new_record(int owners) {
    thread_record *record =
        VirtualAlloc(NULL, sizeof *record, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    if (record) atomic_init(&record->owners, owners);
    return record;
}

static void take_record(thread_record *record) {
    TlsSetValue(record_slot, record);
    FlsSetValue(ending_slot, record);
}

static thread_record *own_record(void) {
    thread_record *record = TlsGetValue(record_slot);
    if (record) return record;
    record = new_record(1);
    if (!record) abort();
    DuplicateHandle(GetCurrentProcess(), GetCurrentThread(), GetCurrentProcess(), &record->handle,
                    0, FALSE, DUPLICATE_SAME_ACCESS);
    take_record(record);
    return record;
}

/* What gcc makes of a thread-local variable on Windows. */
typedef struct thread_variable {
    size_t size, alignment;
    _Atomic size_t offset; /* 0 until it is first used. Relaxed: it publishes nothing */
    const void *initial;
} thread_variable;

static size_t place_variable(thread_variable *variable) {
    static _Atomic size_t used;
    const size_t room = variable->size + variable->alignment;
    const size_t start = atomic_fetch_add_explicit(&used, room, memory_order_relaxed);
    if (start + room > VARIABLE_BYTES) abort();
    /* The byte before a variable says whether the thread has given it its initial value. */
    const size_t offset = (start + variable->alignment) & -variable->alignment;
    size_t placed = 0;
    return atomic_compare_exchange_strong_explicit(&variable->offset, &placed, offset,
                                                   memory_order_relaxed, memory_order_relaxed)
               ? offset
               : placed;
}

/* gcc calls this for each use of a thread-local variable. Its own version locks and allocates,
 * which a handler can't, and couldn't lend a thread's variables to windows_stop_thread. */
void *__emutls_get_address(void *control);
void *__emutls_get_address(void *control) {
    thread_variable *variable = control;
    const size_t offset = atomic_load_explicit(&variable->offset, memory_order_relaxed);
    uint8_t *place = own_record()->variables + (offset ? offset : place_variable(variable));
    if (variable->initial && !place[-1]) {
        memcpy(place, variable->initial, variable->size);
        place[-1] = true;
    }
    return place;
}

static unsigned WINAPI run_thread(void *argument) {
    thread_record *record = argument;
    take_record(record);
    record->body(record->argument);
    return 0;
}

int os_thread_start(os_thread *thread, void *(*body)(void *), void *argument) {
    thread_record *record = new_record(2);
    if (!record) return ENOMEM;
    record->body = body;
    record->argument = argument;
    record->handle =
        (HANDLE)_beginthreadex(NULL, STACK_BYTES, run_thread, record,
                               CREATE_SUSPENDED | STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!record->handle) {
        VirtualFree(record, 0, MEM_RELEASE);
        return EAGAIN;
    }
    thread->opaque = (uintptr_t)record;
    ResumeThread(record->handle);
    return 0;
}

HANDLE windows_thread_handle(os_thread thread) {
    return ((thread_record *)thread.opaque)->handle;
}

void os_thread_join(os_thread thread) {
    WaitForSingleObject(windows_thread_handle(thread), INFINITE);
    os_thread_detach(thread);
}

void os_thread_detach(os_thread thread) {
    release((thread_record *)thread.opaque);
}

os_thread os_thread_self(void) {
    return (os_thread){(uintptr_t)own_record()};
}

bool os_thread_is_self(os_thread thread) {
    return thread.opaque == (uintptr_t)own_record();
}

/* A thread is sure to have stopped only once its registers have been read. */
void windows_stop_thread(os_thread thread, bool (*function)(CONTEXT *registers, void *user),
                         void *user) {
    static os_mutex one_at_a_time;
    thread_record *const own = own_record(), *const other = (thread_record *)thread.opaque;
    CONTEXT registers = {.ContextFlags =
                             CONTEXT_CONTROL | CONTEXT_INTEGER | CONTEXT_EXCEPTION_REQUEST};
    os_mutex_lock(&one_at_a_time);
    if (SuspendThread(other->handle) != (DWORD)-1) {
        if (GetThreadContext(other->handle, &registers)) {
            TlsSetValue(record_slot, other);
            const bool changed = function(&registers, user);
            TlsSetValue(record_slot, own);
            registers.ContextFlags = CONTEXT_CONTROL;
            if (changed) SetThreadContext(other->handle, &registers);
        }
        ResumeThread(other->handle);
    }
    os_mutex_unlock(&one_at_a_time);
}

int32_t os_thread_id(void) {
    return (int32_t)GetCurrentThreadId();
}

void os_thread_yield(void) {
    SwitchToThread();
}

void os_thread_lower_priority(void) {
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL);
}

void os_mutex_lock(os_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void os_mutex_unlock(os_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void os_condition_init(os_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void os_condition_signal(os_condition *condition) {
    WakeConditionVariable((CONDITION_VARIABLE *)condition);
}

void os_condition_broadcast(os_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

bool os_condition_wait(os_condition *condition, os_mutex *mutex, uint64_t until) {
    const DWORD wait = until == FOREVER
                           ? INFINITE
                           : windows_milliseconds(((double)until - (double)clock_now()) * 1e-9);
    return SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, wait, 0);
}

void futex_wait(atomic_uint *word, uint32_t expected) {
    WaitOnAddress((void *)word, &expected, sizeof expected, INFINITE);
}

void futex_wake(atomic_uint *word, uint32_t count) {
    enum {
        MORE_THAN_ANY_POOL = 1 << 12
    };
    if (count >= MORE_THAN_ANY_POOL)
        WakeByAddressAll((void *)word);
    else
        while (count--) WakeByAddressSingle((void *)word);
}
