/* A crash arrives as an exception, on the thread that crashed. For an interrupt, the sender stops
 * the thread and runs the handler in its place. Either way, a jump is made by giving the thread new
 * registers, as Windows must be left to finish with an exception. */
#include "os/faults.h"

#include "base/critical_section.h"
#include "os/windows/win32.h"

#include <errno.h>
#include <malloc.h>
#include <setjmp.h>
#include <signal.h>

enum {
    /* What is left of a stack when it overflows, for the handlers to run on. */
    HANDLER_STACK_BYTES = 64 << 10,
    NULL_PAGES = 64 << 10,
    TRAP_FLAG = 0x100,
    /* A thread is followed out of the system's libraries for this many instructions at a time. */
    STEPS_GRANTED = 4096,
    REPEATS_WHEN_STEPPING = 64,
    /* Of a function that has been called: its return address, and a home for four arguments. */
    CALL_BYTES = 40
};

/* Given no frame, longjmp runs no destructors on its way. */
#define SET_JUMP(buffer) _setjmp(buffer, NULL)

struct recovery_point {
    jmp_buf buffer;
    uintptr_t free_stack; /* all below this may be overwritten by a jump */
};

typedef struct code_range {
    uintptr_t start, size;
} code_range;

static os_mutex lock;
static unsigned users;
static const fault_handlers *handlers;
static void *exception_handler;
static void (*earlier_abort)(int);
static LPTOP_LEVEL_EXCEPTION_FILTER earlier_filter;

/* The first has the heap, the locks and the system calls, so it is never jumped out of. The ranges
 * are written only before the first handler is installed. */
static const wchar_t *const LIBRARIES[] = {L"ntdll", L"kernelbase", L"kernel32", L"msvcrt",
                                           L"ucrtbase"};
static code_range libraries[ARRAYSIZE(LIBRARIES)];

/* While one of the handlers runs: where recovery_jump leaves it for. */
static HANDLER_LOCAL jmp_buf *volatile handler_exit;
/* From then until the thread has landed. */
static HANDLER_LOCAL recovery_point *volatile destination;
static HANDLER_LOCAL volatile bool in_exception, overflowed, stepping;
static HANDLER_LOCAL unsigned steps;
static HANDLER_LOCAL uintptr_t stack_end, last_address;

bool recovery_call(recovery_point **point, void (*function)(void *), void *argument) {
    recovery_point here, *const outer = *point;
    __asm__ volatile("mov %%rsp, %0" : "=r"(here.free_stack));
    *point = &here;
    if (SET_JUMP(here.buffer)) {
        *point = outer;
        /* Or the next overflow would end the process. */
        if (overflowed) _resetstkoflw();
        overflowed = false;
        return false;
    }
    function(argument);
    *point = outer;
    return true;
}

static _Noreturn void land(void) {
    recovery_point *point = destination;
    destination = NULL;
    longjmp(point->buffer, 1);
}

void recovery_jump(recovery_point *point) {
    destination = point;
    if (handler_exit) longjmp(*handler_exit, 1);
    land();
}

typedef struct handler_call {
    bool crashed;
    fault fault;
    bool may_jump;
    bool wants_to_jump; /* the answer to an interrupt */
} handler_call;

/* If the handler jumps, this returns true, with registers that will make the jump. */
static bool call_handler(handler_call *call, CONTEXT *registers) {
    jmp_buf exit;
    if (!SET_JUMP(exit)) {
        handler_exit = &exit;
        if (call->crashed)
            handlers->crashed(call->fault);
        else
            call->wants_to_jump = handlers->interrupted(call->may_jump);
    }
    handler_exit = NULL;
    if (!destination) return false;
    stepping = false;
    registers->EFlags &= ~(DWORD)TRAP_FLAG;
    registers->Rsp = (destination->free_stack & -(uintptr_t)16) - CALL_BYTES;
    registers->Rip = (uintptr_t)land;
    return true;
}

static bool may_leave(const CONTEXT *registers, bool patient) {
    const DWORD in_system = CONTEXT_EXCEPTION_ACTIVE | CONTEXT_SERVICE_ACTIVE;
    if (registers->ContextFlags & in_system) return false;
    for (size_t i = 0; i < (patient ? ARRAYSIZE(libraries) : 1); i++)
        if (registers->Rip - libraries[i].start < libraries[i].size) return false;
    return true;
}

