/* Windows can't fork, so the child is a thread, which is ended wherever it crashes or hangs. */
#include "os/sandbox.h"

#include "base/memory.h"
#include "os/windows/win32.h"

#include <errno.h>
#include <signal.h>

static const sandbox *volatile running;
static volatile DWORD child_id;
static HANDLE progress; /* an event that resets itself */

static LONG WINAPI on_exception(EXCEPTION_POINTERS *exception) {
    fault fault;
    uintptr_t address;
    if (GetCurrentThreadId() == child_id &&
        windows_find_fault(exception->ExceptionRecord, &fault, &address)) {
        if (fault == FAULT_NULL_POINTER || fault == FAULT_STACK_OVERFLOW) fault = FAULT_BAD_POINTER;
        running->crashed(fault == FAULT_ARITHMETIC ? FAULT_DIVISION : fault, address);
    }
    return EXCEPTION_CONTINUE_SEARCH;
}

static void on_abort(int number) {
    (void)number;
    if (GetCurrentThreadId() == child_id) running->crashed(FAULT_ABORT, 0);
}

static void *run_child(void *unused) {
    child_id = GetCurrentThreadId();
    faults_ready_thread();
    running->body(running);
    return unused;
}

bool sandbox_run(sandbox sandbox, sandbox_exit *exit) {
    memset(sandbox.report, 0, sandbox.report_size);
    progress = CreateEventW(NULL, FALSE, FALSE, NULL);
    if (!progress) {
        errno = ENOMEM;
        return false;
    }
    running = &sandbox;
    void *handler = AddVectoredExceptionHandler(TRUE, on_exception);
    void (*const earlier)(int) = signal(SIGABRT, on_abort);
    os_thread child;
    const int cause = os_thread_start(&child, run_child, NULL);
    if (!cause) {
        const HANDLE handle = windows_thread_handle(child);
        const HANDLE either[] = {handle, progress};
        DWORD waited;
        do waited = WaitForMultipleObjects(2, either, FALSE, windows_milliseconds(sandbox.seconds));
        while (waited == WAIT_OBJECT_0 + 1);
        *exit = (sandbox_exit){.timed_out = waited == WAIT_TIMEOUT};
        if (exit->timed_out) TerminateThread(handle, EXIT_FAILURE);
        os_thread_join(child);
    }
    child_id = 0;
    running = NULL;
    CloseHandle(progress);
    signal(SIGABRT, earlier);
    RemoveVectoredExceptionHandler(handler);
    errno = cause;
    return !cause;
}

void sandbox_progress(void) {
    SetEvent(progress);
}

void sandbox_leave(void) {
    ExitThread(0);
}

/* Finds room for a view and its fences, frees that, and takes it again in three parts. NULL if
 * another thread took some of it meanwhile. The fences are never committed, so take no memory. */
static uint8_t *map_fenced(HANDLE mapping, DWORD access, size_t size, size_t fence_size) {
    uint8_t *all = VirtualAlloc(NULL, size + 2 * fence_size, MEM_RESERVE, PAGE_NOACCESS);
    if (!all) return NULL;
    VirtualFree(all, 0, MEM_RELEASE);
    void *before = VirtualAlloc(all, fence_size, MEM_RESERVE, PAGE_NOACCESS);
    void *after = VirtualAlloc(all + fence_size + size, fence_size, MEM_RESERVE, PAGE_NOACCESS);
    uint8_t *view =
        before && after ? MapViewOfFileEx(mapping, access, 0, 0, size, all + fence_size) : NULL;
    if (!view && before) VirtualFree(before, 0, MEM_RELEASE);
    if (!view && after) VirtualFree(after, 0, MEM_RELEASE);
    return view;
}

bool fenced_pages_map(fenced_pages *pages, size_t size, size_t fence_size, bool writable) {
    enum {
        GRAIN = 64 << 10, /* of the addresses that a view may start at */
        TRIES = 100
    };
    pages->size = size = round_up(size, GRAIN);
    pages->fence_size = fence_size = round_up(fence_size, GRAIN);
    const HANDLE mapping = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE,
                                              (DWORD)(size >> 32), (DWORD)size, NULL);
    if (!mapping) return false;
    pages->shown = NULL;
    for (int i = 0; i < TRIES && !pages->shown; i++)
        pages->shown =
            map_fenced(mapping, writable ? FILE_MAP_WRITE : FILE_MAP_READ, size, fence_size);
    pages->open = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
    CloseHandle(mapping);
    return pages->open && pages->shown;
}
