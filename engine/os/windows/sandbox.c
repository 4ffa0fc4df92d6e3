/* Windows can't fork, so the child is a thread, which is ended wherever it crashes or hangs. */
#include "os/sandbox.h"

#include "base/memory.h"
#include "os/windows/win32.h"

#include <errno.h>
#include <signal.h>

static const sandbox *volatile running;
static volatile DWORD child_id;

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
    running = &sandbox;
    void *handler = AddVectoredExceptionHandler(TRUE, on_exception);
    void (*const earlier)(int) = signal(SIGABRT, on_abort);
    os_thread child;
    const int cause = os_thread_start(&child, run_child, NULL);
    if (!cause) {
        const HANDLE handle = windows_thread_handle(child);
        const DWORD waited = WaitForSingleObject(handle, windows_milliseconds(sandbox.seconds));
        *exit = (sandbox_exit){.timed_out = waited == WAIT_TIMEOUT};
        if (exit->timed_out) TerminateThread(handle, EXIT_FAILURE);
        os_thread_join(child);
    }
    child_id = 0;
    running = NULL;
    signal(SIGABRT, earlier);
    RemoveVectoredExceptionHandler(handler);
    errno = cause;
    return !cause;
}

void sandbox_leave(void) {
    ExitThread(0);
}

/* The fences are part of the mapping, and take no memory, as they are never committed. */
bool fenced_pages_map(fenced_pages *pages, size_t size, size_t fence_size, bool writable) {
    const size_t page = 4 << 10;
    pages->size = size = round_up(size, page);
    pages->fence_size = fence_size = round_up(fence_size, page);
    const uint64_t whole = size + 2 * fence_size;
    const HANDLE mapping =
        CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE | SEC_RESERVE,
                           (DWORD)(whole >> 32), (DWORD)whole, NULL);
    if (!mapping) return false;
    uint8_t *shown = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
    uint8_t *open = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
    CloseHandle(mapping);
    if (!shown || !open) return false;
    pages->open = VirtualAlloc(open + fence_size, size, MEM_COMMIT, PAGE_READWRITE);
    pages->shown = VirtualAlloc(shown + fence_size, size, MEM_COMMIT, PAGE_READWRITE);
    return pages->open && pages->shown &&
           (writable || VirtualProtect(pages->shown, size, PAGE_READONLY, &(DWORD){0}));
}