/* Whether the thread has been waiting in a system call, whose stub ends with a return, since the
 * last interrupts. One that is being stepped makes such calls at each step. */
static bool is_blocked(const CONTEXT *registers) {
    static HANDLER_LOCAL uintptr_t last_place;
    static HANDLER_LOCAL unsigned repeats;
    const uint8_t return_instruction = 0xc3;
    const uintptr_t place = registers->Rip + steps;
    repeats = place == last_place ? repeats + 1 : 0;
    last_place = place;
    return repeats > (stepping ? REPEATS_WHEN_STEPPING : 0) &&
           registers->Rip - libraries[0].start < libraries[0].size &&
           *(const uint8_t *)registers->Rip == return_instruction;
}

/* A thread that is busy in the system is left to the luck of the next interrupts. One that waits
 * there would never be found outside, so it traps after each instruction until it has come out. */
static bool on_stopped(CONTEXT *registers, void *patient) {
    if (in_exception || destination || handler_exit || registers->EFlags & TRAP_FLAG ||
        registers->ContextFlags & CONTEXT_EXCEPTION_ACTIVE)
        return false;
    handler_call call = {.may_jump = may_leave(registers, *(bool *)patient)};
    if (call_handler(&call, registers)) return true;
    if (!call.wants_to_jump || !is_blocked(registers)) return false;
    steps = 0;
    registers->EFlags |= TRAP_FLAG;
    return stepping = true;
}

static void on_step(CONTEXT *registers) {
    handler_call call = {.may_jump = may_leave(registers, true)};
    registers->EFlags &= ~(DWORD)TRAP_FLAG;
    if (destination || call_handler(&call, registers)) return;
    stepping = call.wants_to_jump && ++steps < STEPS_GRANTED;
    if (stepping) registers->EFlags |= TRAP_FLAG;
}

void faults_interrupt(os_thread thread, bool patient) {
    windows_stop_thread(thread, on_stopped, &patient);
}

static bool classify(const EXCEPTION_RECORD *record, fault *fault) {
    switch (record->ExceptionCode) {
    case EXCEPTION_ACCESS_VIOLATION:
    case EXCEPTION_IN_PAGE_ERROR:
        *fault =
            record->ExceptionInformation[1] < NULL_PAGES ? FAULT_NULL_POINTER : FAULT_BAD_POINTER;
        return true;
    case EXCEPTION_STACK_OVERFLOW: *fault = FAULT_STACK_OVERFLOW; return true;
    case EXCEPTION_INT_DIVIDE_BY_ZERO:
    case EXCEPTION_INT_OVERFLOW: *fault = FAULT_DIVISION; return true;
    case EXCEPTION_ILLEGAL_INSTRUCTION:
    case EXCEPTION_PRIV_INSTRUCTION:
    case EXCEPTION_BREAKPOINT: *fault = FAULT_INSTRUCTION; return true;
    case EXCEPTION_FLT_DIVIDE_BY_ZERO:
    case EXCEPTION_FLT_INEXACT_RESULT:
    case EXCEPTION_FLT_INVALID_OPERATION:
    case EXCEPTION_FLT_OVERFLOW:
    case EXCEPTION_FLT_UNDERFLOW: *fault = FAULT_ARITHMETIC; return true;
    default: return false;
    }
}

bool windows_find_fault(const EXCEPTION_RECORD *record, fault *fault, uintptr_t *address) {
    *address = record->NumberParameters > 1 ? record->ExceptionInformation[1] : 0;
    return classify(record, fault);
}

static LONG WINAPI on_exception(EXCEPTION_POINTERS *exception) {
    const EXCEPTION_RECORD *record = exception->ExceptionRecord;
    CONTEXT *registers = exception->ContextRecord;
    handler_call call = {.crashed = true};
    uintptr_t address;
    const bool stepped = record->ExceptionCode == EXCEPTION_SINGLE_STEP;
    if (stepped ? !stepping : !windows_find_fault(record, &call.fault, &address) || handler_exit)
        return EXCEPTION_CONTINUE_SEARCH;
    in_exception = true;
    bool handled = true;
    if (stepped) {
        on_step(registers);
    } else {
        last_address = address;
        handled = call_handler(&call, registers);
        overflowed = handled && call.fault == FAULT_STACK_OVERFLOW;
    }
    in_exception = false;
    return handled ? EXCEPTION_CONTINUE_EXECUTION : EXCEPTION_CONTINUE_SEARCH;
}

static void name_culprit(void) {
    const char *system = handlers->running();
    if (!system) return;
    faults_say("neap: a fatal error came while system \"");
    faults_say(system);
    faults_say("\" was running, where it can't be recovered from\n");
}

static LONG WINAPI on_unhandled(EXCEPTION_POINTERS *exception) {
    fault fault;
    if (classify(exception->ExceptionRecord, &fault)) name_culprit();
    return earlier_filter ? earlier_filter(exception) : EXCEPTION_CONTINUE_SEARCH;
}

/* The C library takes a handler away as it calls it. */
static void on_abort(int number) {
    signal(number, on_abort);
    handlers->crashed(FAULT_ABORT);
    if (earlier_abort == SIG_DFL)
        name_culprit();
    else if (earlier_abort != SIG_IGN)
        earlier_abort(number);
}

void windows_before_abort(void) {
    if (handlers) handlers->crashed(FAULT_ABORT);
}

static code_range range_of(const wchar_t *name) {
    const uint8_t *start = (const uint8_t *)GetModuleHandleW(name);
    if (!start) return (code_range){0};
    const IMAGE_NT_HEADERS *header =
        (const IMAGE_NT_HEADERS *)(start + ((const IMAGE_DOS_HEADER *)start)->e_lfanew);
    return (code_range){(uintptr_t)start, header->OptionalHeader.SizeOfImage};
}

void faults_acquire(const fault_handlers *given) {
    os_mutex_lock(&lock);
    for (size_t i = 0; !handlers && i < ARRAYSIZE(libraries); i++)
        libraries[i] = range_of(LIBRARIES[i]);
    handlers = given;
    if (!users++) {
        exception_handler = AddVectoredExceptionHandler(TRUE, on_exception);
        earlier_filter = SetUnhandledExceptionFilter(on_unhandled);
        earlier_abort = signal(SIGABRT, on_abort);
    }
    os_mutex_unlock(&lock);
}

/* A handler that the host has installed since is left in place. */
void faults_release(void) {
    os_mutex_lock(&lock);
    if (!--users) {
        RemoveVectoredExceptionHandler(exception_handler);
        const LPTOP_LEVEL_EXCEPTION_FILTER filter = SetUnhandledExceptionFilter(earlier_filter);
        if (filter != on_unhandled) SetUnhandledExceptionFilter(filter);
        void (*const handler)(int) = signal(SIGABRT, earlier_abort);
        if (handler != on_abort) signal(SIGABRT, handler);
    }
    os_mutex_unlock(&lock);
}

uintptr_t faults_last_address(void) {
    return last_address;
}

uintptr_t faults_ready_thread(void) {
    if (stack_end) return stack_end;
    ULONG reserved = HANDLER_STACK_BYTES;
    ULONG_PTR lowest, highest;
    SetThreadStackGuarantee(&reserved);
    GetCurrentThreadStackLimits(&lowest, &highest);
    return stack_end = lowest + HANDLER_STACK_BYTES;
}

bool faults_thread_is_ready(void) {
    return stack_end != 0;
}

/* A thread can't block exceptions. */
bool faults_unblock(signal_mask *before) {
    (void)before;
    return false;
}

void faults_restore_mask(const signal_mask *before) {
    (void)before;
}

void faults_say(const char *text) {
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, (DWORD)strlen(text), &(DWORD){0}, NULL);
}

static void *flush_output(void *unused) {
    fflush(stdout);
    return unused;
}

/* The lock of a stream can't be tried, so another thread risks waiting for it. */
void faults_exit(const char *text) {
    os_thread flusher;
    if (os_thread_start(&flusher, flush_output, NULL) == 0)
        WaitForSingleObject(windows_thread_handle(flusher), windows_milliseconds(1));
    faults_say(text);
    TerminateProcess(GetCurrentProcess(), EXIT_FAILURE);
    __builtin_unreachable();
}
